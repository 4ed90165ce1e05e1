package stamp

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// MaxValueBytes is the size limit of one setting's value.
const MaxValueBytes = 4 << 10

// maxQuoted keeps a message that quotes a value within an admission warning.
const maxQuoted = 48

// Trim removes the space around a value, and the invisible characters that
// come along when it is pasted from a web page.
func Trim(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold removes the differences of case and separators between spellings.
func Fold(text string) string { return separators.Replace(strings.ToLower(Trim(text))) }

// Quote renders users' text for a message: quoted, escaped and cut short.
func Quote(value string) string {
	runes := 0
	for i := range value {
		runes++
		if runes > maxQuoted {
			return strconv.Quote(value[:i]) + "..."
		}
	}
	return strconv.Quote(value)
}

// ParseBool reads true/false, yes/no, on/off and enabled/disabled in any case.
func ParseBool(value string) (bool, error) {
	switch strings.ToLower(Trim(value)) {
	case "true", "yes", "on", "enabled":
		return true, nil
	case "false", "no", "off", "disabled":
		return false, nil
	}
	return false, fmt.Errorf(`%s is not a boolean; write "true" or "false"`, Quote(value))
}

// SomeOf lists names for a message, as in "a, b and 3 more".
func SomeOf(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
