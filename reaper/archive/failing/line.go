package failing

import (
	"bytes"
	"iter"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// A rule may look this far from a line, and an excerpt shows no more around it.
const (
	linesAbove = 5
	linesBelow = 10
)

// span is some lines around one.
type span struct{ above, below int }

var surroundings = span{above: linesAbove, below: linesBelow}

// line is a place in some whole lines, each of which ends with a newline. It may lie above the first or below the last.
type line struct {
	window []byte
	start  int
	number int
}

func (l line) exists() bool { return l.start >= 0 && l.start < len(l.window) }

// whole has the line's time and its newline.
func (l line) whole() []byte {
	if !l.exists() {
		return nil
	}
	rest := l.window[l.start:]
	return rest[:bytes.IndexByte(rest, '\n')+1]
}

func (l line) text() []byte {
	_, text, _ := logtext.CutTimestamp(withoutSource(bytes.TrimSuffix(l.whole(), []byte("\n"))))
	return withPlainSpaces(text)
}

func (l line) trimmed() []byte { return bytes.TrimSpace(l.text()) }

// words are what the line says, without what its way into the log has added.
func (l line) words() []byte { return withoutPrefix(bytes.TrimSpace(withoutSpelledColors(l.text()))) }

func (l line) indent() int {
	text := l.text()
	return len(text) - len(bytes.TrimLeft(text, " \t"))
}

func (l line) above() line {
	l.number--
	if l.start <= 0 {
		l.start = -1
		return l
	}
	l.start = startOfLast(l.window[:l.start], 1)
	return l
}

func (l line) below() line {
	l.number++
	l.start += len(l.whole())
	return l
}

// textBelow is the next line that is not blank, or a mere rule. It looks at three.
func (l line) textBelow() line {
	for range 2 {
		l = l.below()
		if len(bytes.Trim(l.text(), " \t-=")) > 0 {
			return l
		}
	}
	return l.below()
}

// within yields the line and those around it that exist, in their order.
func (l line) within(s span) iter.Seq[line] {
	return func(yield func(line) bool) {
		next := l
		for next.start > 0 && next.number > l.number-s.above {
			next = next.above()
		}
		for next.exists() && next.number <= l.number+s.below && yield(next) {
			next = next.below()
		}
	}
}

// advanceTo returns the line that has an offset, which must not lie above this one.
func (l line) advanceTo(offset int) line {
	passed := l.window[l.start:offset]
	l.number += bytes.Count(passed, []byte("\n"))
	l.start += bytes.LastIndexByte(passed, '\n') + 1
	return l
}

// copyTo returns the same line in a window of its own, which has its surroundings and is appended to room.
func (l line) copyTo(room []byte) line {
	copied := line{window: room, number: l.number}
	for from := range l.within(surroundings) {
		whole := from.whole()
		if from.number == l.number {
			copied.start = len(copied.window)
		} else if text := from.text(); len(text) > 2*MaxLineBytes {
			whole = append(logtext.Shorten(text, 2*MaxLineBytes, nil), '\n')
		}
		copied.window = append(copied.window, whole...)
	}
	return copied
}

func (l line) quote() archive.Line {
	text, _ := logtext.Line{Text: l.text()}.Quote(MaxLineBytes)
	return archive.Line{Number: l.number, Text: text}
}

// startOfLast returns where the last n of some whole lines start.
func startOfLast(lines []byte, n int) int {
	start := len(lines)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(lines[:start-1], '\n') + 1
	}
	return start
}

// startWithin returns where the first of some whole lines starts that lies within their last n bytes.
func startWithin(lines []byte, n int) int {
	before := len(lines) - n - 1
	if before < 0 {
		return 0
	}
	return endOfLine(lines, before)
}

// endOfLine returns the place after the newline of the line that has an offset.
func endOfLine(lines []byte, offset int) int {
	return offset + bytes.IndexByte(lines[offset:], '\n') + 1
}
