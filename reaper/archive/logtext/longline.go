package logtext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

const (
	// A line that is longer than a chunk is searched in windows of its seen text, which overlap. As much is shown of each of its ends.
	windowBytes  = 32 << 10
	overlapBytes = 4 << 10
	// partBytes is how much of it is drawn at a time.
	partBytes = 8 << 10
	// longLineBytes is the most memory that it takes: the drawing, two buffers, and the surroundings of its match.
	longLineBytes = windowBytes + 3*partBytes + 2*overlapBytes
)

// longLine is the search in a line that does not fit in memory. A match counts only until it is drawn over.
type longLine struct {
	terminal terminal
	// find takes a window, and whether the line goes on before it and after it.
	find func(window []byte, cut cutSides) (match []int)
	// around has the surroundings of the first match, which ends at matchEnd. It is nil while there is none.
	around   []fragment
	matchEnd int
}

// cutSides says on which sides a window is not the end of its line.
type cutSides struct{ before, after bool }

// Write takes up to partBytes.
func (l *longLine) Write(part []byte) (int, error) {
	l.terminal.intact = l.terminal.size()
	l.terminal.write(part)
	l.forgetFrom(l.terminal.intact)
	if len(l.terminal.text) > windowBytes {
		l.search(true)
		l.terminal.keepEnds(overlapBytes)
	}
	return len(part), nil
}

// forgetFrom drops what has been erased of the match and its surroundings.
func (l *longLine) forgetFrom(offset int) {
	if offset < l.matchEnd {
		l.around = nil
	}
	for i, f := range l.around {
		l.around[i] = f.part(0, offset-f.offset)
	}
}

func (l *longLine) search(goesOn bool) {
	if l.around != nil {
		return
	}
	_, window := l.terminal.ends()
	if goesOn {
		// The last character may not be whole yet.
		window = window.part(0, len(window.text)-1)
	}
	match := l.find(window.text, cutSides{before: window.offset > 0, after: goesOn})
	if match == nil {
		return
	}
	l.matchEnd = window.offset + match[1]
	l.around = window.around(match, overlapBytes)
	for i, f := range l.around {
		l.around[i].text = bytes.Clone(f.text)
	}
}

// finish returns what is shown of the line.
func (l *longLine) finish() (text []byte, matches bool) {
	l.search(false)
	if l.terminal.omitted > 0 {
		l.terminal.keepEnds(overlapBytes)
	}
	start, end := l.terminal.ends()
	return join(slices.Concat(l.around, []fragment{start, end})...), l.around != nil
}

// lineReader reads the rest of a line, without its newline.
type lineReader struct {
	lines   *bufio.Reader
	pending []byte
	// err is that of the latest slice. It is bufio.ErrBufferFull while the line goes on.
	err error
}

func readLine(lines *bufio.Reader) *lineReader {
	r := &lineReader{lines: lines}
	r.advance()
	_, r.pending, _ = CutTimestamp(r.pending)
	return r
}

func (r *lineReader) advance() {
	r.pending, r.err = r.lines.ReadSlice('\n')
	r.pending = bytes.TrimSuffix(r.pending, []byte("\n"))
}

func (r *lineReader) Read(into []byte) (int, error) {
	for len(r.pending) == 0 {
		if !errors.Is(r.err, bufio.ErrBufferFull) {
			return 0, io.EOF
		}
		r.advance()
	}
	n := copy(into, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
