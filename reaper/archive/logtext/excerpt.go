// Package logtext is a log's lines as a person sees them: excerpts by number, search, and the gzip members of a stored one.
// Escape codes are no part of a line's text, and of a line that was redrawn the last drawing counts.
// It has no client, no I/O and no clock.
package logtext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"
	"unicode/utf8"
)

// The bounds of an excerpt.
const (
	MaxLines     = 1000
	MaxLineBytes = 16 << 10
	maxBytes     = 1 << 20
	// SureLines is how many lines fit, however long they are.
	SureLines = maxBytes / (MaxLineBytes + maxColorBytes)
)

// Range asks for Count lines. They start at From, or end at To, or with neither end where the log does. Lines count from 1.
type Range struct{ From, To, Count int }

// Excerpt has fewer lines than were asked for if they are long.
type Excerpt struct {
	Lines []Line `json:"lines"`
	// Total counts the lines of the whole log.
	Total int `json:"total"`
}

// Line is as it is seen, and has no newline.
type Line struct {
	Number int       `json:"number"`
	At     time.Time `json:"at,omitzero"`
	Text   []byte    `json:"text"`
	Colors []Color   `json:"colors,omitempty"`
	// Omitted is how many bytes were left out of its middle. Text has a sign in their place.
	Omitted int64 `json:"omitted,omitempty"`
}

// Bytes is the memory that its text and its colours take.
func (l Line) Bytes() int {
	bytes := len(l.Text)
	for _, color := range l.Colors {
		bytes += color.bytes()
	}
	return bytes
}

// Quote returns its start and its end in at most limit bytes of valid UTF-8, and the colours of that text.
func (l Line) Quote(limit int) (string, []Color) {
	valid := drawing{keepsColors: true}
	at := 0
	printUpTo := func(end int) {
		valid.print(bytes.ToValidUTF8(l.Text[at:end], []byte(string(utf8.RuneError))))
		at = end
	}
	for _, color := range l.Colors {
		printUpTo(max(runeStart(l.Text, color.At), at))
		valid.addColor([]byte(color.Parameters))
	}
	printUpTo(len(l.Text))
	valid.fit(limit)
	short := valid.line()
	return string(short.Text), short.Colors
}

// ExcerptOf reads a log's text to its end. Each line starts with its time.
func ExcerptOf(text io.Reader, r Range) (*Excerpt, error) {
	c := &collector{Range: r}
	err := c.read(text)
	return c.excerpt(c.passed), err
}

// EachLine visits the lines of a text from one on, until visit returns false. It holds one line at a time.
// visit is told if no further line is at hand.
func EachLine(text io.Reader, from int, visit func(line Line, idle bool) (goOn bool)) error {
	return (&collector{Range: Range{From: from}, visit: visit}).read(text)
}

// collector keeps the lines of a range.
type collector struct {
	Range
	// visit, unless it is nil, gets the lines in place of the collector.
	visit func(line Line, idle bool) (goOn bool)
	// passed counts the lines so far.
	passed   int
	lines    []Line
	bytes    int
	full     bool
	terminal terminal
}

func (c *collector) read(text io.Reader) error {
	lines := bufio.NewReaderSize(text, MaxLineBytes)
	c.terminal.keepsColors = true
	for {
		part, err := lines.ReadSlice('\n')
		if len(part) == 0 {
			return unlessEOF(err)
		}
		c.passed++
		if !c.full && c.passed >= c.From {
			err = c.draw(part, err, lines)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil || c.full && c.visit != nil {
			return unlessEOF(err)
		}
	}
}

// draw takes a line's first slice with its error, and returns the error of its last.
func (c *collector) draw(part []byte, err error, lines *bufio.Reader) error {
	at, part := CutTime(part)
	c.terminal.begin(c.terminal.text)
	for {
		c.terminal.write(bytes.TrimSuffix(part, []byte("\n")))
		c.terminal.fit(MaxLineBytes)
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		part, err = lines.ReadSlice('\n')
	}
	line := c.terminal.line()
	line.Number = c.passed
	line.At = at
	if c.visit != nil {
		c.full = !c.visit(line, lines.Buffered() == 0)
	} else {
		c.add(line)
	}
	return err
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *collector) add(line Line) {
	c.lines = append(c.lines, line)
	c.bytes += line.Bytes()
	if c.From > 0 {
		c.full = len(c.lines) >= c.Count || c.bytes >= maxBytes
		return
	}
	for len(c.lines) > c.Count || c.bytes > maxBytes {
		c.bytes -= c.lines[0].Bytes()
		c.lines[0] = Line{}
		c.lines = c.lines[1:]
	}
	c.full = line.Number == c.To
}

func (c *collector) excerpt(total int) *Excerpt {
	return &Excerpt{Lines: c.lines, Total: total}
}
