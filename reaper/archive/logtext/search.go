package logtext

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// A line that is longer than chunkBytes is searched in pieces, which overlap.
	chunkBytes   = 256 << 10
	overlapBytes = 4 << 10
	// maxShown bounds the lines that are returned of one log, and lineOverhead is what each takes besides its text.
	maxShown     = 1 << 20
	lineOverhead = 50
	// MaxFoundBytes is the most memory that they take: the last line may be a whole chunk, and their list grows in steps.
	MaxFoundBytes = maxShown + 2*chunkBytes
)

type buffers struct {
	unpacker       gzip.Reader
	chunk, lowered []byte
}

var pool = sync.Pool{New: func() any { return &buffers{chunk: make([]byte, chunkBytes)} }}

// search is the state of the search in one log.
type search struct {
	*Matcher
	*buffers
	found *Found
	// passed counts the lines before the present position.
	passed int
	// lastMatch is the number of the latest line that matched.
	lastMatch int
	// before has the lines that the next match will show above it, and after counts those still to show below the last.
	before []FoundLine
	after  int
	shown  int
}

// Search adds to found what it finds in a gzipped log, also if it then fails. It returns the bytes of text that it read.
func (m *Matcher) Search(ctx context.Context, gzipped io.Reader, found *Found) (read int64, err error) {
	b, _ := pool.Get().(*buffers)
	defer pool.Put(b)
	if err := b.unpacker.Reset(gzipped); err != nil {
		return 0, err
	}
	return m.search(ctx, &b.unpacker, b, found)
}

// SearchText is Search for a log that is not gzipped.
func (m *Matcher) SearchText(ctx context.Context, text io.Reader, found *Found) (read int64, err error) {
	b, _ := pool.Get().(*buffers)
	defer pool.Put(b)
	return m.search(ctx, text, b, found)
}

func (m *Matcher) search(ctx context.Context, text io.Reader, b *buffers, found *Found) (read int64, err error) {
	s := &search{Matcher: m, buffers: b, found: found}
	for kept := 0; err == nil; {
		n := kept
		for n < len(b.chunk) && err == nil {
			var more int
			more, err = text.Read(b.chunk[n:])
			n += more
		}
		read += int64(n - kept)
		whole := bytes.LastIndexByte(b.chunk[:n], '\n') + 1
		switch {
		case err != nil:
			s.take(b.chunk[:n])
		case whole == 0:
			s.take(b.chunk[:n])
			whole = n - overlapBytes
		default:
			s.take(b.chunk[:whole])
		}
		kept = copy(b.chunk, b.chunk[whole:n])
		if err == nil {
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		return read, nil
	}
	return read, err
}

// take looks at the lines that have the literal, and at those around a match.
func (s *search) take(lines []byte) {
	haystack := lines
	if s.folded {
		if s.lowered == nil {
			s.lowered = make([]byte, chunkBytes)
		}
		haystack = lower(s.lowered, lines)
	}
	for at := 0; at < len(lines); {
		if s.after == 0 && len(s.literal) > 0 {
			hit := bytes.Index(haystack[at:], s.literal)
			if hit < 0 {
				s.skip(lines[at:])
				return
			}
			start := at + bytes.LastIndexByte(lines[at:at+hit], '\n') + 1
			s.skip(lines[at:start])
			at = start
		}
		end := len(lines)
		if i := bytes.IndexByte(lines[at:], '\n'); i >= 0 {
			end = at + i + 1
		}
		s.look(lines[at:end])
		at = end
	}
}

// skip passes over lines that cannot match.
func (s *search) skip(lines []byte) {
	tail := len(lines)
	for i := 0; i < s.context() && tail > 0; i++ {
		tail = bytes.LastIndexByte(lines[:tail-1], '\n') + 1
	}
	s.passed += bytes.Count(lines[:tail], []byte("\n"))
	for line := range bytes.Lines(lines[tail:]) {
		s.remember(s.next(line))
	}
}

func (s *search) context() int {
	if s.query.CountOnly || s.found.Clipped {
		return 0
	}
	return s.query.Context
}

// next returns a line whose text is still the chunk's.
func (s *search) next(line []byte) FoundLine {
	_, text, _ := CutTimestamp(line)
	text, ends := bytes.CutSuffix(text, []byte("\n"))
	number := s.passed + 1
	if ends {
		s.passed++
	}
	return FoundLine{Number: number, Text: text}
}

func (s *search) look(whole []byte) {
	line := s.next(whole)
	line.Matches = s.expression.Match(line.Text)
	switch {
	case line.Number == s.lastMatch: // It is a further piece of that line.
	case line.Matches:
		s.lastMatch = line.Number
		s.found.Count++
		for _, earlier := range s.before {
			s.show(earlier)
		}
		s.before = nil
		s.show(line)
		s.after = s.context()
	case s.after > 0:
		s.after--
		s.show(line)
	default:
		s.remember(line)
	}
}

// maxContextBytes is how much is shown of a line that does not match itself.
const maxContextBytes = 4 << 10

func (s *search) remember(line FoundLine) {
	if s.context() == 0 {
		return
	}
	line.Text = bytes.Clone(line.Text[:min(len(line.Text), maxContextBytes)])
	s.before = append(s.before[max(len(s.before)+1-s.context(), 0):], line)
}

func (s *search) show(line FoundLine) {
	if !line.Matches {
		line.Text = line.Text[:min(len(line.Text), maxContextBytes)]
	}
	switch {
	case s.query.CountOnly:
	case s.shown > maxShown:
		s.found.Clipped = s.found.Clipped || line.Matches
	default:
		before := s.shown
		s.shown += lineOverhead + len(line.Text)
		if s.pause != nil && before <= s.pauseAt && s.shown > s.pauseAt {
			s.pause()
		}
		line.Text = bytes.Clone(line.Text)
		s.found.Lines = append(s.found.Lines, line)
	}
}
