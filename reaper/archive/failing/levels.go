package failing

import (
	"bytes"
	"strings"
)

// level is how bad a line says that it is.
type level int

const (
	levelUnsaid level = iota
	levelHarmless
	levelWarning
	levelError
	levelFatal
)

// longestLevel is that of the names below.
const longestLevel = len("information")

// levelsByName has the names that loggers use, in lower case. Pino and Bunyan give their levels numbers.
var levelsByName = func() map[string]level {
	byName := map[string]level{}
	for l, names := range map[level]string{
		levelHarmless: "trace debug debu dbug dbg verbose fine info inf information notice 10 20 30",
		levelWarning:  "warn warning wrn 40",
		levelError:    "error erro err err! eror severe 50",
		levelFatal:    "fatal fata ftl panic dpanic critical crit alert emerg emergency 60",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = l
		}
	}
	return byName
}()

func levelNamed(name []byte) level {
	if len(name) > longestLevel {
		return levelUnsaid
	}
	var lower [longestLevel]byte
	for i, b := range name {
		lower[i] = b | foldByte
	}
	return levelsByName[string(lower[:len(name)])]
}

// labelOf returns the level among the first words of a plain line. That is in capitals, in brackets, or first and before a colon.
func labelOf(words []byte) level {
	const firstWords = 6
	if l := klogLevelOf(words); l != levelUnsaid {
		return l
	}
	n := 0
	for word := range bytes.FieldsSeq(words) {
		n++
		if n > firstWords {
			break
		}
		name, rest := cutName(bytes.TrimLeft(word, "[(<|"))
		isLabel := len(name) > 1 && (isUpper(name[1]) || startsWith(rest, "]") || (n == 1 && startsWith(rest, ":")))
		if l := levelNamed(name); isLabel && l != levelUnsaid {
			return l
		}
	}
	return levelUnsaid
}

// cutName returns no name if the letters are part of a longer one, such as "DEBUG_MODE=1".
func cutName(word []byte) (name, rest []byte) {
	end := 0
	for end < len(word) && isLetter(word[end]) {
		end++
	}
	if end < len(word) && !bytes.ContainsAny(word[end:end+1], ":[])>|!") {
		return nil, word
	}
	return word[:end], word[end:]
}

// klogLevelOf takes a line that starts like "E0301 12:00:00".
func klogLevelOf(words []byte) level {
	if len(words) < len("E0301 12:") || words[5] != ' ' || words[8] != ':' || !isDigit(words[1]) {
		return levelUnsaid
	}
	return level(strings.IndexByte("IWEF", words[0]) + 1)
}
