// Package logtext is a log's lines as a person sees them: excerpts by number, search, and the gzip members of a stored one.
// It has no client, no I/O and no clock.
package logtext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"
)

// The bounds of an excerpt.
const (
	MaxLines     = 1000
	MaxLineBytes = 16 << 10
	maxBytes     = 1 << 20
	// SureLines is how many lines fit, however long they are.
	SureLines = maxBytes / MaxLineBytes
)

// Range asks for Count lines. They start at From, or end at To, or with neither end where the log does. Lines count from 1.
type Range struct{ From, To, Count int }

// Excerpt has fewer lines than were asked for if they are long.
type Excerpt struct {
	Lines []Line `json:"lines"`
	// Total counts the lines of the whole log.
	Total int `json:"total"`
}

// Line has no newline.
type Line struct {
	Number int       `json:"number"`
	At     time.Time `json:"at,omitzero"`
	Text   []byte    `json:"text"`
	// Omitted is how many bytes were left off its end.
	Omitted int64 `json:"omitted,omitempty"`
}

// ExcerptOf reads a log's text to its end. Each line starts with its time.
func ExcerptOf(text io.Reader, r Range) (*Excerpt, error) {
	c := &collector{Range: r}
	err := c.read(text)
	return c.excerpt(c.passed), err
}

// collector keeps lines with their times still in them, since most are dropped again.
type collector struct {
	Range
	// passed counts the lines so far.
	passed int
	lines  []Line
	bytes  int
	full   bool
}

func (c *collector) read(text io.Reader) error {
	lines := bufio.NewReaderSize(text, MaxLineBytes)
	for {
		start, err := lines.ReadSlice('\n')
		if len(start) == 0 {
			return unlessEOF(err)
		}
		c.passed++
		line := Line{Number: c.passed}
		wanted := !c.full && c.passed >= c.From
		if wanted {
			line.Text = bytes.Clone(start)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			var rest []byte
			rest, err = lines.ReadSlice('\n')
			line.Omitted += int64(len(bytes.TrimSuffix(rest, []byte("\n"))))
		}
		if wanted {
			c.add(line)
		}
		if err != nil {
			return unlessEOF(err)
		}
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *collector) add(line Line) {
	c.lines = append(c.lines, line)
	c.bytes += len(line.Text)
	if c.From > 0 {
		c.full = len(c.lines) >= c.Count || c.bytes >= maxBytes
		return
	}
	for len(c.lines) > c.Count || c.bytes > maxBytes {
		c.bytes -= len(c.lines[0].Text)
		c.lines[0] = Line{}
		c.lines = c.lines[1:]
	}
	c.full = line.Number == c.To
}

func (c *collector) excerpt(total int) *Excerpt {
	for i := range c.lines {
		line := &c.lines[i]
		timestamp, text, _ := CutTimestamp(line.Text)
		line.At, _ = time.Parse(time.RFC3339, string(timestamp)) // A line may have no time.
		line.Text = bytes.TrimSuffix(text, []byte("\n"))
	}
	return &Excerpt{Lines: c.lines, Total: total}
}
