package failing

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// matchedBytes at each end of a line's words are enough to tell its kind.
const matchedBytes = 200

func (s said) ends() []byte {
	if len(s.words) <= 2*matchedBytes {
		return s.words
	}
	return slices.Concat(s.words[:matchedBytes], []byte(" "), s.words[len(s.words)-matchedBytes:])
}

// matching fits a line whose words match any of some patterns. They are compiled when a line first needs them.
func matching(patterns ...string) func(said) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(anyOf(patterns)) })
	return func(s said) bool { return compiled().Match(s.ends()) }
}

// anyOf puts an anchor that all patterns have outside them, since only then does a regexp give up at the first byte.
func anyOf(patterns []string) string {
	var anchored []string
	for _, pattern := range patterns {
		rest, ok := strings.CutPrefix(pattern, "^")
		if !ok {
			return "(?:" + strings.Join(patterns, ")|(?:") + ")"
		}
		anchored = append(anchored, rest)
	}
	return "^(?:(?:" + strings.Join(anchored, ")|(?:") + "))"
}

// withWordOf takes words or phrases in lower case, between bars. One that is part of a name, a path or a flag does not count.
func withWordOf(list string) func(said) bool {
	var byInitial [256][]string
	for word := range strings.SplitSeq(list, "|") {
		byInitial[word[0]] = append(byInitial[word[0]], word)
	}
	return func(s said) bool {
		text := s.ends()
		for at, b := range text {
			if at > 0 && !opensWord(text[at-1]) {
				continue
			}
			for _, word := range byInitial[b|foldByte] {
				if hasPrefixFold(text[at:], word) && closesWord(text[at+len(word):]) {
					return true
				}
			}
		}
		return false
	}
}

func opensWord(b byte) bool {
	return b == ' ' || b == '\t' || b == ':' || b == '(' || b == '[' || b == '"'
}

func closesWord(rest []byte) bool {
	rest = bytes.TrimLeft(rest, ".")
	return len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t:;,!)]\"")
}

func startingWith(prefixes ...string) func(said) bool {
	return func(s said) bool { return startsWith(s.words, prefixes...) }
}

func endingWith(suffixes ...string) func(said) bool {
	return func(s said) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return bytes.HasSuffix(s.words, []byte(suffix)) })
	}
}

// containing is many times faster than a pattern that may match anywhere.
func containing(parts ...string) func(said) bool {
	return func(s said) bool { return contains(s.words, parts...) }
}

// entryAt fits a line in JSON or logfmt.
func entryAt(levels ...level) func(said) bool {
	return func(s said) bool { return slices.Contains(levels, s.level) }
}

// labelledAs fits a plain line.
func labelledAs(l level) func(said) bool { return func(s said) bool { return s.label == l } }

func both(one, other func(said) bool) func(said) bool {
	return func(s said) bool { return one(s) && other(s) }
}

func either(tests ...func(said) bool) func(said) bool {
	return func(s said) bool {
		return slices.ContainsFunc(tests, func(fits func(said) bool) bool { return fits(s) })
	}
}
