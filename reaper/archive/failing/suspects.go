package failing

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

var (
	// A line loses stepLoss of its weight each time that its distance from the end doubles, counted in nearLines, and at most maxLoss.
	stepLoss  = 4.0
	nearLines = 10.0
	maxLoss   = 40.0
	// standsOut is the least weight that the failing line has left.
	standsOut = 20.0
)

// perRule is how many suspects of one kind are kept. The latest have the most weight left.
const perRule = 3

// suspect is a line that fits a rule.
type suspect struct {
	rule *rule
	// line has a window of its own.
	line line
	// last is the number of the last line of its kind that has followed it within the rule's reach.
	last int
	// test is the heading of the failed test in whose report it stands, if its rule asks for that.
	test string
}

// suspects has the latest of each kind.
type suspects struct {
	all []*suspect
	// test is the latest heading of a failed test.
	test []byte
}

func (s *suspects) consider(l line) {
	r := ruleFor(l)
	if r == nil || r.weight == 0 {
		return
	}
	if r.namesTest {
		s.test = append(s.test[:0], l.trimmed()...)
	}
	latest, oldest, count := s.ofKind(r)
	if latest != nil && l.number-latest.last <= r.reach {
		latest.last = l.number
		return
	}
	if count < perRule {
		oldest = new(suspect)
		s.all = append(s.all, oldest)
	}
	found := suspect{rule: r, last: l.number}
	if below := l.textBelow(); r.isHeading && bytes.HasSuffix(l.trimmed(), []byte(":")) && len(below.trimmed()) > 0 {
		l = below
	}
	found.line = l.copyTo(oldest.line.window[:0])
	if r.needsTest {
		found.test = string(s.test)
	}
	*oldest = found
}

func (s *suspects) ofKind(r *rule) (latest, oldest *suspect, count int) {
	for _, one := range s.all {
		if one.rule != r {
			continue
		}
		count++
		if latest == nil || one.last > latest.last {
			latest = one
		}
		if oldest == nil || one.last < oldest.last {
			oldest = one
		}
	}
	return latest, oldest, count
}

// ranked returns the likeliest first, or none if no line stands out.
func (s *suspects) ranked(lines int) []*suspect {
	slices.SortFunc(s.all, func(a, b *suspect) int {
		return cmp.Or(cmp.Compare(b.weightLeft(lines), a.weightLeft(lines)), cmp.Compare(b.last, a.last))
	})
	if len(s.all) == 0 || s.all[0].weightLeft(lines) < standsOut {
		return nil
	}
	return s.all
}

func (s *suspect) weightLeft(lines int) float64 {
	doublings := math.Log2(1 + float64(lines-s.last)/nearLines)
	return float64(s.rule.weight) - min(stepLoss*doublings, maxLoss)
}

// signature is of the line, and of what it leaves to another to say: the test's name, or how the test failed.
func (s *suspect) signature() string {
	parts := []string{shapeOf(s.line.trimmed())}
	if s.test != "" {
		parts = append(parts, shapeOf([]byte(s.test)))
	}
	below := s.line.textBelow()
	isIntroduction := bytes.HasSuffix(s.line.trimmed(), []byte(":"))
	if isIntroduction || (s.rule.namesTest && below.indent() > s.line.indent()) {
		parts = append(parts, shapeOf(below.trimmed()))
	}
	return Digest(parts...)
}

// shapeOf is the shape of what a line says.
func shapeOf(text []byte) string {
	text = withoutPrefix(text)
	if e, ok := entryOf(text); ok && (e.message != nil || e.fault != nil) {
		text = slices.Concat(e.message, []byte(" "), e.fault)
	}
	return string(AppendShape(nil, text))
}
