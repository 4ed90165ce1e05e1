package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
)

// A segment is closed at the first end of a line after segmentText, and anywhere after maxSegmentText.
const (
	segmentText    = 1 << 20
	maxSegmentText = 4 << 20
)

// Limits say how much of one log's text is kept. Head is the part of that which is its start.
type Limits struct{ Text, Head int64 }

// Halves keeps as much of a log's start as of its end.
func Halves(text int64) Limits { return Limits{Text: text, Head: text / 2} }

// Index is what a Log has. With it, the log can be opened again after a restart.
type Index struct {
	Segments []Segment `json:"segments,omitempty"`
	// Next numbers the next segment.
	Next int `json:"next,omitempty"`
	// Omitted is how much text has been dropped.
	Omitted int64 `json:"omitted,omitempty"`
	// Squeezed says that some of that was for want of room, and Damaged that some was lost from the disk.
	Squeezed bool `json:"squeezed,omitempty"`
	Damaged  bool `json:"damaged,omitempty"`
}

// Segment is one file of whole gzip members, and the unit in which a log is cut.
type Segment struct {
	Number int `json:"n"`
	// At is where its text starts in the uncut log.
	At       int64 `json:"at"`
	Packed   int64 `json:"packed"`
	Text     int64 `json:"text"`
	EndsLine bool  `json:"endsLine,omitempty"`
}

func (s Segment) isFull() bool {
	return s.Text >= segmentText && s.EndsLine || s.Text >= maxSegmentText
}

// Log is the text of one attempt.
type Log struct {
	spool     *Spool
	namespace string
	prefix    string
	limits    Limits

	index        Index
	packed, text int64
}

// Open must be followed by Remove. The log's files start with prefix, and index is zero for a new one.
func (s *Spool) Open(namespace, prefix string, limits Limits, index Index) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &Log{spool: s, namespace: namespace, prefix: prefix, limits: limits, index: index}
	s.logs[l] = true
	for _, segment := range index.Segments {
		l.count(segment.Packed, segment.Text)
	}
	for i, segment := range slices.Backward(index.Segments) {
		// The log was cut after its index had been saved.
		if _, err := os.Stat(l.path(segment.Number)); errors.Is(err, os.ErrNotExist) {
			l.index.Squeezed = l.index.Squeezed || l.text <= limits.Text-maxSegmentText
			l.dropSegment(i)
		}
	}
	return l
}

func (l *Log) path(segment int) string { return fmt.Sprintf("%s.%d.gz", l.prefix, segment) }

func (l *Log) count(packed, text int64) {
	l.packed += packed
	l.text += text
	l.spool.used += packed
}

// Index returns a copy.
func (l *Log) Index() Index {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	index := l.index
	index.Segments = slices.Clone(index.Segments)
	return index
}

// Written is how much text the log has had, with what was cut.
func (l *Log) Written() int64 {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	return l.text + l.index.Omitted
}

// Skip leaves out text that was cut before it came here. If the log has a gap already, the two become one.
func (l *Log) Skip(text int64) {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	for last := len(l.index.Segments) - 1; last >= 0 && l.index.Segments[last].Number != last; last-- {
		l.dropSegment(last)
	}
	l.index.Omitted += text
	l.index.Next++
}

// Append adds gzip members that have that much text. After an error nothing has changed.
func (l *Log) Append(member []byte, text int64, endsLine bool) error {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	segments := l.index.Segments
	if n := len(segments); n == 0 || segments[n-1].isFull() || segments[n-1].Number != l.index.Next-1 {
		segments = append(segments, Segment{Number: l.index.Next, At: l.text + l.index.Omitted})
	}
	last := &segments[len(segments)-1]
	if err := writeAt(l.path(last.Number), member, last.Packed); err != nil {
		return err
	}
	last.Packed += int64(len(member))
	last.Text += text
	last.EndsLine = endsLine
	l.index.Segments = segments
	l.index.Next = last.Number + 1
	l.count(int64(len(member)), text)
	for l.text > l.limits.Text && len(l.index.Segments) > 3 {
		l.dropSegment(l.leastMissed())
	}
	l.spool.makeRoom()
	return nil
}

// writeAt overwrites what a killed agent may have written after its last index.
func writeAt(path string, data []byte, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// leastMissed picks a segment that widens the one gap in the middle. The end goes last, since the error is there.
func (l *Log) leastMissed() int {
	segments := l.index.Segments
	if len(segments) <= 2 {
		return 0
	}
	headLimit := min(l.limits.Head, l.text/2)
	var headText int64
	firstOver := 0
	for i, segment := range segments {
		afterGap := i > 0 && segment.Number != segments[i-1].Number+1
		switch {
		case afterGap && i > 1 && (headText > headLimit || i == len(segments)-1):
			return i - 1
		case afterGap:
			return i
		}
		headText += segment.Text
		if headText <= headLimit {
			firstOver = i + 1
		}
	}
	return min(max(firstOver, 1), len(segments)-2)
}

func (l *Log) dropSegment(i int) {
	segment := l.index.Segments[i]
	_ = os.Remove(l.path(segment.Number)) // It goes with its pod's folder otherwise.
	l.index.Segments = slices.Delete(l.index.Segments, i, i+1)
	l.index.Omitted += segment.Text
	l.count(-segment.Packed, -segment.Text)
}

// Remove deletes the log's files.
func (l *Log) Remove() {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	for len(l.index.Segments) > 0 {
		l.dropSegment(len(l.index.Segments) - 1)
	}
	delete(l.spool.logs, l)
}

// DropDamaged reads the log, and drops the segments that are not as they were written.
// Nothing is synced, so a node's crash can leave such.
func (l *Log) DropDamaged() {
	for _, segment := range l.Index().Segments {
		if !l.isIntact(segment) {
			l.dropDamaged(segment.Number)
		}
	}
}

func (l *Log) isIntact(segment Segment) bool {
	file, err := os.Open(l.path(segment.Number))
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := gzip.NewReader(io.LimitReader(file, segment.Packed))
	if err != nil {
		return false
	}
	n, err := io.Copy(io.Discard, text)
	return err == nil && n == segment.Text
}

func (l *Log) dropDamaged(number int) {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	if i := slices.IndexFunc(l.index.Segments, func(s Segment) bool { return s.Number == number }); i >= 0 {
		l.index.Damaged = true
		l.dropSegment(i)
	}
}
