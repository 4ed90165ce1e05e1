package logtext

import (
	"cmp"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// ErrAnotherLog means that a stored log is not the one that its record names.
var ErrAnotherLog = errors.New("the stored log is not the one that its record names")

// Stored is a gzipped log, which has Packed bytes and unpacks to Size.
type Stored struct {
	io.ReadSeeker
	Packed, Size int64
}

// Excerpt reads only the pieces that it needs, each to its checksum. A log with no index is read whole.
func (s Stored) Excerpt(r Range) (*Excerpt, error) {
	if s.Size <= PieceBytes {
		return s.readWhole(r)
	}
	index, err := readIndex(s, s.Packed)
	switch {
	case err != nil:
		return nil, err
	case index == nil:
		return s.readWhole(r)
	case index.Size != s.Size:
		return nil, ErrAnotherLog
	}
	start, end := index.around(r, s.Packed)
	text, err := s.textBetween(start.Offset, end)
	if err != nil {
		return nil, err
	}
	c := &collector{Range: r, passed: start.Newlines}
	err = c.read(text)
	return c.excerpt(index.Lines), err
}

// around returns the first piece that a range needs, and the offset at which the last one ends.
func (x *Index) around(r Range, packed int64) (start piece, end int64) {
	last := min(cmp.Or(r.To, x.Lines), x.Lines)
	if r.From > 0 {
		last = r.From + r.Count - 1
	}
	first := last - r.Count + 1
	for _, p := range x.Pieces {
		if p.Newlines >= last {
			return start, p.Offset
		}
		// What is left of the line in which a piece starts must not be a wanted one.
		if p.Newlines+1 < first {
			start = p
		}
	}
	return start, packed
}

func (s Stored) textBetween(start, end int64) (io.Reader, error) {
	if _, err := s.Seek(start, io.SeekStart); err != nil {
		return nil, err
	}
	return gzip.NewReader(io.LimitReader(s, end-start))
}

func (s Stored) readWhole(r Range) (*Excerpt, error) {
	text, err := s.textBetween(0, s.Packed)
	if err != nil {
		return nil, err
	}
	var seen Index
	found, err := ExcerptOf(io.TeeReader(text, &seen), r)
	if err == nil && seen.Size != s.Size {
		return nil, ErrAnotherLog
	}
	return found, err
}
