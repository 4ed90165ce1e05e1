package failing

import (
	"cmp"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
)

var (
	aroundBest  = span{above: 2, below: 6}
	aroundOther = span{above: 1, below: 2}
)

const (
	// endLines are always shown.
	endLines = 8
	// others is how many suspects are shown besides the best.
	others = 4
)

// excerpt has up to MaxExcerpt lines, in the order in which they were added.
type excerpt []archive.Line

// excerptOf takes the suspects from the likeliest on, and the place below the last line.
func excerptOf(ranked []*suspect, end line) []archive.Line {
	var e excerpt
	e.addAround(end, span{above: endLines})
	if len(ranked) > 0 {
		e.addAround(ranked[0].line, aroundBest)
		e.addOthers(ranked[1:])
		e.addAround(ranked[0].line, surroundings)
	}
	e.addAround(end, span{above: MaxExcerpt})
	slices.SortFunc(e, func(a, b archive.Line) int { return cmp.Compare(a.Number, b.Number) })
	return e
}

func (e *excerpt) addOthers(ranked []*suspect) {
	shown := 0
	for _, s := range ranked {
		if shown < others && !e.has(s.line) {
			e.addAround(s.line, aroundOther)
			shown++
		}
	}
}

// addAround goes outwards, so that what has no room leaves no gap.
func (e *excerpt) addAround(middle line, s span) {
	e.add(middle)
	for l := middle.below(); l.exists() && l.number <= middle.number+s.below; l = l.below() {
		e.add(l)
	}
	for l := middle.above(); l.exists() && l.number >= middle.number-s.above; l = l.above() {
		e.add(l)
	}
}

func (e *excerpt) add(l line) {
	if len(*e) < MaxExcerpt && l.exists() && !e.has(l) {
		*e = append(*e, l.quote())
	}
}

func (e *excerpt) has(l line) bool {
	return slices.ContainsFunc(*e, func(shown archive.Line) bool { return shown.Number == l.number })
}
