package spool

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// lineBreak is a gzip member with one newline. It ends a line that a cut has split.
var lineBreak = sync.OnceValue(func() []byte {
	var member bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&member, gzip.StatelessCompression) // The level is valid.
	_, _ = writer.Write([]byte("\n"))                                    // A buffer takes all.
	_ = writer.Close()
	return member.Bytes()
})

// Content is a log as one gzip stream.
type Content struct {
	// Packed is the length of the stream, and Text that of what it holds.
	Packed, Text int64
	// Omitted, Squeezed and Damaged are as in an Index.
	Omitted           int64
	Squeezed, Damaged bool

	pieces   []piece
	lacksEnd bool
}

type piece struct {
	Segment
	path string
	// offset is where it starts in its file.
	offset int64
	// afterGap says that text is missing just before it.
	afterGap bool
}

// Content returns what the log has now.
func (l *Log) Content() Content {
	index := l.Index()
	c := Content{Omitted: index.Omitted, Squeezed: index.Squeezed, Damaged: index.Damaged}
	next := 0
	for _, segment := range index.Segments {
		c.add(piece{Segment: segment, path: l.path(segment.Number), afterGap: segment.Number != next})
		next = segment.Number + 1
	}
	c.lacksEnd = next != index.Next
	return c
}

func (c *Content) add(p piece) {
	c.pieces = append(c.pieces, p)
	c.Packed += p.Packed
	c.Text += p.Text
	if c.needsBreakBefore(len(c.pieces) - 1) {
		c.Packed += int64(len(lineBreak()))
		c.Text++
	}
}

func (c Content) needsBreakBefore(i int) bool {
	return i > 0 && c.pieces[i].afterGap && !c.pieces[i-1].EndsLine
}

// HasEnds reports whether the log's first and last segment are there.
func (c Content) HasEnds() bool {
	return !c.lacksEnd && (len(c.pieces) == 0 || !c.pieces[0].afterGap)
}

// Written is how much text the log had before any cut.
func (c Content) Written() int64 { return textOf(c.pieces) + c.Omitted }

// HeadText is how much text there is before the first gap.
func (c Content) HeadText() int64 { return textOf(c.head()) }

// TailText is how much text there is after the last gap.
func (c Content) TailText() (text int64) {
	if c.lacksEnd {
		return 0
	}
	for _, p := range slices.Backward(c.pieces) {
		text += p.Text
		if p.afterGap {
			break
		}
	}
	return text
}

func (c Content) head() []piece {
	gap := slices.IndexFunc(c.pieces, func(p piece) bool { return p.afterGap })
	if gap < 0 {
		return c.pieces
	}
	return c.pieces[:gap]
}

func textOf(pieces []piece) (text int64) {
	for _, p := range pieces {
		text += p.Text
	}
	return text
}

// WithEnd returns the text before the first gap, followed by another copy of the log's end. That must begin at or after the gap.
func (c Content) WithEnd(end Content) Content {
	missing := c.Written() - c.HeadText() - end.Written()
	joined := Content{Omitted: missing + end.Omitted}
	if missing > 0 {
		joined.Squeezed = c.Squeezed
		joined.Damaged = c.Damaged
	}
	for _, p := range c.head() {
		joined.add(p)
	}
	for i, p := range end.pieces {
		if i == 0 {
			p.afterGap = missing > 0
		}
		joined.add(p)
	}
	return joined
}

// Position is how far a log had come at one moment. The zero Position is its start.
type Position struct{ last Segment }

// End returns the Position after the last segment.
func (c Content) End() Position {
	if len(c.pieces) == 0 {
		return Position{}
	}
	return Position{last: c.pieces[len(c.pieces)-1].Segment}
}

// Since returns what has been added after a Position of the same log. No line break is put into its gaps, which Segments show.
func (c Content) Since(earlier Position) (added Content) {
	for _, p := range c.pieces {
		if p.Number == earlier.last.Number {
			p.offset = earlier.last.Packed
			p.Packed -= earlier.last.Packed
			p.At += earlier.last.Text
			p.Text -= earlier.last.Text
		}
		if p.Number >= earlier.last.Number && p.Packed > 0 {
			p.afterGap = false
			added.add(p)
		}
	}
	return added
}

// Then returns the content with all of another log after it, which must have no gap.
func (c Content) Then(more Content) Content {
	if c.lacksEnd || more.Omitted > 0 {
		return c
	}
	c.pieces = slices.Clone(c.pieces)
	for _, p := range more.pieces {
		c.add(p)
	}
	return c
}

// Segments returns those of the stream, in its order.
func (c Content) Segments() (segments []Segment) {
	for _, p := range c.pieces {
		segments = append(segments, p.Segment)
	}
	return segments
}

// AfterGap returns the first bytes of the text after the last gap, or nothing.
func (c Content) AfterGap() []byte {
	for _, p := range slices.Backward(c.pieces) {
		if !p.afterGap {
			continue
		}
		stream := Content{pieces: []piece{p}}.Open()
		defer stream.Close()
		text, err := gzip.NewReader(stream)
		if err != nil {
			return nil
		}
		start, _ := io.ReadAll(io.LimitReader(text, 64)) // Damage shows when the log is sent.
		return start
	}
	return nil
}
