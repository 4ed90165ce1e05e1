package failing

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

const (
	// A line loses stepLoss of its weight each time that its distance from the end doubles, counted in nearLines. It keeps keptShare.
	stepLoss  = 4
	nearLines = 10
	keptShare = 0.59
	// If more than lastGasp lines follow an error that should have ended the program, it weighs no more than one that was caught.
	lastGasp     = 25
	caughtWeight = 57
	// standsOut is the least weight that the failing line has left.
	standsOut = 32
	// perRule is how many suspects of one kind are kept. The latest have the most weight left.
	perRule = 3
	// A message that has come so often in a row is not continued by another.
	manyRepeats = 2
)

// suspect is a line that fits a rule, and stands for its sequels.
type suspect struct {
	rule *rule
	// line has a window of its own.
	line line
	// last is the number of its last sequel, or of its last stack frame.
	last int
	// heading is the line that announced it, that caused it, or that named the test in whose report it stands.
	heading []byte
	// shape is that of the line that fitted, and repeats counts the sequels that have it too.
	shape   []byte
	repeats int
}

// suspects has the latest of each kind, in the order of their lines.
type suspects struct {
	all []*suspect
	// test is the latest line that named a failed test.
	test []byte
	// shape is that of the present line.
	shape []byte
}

func (s *suspects) consider(l line) {
	r := ruleFor(l)
	if r == nil || r.weight == 0 {
		return
	}
	if r.namesTest {
		s.test = append(s.test[:0], l.words()...)
	}
	s.shape = appendShapeOf(s.shape[:0], l.words())
	if latest := s.latestOf(r); latest == nil || !latest.takeSequel(l.number, s.shape) {
		s.add(r, l)
	}
}

func (s *suspects) latestOf(r *rule) *suspect {
	for _, one := range slices.Backward(s.all) {
		if one.rule == r {
			return one
		}
	}
	return nil
}

// takeSequel is false of a line that starts anew.
func (s *suspect) takeSequel(number int, shape []byte) bool {
	isRepeat := bytes.Equal(shape, s.shape)
	isAfterNoise := !isRepeat && s.repeats >= manyRepeats && s.rule.reach == oneMessage
	if number-s.last > s.rule.reach || isAfterNoise {
		return false
	}
	if isRepeat {
		s.repeats++
	}
	s.last = max(s.last, number)
	return true
}

func (s *suspects) add(r *rule, l line) {
	latest := s.latestOf(r)
	room := s.makeRoom(r)
	found := suspect{rule: r, last: l.number, heading: room.heading[:0], shape: append(room.shape[:0], s.shape...)}
	if r.isFinal {
		found.last = endOfTrace(l).number
	}
	if r.needsTest {
		found.heading = append(found.heading, s.test...)
	}
	if latest != nil && isDirectCause(latest.line) {
		found.heading = append(found.heading, latest.line.words()...)
	}
	quoted := l
	if r.pointsTo != nil {
		quoted = r.pointsTo(l)
	}
	if quoted.number > l.number {
		found.heading = append(found.heading, l.words()...)
	}
	found.line = quoted.copyTo(room.line.window[:0])
	*room = found
	s.all = append(s.all, room)
}

// makeRoom drops the earliest suspect of a kind that has enough, and returns it for its memory.
func (s *suspects) makeRoom(r *rule) *suspect {
	count := 0
	for i, one := range slices.Backward(s.all) {
		if one.rule == r {
			count++
		}
		if count == perRule {
			s.all = slices.Delete(s.all, i, i+1)
			return one
		}
	}
	return new(suspect)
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
	distance := lines - s.last
	weight := s.rule.weight
	if s.rule.isFinal && distance > lastGasp {
		weight = min(weight, caughtWeight)
	}
	loss := stepLoss * math.Log2(1+float64(distance)/nearLines)
	return max(float64(weight)-loss, keptShare*float64(s.rule.weight))
}
