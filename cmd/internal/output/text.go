// Package output writes tables, JSON, YAML and progress for the CLI. Users' text
// passes through it as text: no control character reaches the terminal.
package output

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"
)

// unsafe covers what can move the cursor, end a line or reorder one.
func unsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe escapes the control characters in one line of text.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// colorCodes are what programs colour their messages with.
var colorCodes = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// SafeText is Safe for a text of any number of lines, such as a page. It keeps tabs and newlines, and drops the codes for colours.
// It takes no other code for one, since that could hide what follows a user's text.
func SafeText(text string) string {
	var out strings.Builder
	for text = colorCodes.ReplaceAllLiteralString(text, ""); text != ""; {
		end := strings.IndexAny(text, "\t\n")
		if end < 0 {
			return out.String() + Safe(strings.TrimSuffix(text, "\r"))
		}
		out.WriteString(Safe(strings.TrimSuffix(text[:end], "\r")) + text[end:end+1])
		text = text[end+1:]
	}
	return out.String()
}

// Linef writes one line, escaped.
func Linef(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Safe(fmt.Sprintf(format, args...)))
}

// Relative returns "in 23h" or "2h ago".
func Relative(at, now time.Time) string {
	if at.After(now) {
		return "in " + duration.HumanDuration(max(at.Sub(now).Round(time.Second), time.Second))
	}
	return duration.HumanDuration(now.Sub(at)) + " ago"
}

// Moment returns "2030-01-31T12:00:00Z (in 23h)".
func Moment(at, now time.Time) string {
	return at.UTC().Format(time.RFC3339) + " (" + Relative(at, now) + ")"
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Warn writes each warning on a line of its own.
func Warn(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		Linef(w, "warning: %s", warning)
	}
}
