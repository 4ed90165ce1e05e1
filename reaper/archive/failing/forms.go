package failing

import (
	"bytes"
	"slices"
)

func isDigit(b byte) bool  { return b-'0' < 10 }
func isUpper(b byte) bool  { return b-'A' < 26 }
func isLetter(b byte) bool { return isUpper(b &^ foldByte) }

func startsWith(text []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) })
}

func contains(text []byte, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(text, []byte(part)) })
}

func cutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

// withoutPrefix drops what a logger or a builder puts before each line: a date and a time, or the number of a step.
func withoutPrefix(text []byte) []byte {
	for {
		word, rest, _ := bytes.Cut(text, []byte(" "))
		if len(rest) == 0 || !isPrefix(word) {
			return text
		}
		text = bytes.TrimLeft(rest, " \t")
	}
}

// isPrefix is true of "2026/03/01", "[12:00:01]", and "#12" and "3.456" as BuildKit prints them.
func isPrefix(word []byte) bool {
	inside := bytes.Trim(word, "[]")
	if len(inside) < 2 || (!isDigit(inside[0]) && inside[0] != '#') || len(bytes.Trim(inside[1:], "0123456789-/:.,+TZ")) > 0 {
		return false
	}
	// A linter's "12:5" is a place, and a test runner's "12." is a count.
	isPlace := bytes.Count(inside, []byte(":")) == 1 && len(inside) < len("00:00.000")
	return isDigit(inside[len(inside)-1]) && !isPlace && bytes.ContainsAny(inside, "#-/:.") || inside[len(inside)-1] == 'Z'
}

// isEngines is true of what argoexec and Tekton's entrypoint add to a step's log.
func isEngines(text []byte) bool {
	return contains(text, " argo=true", `"argo":true`, "Skipping step because a previous step failed") ||
		startsWith(text, "Error: exit status ")
}

// looksOdd is true of the kinds of line that have no word in common. It is all the work that an ordinary line costs besides the cues.
func looksOdd(s said) bool {
	return isNumbered(s) || hasPlace(s) || endsTraceback(s) || startsWith(s.words, "E   ", "@@ -")
}

// isNumbered is true of "1) name", with which many test runners list their failures.
func isNumbered(s said) bool {
	digits, rest := cutDigits(s.words)
	return len(digits) > 0 && (startsWith(rest, ") ") || string(rest) == ")")
}

// hasPlace is true of a line that starts with "a.go:12:", "a.ts(12,", "a.md: 12:" or "12:5 ", and says more.
func hasPlace(s said) bool {
	end := bytes.IndexAny(s.words, ":( ")
	if end <= 0 || s.words[end] == ' ' {
		return false
	}
	name := s.words[:end]
	digits, rest := cutDigits(bytes.TrimPrefix(s.words[end+1:], []byte(" ")))
	if len(digits) == 0 || !bytes.ContainsAny(rest, " \t") {
		return false
	}
	if row, more := cutDigits(name); len(more) == 0 {
		return len(row) < 6 && s.indent() > 0 && startsWith(rest, "  ", "\t")
	}
	extension := name[bytes.LastIndexByte(name, '.')+1:]
	isFile := len(extension) < len(name) && len(extension) > 0 && isLetter(extension[0])
	return isFile && startsWith(rest, ":", ",", ")")
}

// endsTraceback is true of the line that Python prints below its frames.
func endsTraceback(s said) bool {
	if len(s.words) == 0 || !isLetter(s.words[0]) {
		return false
	}
	indent := s.indent()
	above := s.line
	for range linesAbove {
		above = above.above()
		if above.indent() <= indent {
			return false
		}
		if startsWith(above.trimmed(), `File "`) {
			return true
		}
	}
	return false
}

// isFrame is true of a stack frame of Java, .NET, JavaScript, Python, Ruby or PHP.
func isFrame(words []byte) bool {
	return startsWith(words, "at ", `File "`, "from /", "#0 ", "Stack trace:", "Require stack:")
}

// hasTrace is true of a line with stack frames soon below it.
func hasTrace(s said) bool {
	below := s.textBelow()
	return isFrame(withoutPrefix(below.trimmed())) || isFrame(withoutPrefix(below.textBelow().trimmed()))
}

// isRetried is true of a line that says, or whose next line says, that the program tries again or does without.
func isRetried(s said) bool {
	return !givesUp(s) && (goesOn(said{words: s.trimmed()}) || triesAgain(said{words: s.below().trimmed()}))
}

var (
	triesAgain = matching(`(?i)retrying|will retry|trying again|retry in `)
	goesOn     = matching(`(?i)retrying|will retry|trying again|retry in |ignoring|\(ignored\)|continuing|falling back|non-?fatal|skipping`)
	givesUp    = matching(`(?i)giving up|gave up|not retrying`)
)
