package failing

// rule is a kind of line.
type rule struct {
	name string
	// weight is zero for a kind that is never the failing line.
	weight int
	// cues are words in lower case, between bars. The rule is tried only on a line that has one. A cue has five bytes or more,
	// or four that end a word. A rule with none is tried on each line that has another's, or that looks odd.
	cues string
	fits func(said) bool
	// reach is how many lines below one of this kind the next is only its sequel. The first of such a series stands for it.
	reach int
	// isFinal says that such a line is among a program's last, unless the program has caught the error.
	isFinal bool
	// pointsTo returns the line to quote, for a kind that may only announce or conclude the error.
	pointsTo func(line) line
	// namesTest says that the line names a failed test, and needsTest that the signature takes the latest such name.
	namesTest, needsTest bool
}

// said is a line that is being judged.
type said struct {
	line
	// words lack the line's prefix. Of a line in JSON or logfmt they are the message.
	words []byte
	// level is that of such a line, and label that of a plain one.
	level, label level
}

// ruleFor returns the first rule that a line fits, or nil.
func ruleFor(l line) *rule {
	cued := allCues().rulesFor(withPlainSpaces(withoutSource(l.whole())))
	s := said{line: l, words: l.words()}
	if cued == 0 && !looksOdd(s) {
		return nil
	}
	if e, ok := entryOf(s.words); ok {
		s.words = e.message
		s.level = e.level
	}
	s.label = labelOf(s.words)
	for i := range rules {
		r := &rules[i]
		isTried := r.cues == "" || cued&(1<<i) != 0
		if isTried && r.fits(s) {
			return r
		}
	}
	return nil
}
