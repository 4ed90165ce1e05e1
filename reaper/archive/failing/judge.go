package failing

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// rule is a kind of line.
type rule struct {
	name string
	// weight is zero for a kind that is never the failing line.
	weight int
	// cues are words in lower case, of four bytes or more, between bars. The rule is tried only on a line that has one.
	// A rule with none is tried on each line that has another's, or that looks odd.
	cues string
	fits func(said) bool
	// reach is how many lines below one of this kind the next is only its sequel. The first of such a series stands for it.
	reach int
	// isHeading says that the line below has the error, if this one ends with a colon.
	isHeading bool
	// namesTest says that the line names a failed test, and needsTest that the signature takes the latest such name.
	namesTest, needsTest bool
}

// said is a line that is being judged.
type said struct {
	line
	// words lack the line's prefix. Of a line in JSON or logfmt they are the message.
	words []byte
	level level
}

// ruleFor returns the first rule that a line fits, or nil.
func ruleFor(l line) *rule {
	cued := cues().rulesFor(l.whole())
	s := said{line: l, words: withoutPrefix(l.trimmed())}
	if cued == 0 && !looksOdd(s) {
		return nil
	}
	if e, ok := entryOf(s.words); ok {
		s.words = e.message
		s.level = e.level
	}
	for i := range rules {
		r := &rules[i]
		isTried := r.cues == "" || cued&(1<<i) != 0
		if isTried && r.fits(s) {
			return r
		}
	}
	return nil
}

// matchedBytes of a line's words are enough for a pattern, at each end.
const matchedBytes = 300

// matching fits a line whose words match any of some patterns. They are compiled when a line first needs them.
func matching(patterns ...string) func(said) bool {
	var anchored, floating []string
	for _, pattern := range patterns {
		if rest, ok := strings.CutPrefix(pattern, "^"); ok {
			anchored = append(anchored, "(?:"+rest+")")
		} else {
			floating = append(floating, "(?:"+pattern+")")
		}
	}
	atStart, anywhere := matcherOf("^", anchored), matcherOf("", floating)
	return func(s said) bool {
		words := s.words
		if len(words) > 2*matchedBytes {
			words = bytes.Join([][]byte{words[:matchedBytes], words[len(words)-matchedBytes:]}, []byte(" "))
		}
		return atStart(words) || anywhere(words)
	}
}

// matcherOf keeps the anchor outside the alternatives, since only then does a regexp stop at the first byte.
func matcherOf(anchor string, alternatives []string) func([]byte) bool {
	if len(alternatives) == 0 {
		return func([]byte) bool { return false }
	}
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(anchor + "(?:" + strings.Join(alternatives, "|") + ")") })
	return func(words []byte) bool { return compiled().Match(words) }
}

func both(one, other func(said) bool) func(said) bool {
	return func(s said) bool { return one(s) && other(s) }
}

func either(one, other func(said) bool) func(said) bool {
	return func(s said) bool { return one(s) || other(s) }
}

func atLevel(l level) func(said) bool { return func(s said) bool { return s.level == l } }
