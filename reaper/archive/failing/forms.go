package failing

import (
	"bytes"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

func isDigit(b byte) bool  { return b-'0' < 10 }
func isUpper(b byte) bool  { return b-'A' < 26 }
func isLetter(b byte) bool { return isUpper(b &^ foldByte) }

// startsWith takes prefixes that are not empty.
func startsWith(text []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && text[0] == prefix[0] && string(text[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

// hasPrefixFold takes a prefix in lower case.
func hasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i, b := range text[:len(prefix)] {
		if b != prefix[i] && (!isUpper(b) || b|foldByte != prefix[i]) {
			return false
		}
	}
	return true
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

// withoutSource drops what "kubectl logs --prefix" puts before a line and its time.
func withoutSource(text []byte) []byte {
	if !startsWith(text, "[pod/") {
		return text
	}
	_, rest, _ := bytes.Cut(text, []byte("]"))
	return bytes.TrimPrefix(rest, []byte(" "))
}

// withoutSpelledColors drops colours that a program has made visible, as "cat -v" and "gh run view" do.
func withoutSpelledColors(text []byte) []byte {
	if !contains(text, "^[[") {
		return text
	}
	return []byte(logtext.Seen(strings.ReplaceAll(string(text), "^[[", "\x1b[")))
}

// noBreakSpace is what a space becomes in a log that was copied from a page or a chat.
const noBreakSpace = "\u00a0"

func withPlainSpaces(text []byte) []byte {
	if !contains(text, noBreakSpace) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(noBreakSpace), []byte(" "))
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

// withoutTag drops the level that Maven, sbt and the like put before the lines of the tools that they run.
func withoutTag(words []byte) []byte {
	name, rest, _ := bytes.Cut(words, []byte("] "))
	if startsWith(name, "[") && levelNamed(name[1:]) != levelUnsaid {
		return rest
	}
	return words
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
	return contains(text, " argo=true", `"argo":true`, "Skipping step because a previous step failed", "unsuccessful cred copy") ||
		startsWith(text, "Error: exit status ")
}

// looksOdd is true of the kinds of line that have no word in common. It is all the work that an ordinary line costs besides the cues.
func looksOdd(s said) bool {
	return isNumbered(s) || hasPlace(s) || endsTraceback(s) || isKlogsError(s) || isPerlsDeath(s) || startsWith(s.words, "E   ")
}

func isKlogsError(s said) bool { return klogLevelOf(s.words) >= levelError }

// isPerlsDeath is true of a line that ends like "at job.pl line 12.".
func isPerlsDeath(s said) bool {
	rest, ok := bytes.CutSuffix(s.words, []byte("."))
	return ok && bytes.HasSuffix(bytes.TrimRight(rest, "0123456789"), []byte(" line "))
}

// isNumbered is true of "1) name", with which many test runners list their failures.
func isNumbered(s said) bool {
	digits, rest := cutDigits(s.words)
	return len(digits) > 0 && (startsWith(rest, ") ") || string(rest) == ")")
}

// endsWithVerdict is true of "name FAILED", and not of "result: FAILED".
func endsWithVerdict(s said) bool {
	name, ok := bytes.CutSuffix(s.words, []byte(" FAILED"))
	return ok && !bytes.HasSuffix(name, []byte(":")) && !bytes.HasSuffix(name, []byte(" "))
}

// isJestsHeading is true of the line above a failed test's report. What a test has printed has such a heading too.
func isJestsHeading(s said) bool {
	return startsWith(s.words, "● ") && s.indent() == 2 && !startsWith(s.words, "● Console")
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
	// A logger may put its caller's place after the time.
	isLogged := len(s.words) < len(s.trimmed()) && startsWith(rest, ": ")
	return isFile && !isLogged && startsWith(rest, ":", ",", ")") && !startsWith(rest, ":in ")
}
