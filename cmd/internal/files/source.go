package files

import (
	"bytes"
	"errors"
	"io"
)

const readSize = 64 << 10

// source is a file's text, with look-ahead, a line count and the size limit of
// an object. After a failure it looks ended, and failure tells the two apart.
type source struct {
	at     Position
	in     io.Reader
	buffer []byte
	unread []byte
	err    error

	total       int64
	objectStart int64
	objectLine  int
}

func newSource(file string, in io.Reader) *source {
	return &source{at: Position{file, 1}, in: in, buffer: make([]byte, readSize), objectLine: 1}
}

// startObject counts MaxObjectBytes afresh from here.
func (s *source) startObject() {
	s.objectStart, s.objectLine = s.offset(), s.at.Line
}

func (s *source) offset() int64 { return s.total - int64(len(s.unread)) }

func (s *source) failure() error {
	switch {
	case s.err == nil || errors.Is(s.err, io.EOF):
		return nil
	case errors.Is(s.err, errObjectSize):
		return Position{s.at.File, s.objectLine}.wrap(s.err)
	}
	return fileError(s.at.File, s.err)
}

// peek returns the unread text: at least n bytes, unless the input ends first.
// n must be small beside readSize.
func (s *source) peek(n int) []byte {
	for len(s.unread) < n && s.err == nil {
		s.fill()
	}
	return s.unread
}

func (s *source) fill() {
	if s.offset()-s.objectStart > MaxObjectBytes {
		s.err = errObjectSize
		return
	}
	kept := copy(s.buffer, s.unread)
	n, err := s.in.Read(s.buffer[kept:])
	s.unread, s.err = s.buffer[:kept+n], err
	s.total += int64(n)
}

// skip passes over n bytes that hold no line end.
func (s *source) skip(n int) { s.unread = s.unread[n:] }

// appendLine moves the rest of the line, with its end, to text.
func (s *source) appendLine(text []byte) []byte {
	for len(s.peek(1)) > 0 {
		if end := bytes.IndexByte(s.unread, '\n'); end >= 0 {
			text = append(text, s.unread[:end+1]...)
			s.skip(end + 1)
			s.at.Line++
			break
		}
		text = append(text, s.unread...)
		s.skip(len(s.unread))
	}
	return text
}
