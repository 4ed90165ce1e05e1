package spool

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
)

// ErrChanged means that a segment was cut, or is shorter than it should be.
var ErrChanged = errors.New("a file of the spool has gone, or is short")

// Open returns the stream. It holds one file at a time.
func (c Content) Open() io.ReadCloser {
	s := &stream{}
	var parts []io.Reader
	for i, p := range c.pieces {
		if c.needsBreakBefore(i) {
			parts = append(parts, bytes.NewReader(lineBreak()))
		}
		parts = append(parts, &segmentReader{stream: s, path: p.path, offset: p.offset, left: p.Packed})
	}
	s.Reader = io.MultiReader(parts...)
	return s
}

// stream may be closed during a read, as an HTTP request's body is.
type stream struct {
	io.Reader
	mu     sync.Mutex
	file   *os.File
	closed bool
}

func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.closeFile()
	return nil
}

func (s *stream) closeFile() {
	if s.file != nil {
		_ = s.file.Close() // It was only read.
		s.file = nil
	}
}

type segmentReader struct {
	stream       *stream
	path         string
	offset, left int64
}

func (r *segmentReader) Read(into []byte) (n int, err error) {
	s := r.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, os.ErrClosed
	}
	if s.file == nil {
		s.file, err = os.Open(r.path)
	}
	if err == nil {
		n, err = s.file.ReadAt(into[:min(int64(len(into)), r.left)], r.offset)
	}
	r.offset += int64(n)
	r.left -= int64(n)
	if r.left == 0 {
		s.closeFile()
		return n, io.EOF
	}
	if err != nil {
		return n, ErrChanged
	}
	return n, nil
}
