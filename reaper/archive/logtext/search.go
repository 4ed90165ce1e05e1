package logtext

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// chunkBytes is how much is searched at a time, and the longest line that is always shown whole.
	chunkBytes = 256 << 10
	// maxShown bounds the lines that are returned of one log, and lineOverhead is what each takes besides its text.
	maxShown     = 1 << 20
	lineOverhead = 50
	// MaxFoundBytes is the most memory that they take: the last line may be a whole chunk, and their list grows in steps.
	MaxFoundBytes = maxShown + 2*chunkBytes
)

type buffers struct {
	unpacker gzip.Reader
	chunks   *bufio.Reader
	lowered  []byte
}

var pool = sync.Pool{New: func() any { return &buffers{chunks: bufio.NewReaderSize(nil, chunkBytes)} }}

// search is the state of the search in one log.
type search struct {
	*Matcher
	*buffers
	found    *Found
	terminal terminal
	// passed counts the lines before the present position.
	passed int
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
	source := &faultReader{Reader: text}
	b.chunks.Reset(untilDone{ctx: ctx, Reader: source})
	defer b.chunks.Reset(nil)
	for err == nil {
		err = s.takeChunk()
	}
	return source.read, unlessEOF(err)
}

// untilDone reads until its context ends.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(into []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(into)
}

// takeChunk searches the whole lines that fit a chunk, or one longer line.
func (s *search) takeChunk() error {
	lines, err := s.chunks.Peek(chunkBytes)
	if err == nil {
		lines = lines[:bytes.LastIndexByte(lines, '\n')+1]
		if len(lines) == 0 {
			return s.takeLongLine()
		}
	}
	controls := controlsOf(lines)
	switch {
	case controls.next(0) == len(lines):
		s.take(lines)
	case s.query.AlsoHidden:
		s.takeWithHidden(lines)
	default:
		s.takeSeen(lines)
	}
	_, _ = s.chunks.Discard(len(lines)) // They are in the buffer.
	return err
}

func (s *search) takeSeen(lines []byte) {
	isLastOpen := lines[len(lines)-1] != '\n'
	seen := s.terminal.rewrite(lines)
	// Nothing may be left of a last line that has no time and no newline, and it still counts.
	if isLastOpen && len(seen) < len(lines) {
		seen = append(seen, '\n')
	}
	s.take(seen)
}

func (s *search) takeWithHidden(lines []byte) {
	for whole := range bytes.Lines(lines) {
		line := s.next(whole)
		matchesStored := s.matches(line.Text)
		s.terminal.begin(line.Text)
		s.terminal.write(line.Text)
		line.Text = s.terminal.text
		line.Matches = matchesStored || s.matches(line.Text)
		s.add(line)
	}
}

func (s *search) takeLongLine() error {
	stored := readLine(s.chunks)
	long := &longLine{find: s.findInWindow}
	long.terminal.begin(make([]byte, 0, windowBytes+partBytes))
	drawn := io.TeeReader(stored, long)
	matchesStored := s.query.AlsoHidden && s.expression.MatchReader(bufio.NewReaderSize(drawn, partBytes))
	_, _ = io.CopyBuffer(long, stored, make([]byte, partBytes)) // A failure to read is in stored.err.
	text, matchesSeen := long.finish()
	s.passed++
	s.add(FoundLine{Number: s.passed, Text: text, Matches: matchesSeen || matchesStored})
	return stored.err
}

func (s *search) findInWindow(window []byte, cut cutSides) []int {
	if !s.hasLiteral(window) {
		return nil
	}
	return s.inWindow[cut]().FindIndex(window)
}

func (s *search) matches(text []byte) bool { return s.hasLiteral(text) && s.expression.Match(text) }

func (s *search) hasLiteral(text []byte) bool { return bytes.Contains(s.haystackOf(text), s.literal) }

// haystackOf returns what the literal is looked for in. That is good until the next call.
func (s *search) haystackOf(text []byte) []byte {
	if !s.folded {
		return text
	}
	if s.lowered == nil {
		s.lowered = make([]byte, chunkBytes)
	}
	return lower(s.lowered, text)
}

// take looks at the lines that have the literal, and at those around a match. They are as they are seen.
func (s *search) take(lines []byte) {
	haystack := s.haystackOf(lines)
	finder := finderFor(s.literal, haystack)
	for at := 0; at < len(lines); {
		if s.after == 0 && len(s.literal) > 0 {
			hit := finder.index(haystack[at:])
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
	s.passed++
	return FoundLine{Number: s.passed, Text: bytes.TrimSuffix(text, []byte("\n"))}
}

func (s *search) look(whole []byte) {
	line := s.next(whole)
	line.Matches = s.expression.Match(line.Text)
	s.add(line)
}

func (s *search) add(line FoundLine) {
	switch {
	case line.Matches:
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
	line.Text = Shorten(line.Text, maxContextBytes, nil)
	s.before = append(s.before[max(len(s.before)+1-s.context(), 0):], line)
}

func (s *search) show(line FoundLine) {
	switch {
	case s.query.CountOnly:
	case line.Number < s.query.From && line.Matches:
		s.found.Before++
	case line.Number < s.query.From:
	case s.shown > maxShown:
		s.found.Clipped = s.found.Clipped || line.Matches
	default:
		limit := maxContextBytes
		if line.Matches {
			limit = chunkBytes
		}
		before := s.shown
		s.shown += lineOverhead + min(len(line.Text), limit)
		if s.pause != nil && before <= s.pauseAt && s.shown > s.pauseAt {
			s.pause()
		}
		line.Text = Shorten(line.Text, limit, nil)
		s.found.Lines = append(s.found.Lines, line)
	}
}
