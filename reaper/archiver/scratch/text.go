package scratch

import (
	"bytes"
	"io"
	"strings"
)

const (
	// leastKept is what a log may take even of a scratch space that is full.
	leastKept = 128 << 10
	// cutReach is how far a cut moves to fall between two lines.
	cutReach = 64 << 10
)

// Text is one log. Past its limit it keeps its start and its end: the first half
// of its buffer stays, and the second is a ring. Offsets count in the whole log.
type Text struct {
	buffer Buffer
	limit  int64
	end    int64
	// overwritten is how many bytes after the first half have left the ring.
	overwritten int64
	// omittedBefore is what had been cut from the parts that were joined to it.
	omittedBefore int64
	limitLowered  bool
	// overdraws says that the text takes room even where there is none.
	overdraws bool
}

// NewText must be followed by Close.
func (s *Space) NewText(namespace string, limit int64) *Text {
	return &Text{buffer: Buffer{space: s, namespace: namespace}, limit: max(limit, 2)}
}

// Close gives the room back.
func (t *Text) Close() { t.buffer.Close() }

// PreferDisk is for a text that will be held for long, and leaves the memory to others.
func (t *Text) PreferDisk() { t.buffer.onDisk = true }

// Overdraw keeps a text from being squeezed. The caller must bound how many such texts there are.
func (t *Text) Overdraw() { t.overdraws = true }

// Size is that of the log before any cut.
func (t *Text) Size() int64 { return t.end + t.omittedBefore }

// IsCut reports whether the middle is missing.
func (t *Text) IsCut() bool { return t.overwritten+t.omittedBefore > 0 }

// Squeezed reports whether the text was cut because the scratch space was full, below its own limit.
func (t *Text) Squeezed() bool { return t.limitLowered && t.overwritten > 0 }

// AddOmitted notes that what was written had been cut already.
func (t *Text) AddOmitted(n int64) { t.omittedBefore += n }

func (t *Text) head() int64 { return t.limit / 2 }

// tailStart is the offset from which everything up to the end is held.
func (t *Text) tailStart() int64 {
	if t.overwritten == 0 {
		return 0
	}
	return t.head() + t.overwritten
}

// place returns where an offset lies in the buffer, and how many bytes can follow it there.
func (t *Text) place(offset int64) (at, room int64) {
	at = offset
	if offset >= t.limit {
		at = t.head() + (offset-t.head())%(t.limit-t.head())
	}
	return at, t.limit - at
}

func (t *Text) Write(data []byte) (int, error) {
	hasRoom := t.overdraws || t.buffer.Reserve(min(t.end+int64(len(data)), t.limit))
	if !hasRoom && t.limit > max(t.buffer.size, leastKept) {
		t.limit = max(t.buffer.size, leastKept)
		t.limitLowered = true
	}
	written := 0
	for written < len(data) {
		at, room := t.place(t.end)
		n := int(min(room, int64(len(data)-written)))
		if err := t.buffer.writeAt(data[written:written+n], at); err != nil {
			return written, err
		}
		written += n
		t.end += int64(n)
		t.overwritten = max(t.overwritten, t.end-t.limit)
	}
	return written, nil
}

// ReadAt implements io.ReaderAt, for the offsets that are held.
func (t *Text) ReadAt(into []byte, offset int64) (int, error) {
	read := 0
	for read < len(into) {
		if offset >= t.end {
			return read, io.EOF
		}
		at, room := t.place(offset)
		n, err := t.buffer.ReadAt(into[read:read+int(min(room, t.end-offset, int64(len(into)-read)))], at)
		read += n
		offset += int64(n)
		if err != nil {
			return read, err
		}
	}
	return read, nil
}

func (t *Text) bytes(from, to int64) ([]byte, error) {
	data := make([]byte, to-from)
	_, err := t.ReadAt(data, from)
	return data, err
}

// Kept is what a Text holds.
type Kept struct {
	text *Text
	// The text is held up to headEnd, and again from tailStart. breakLine ends the first part.
	headEnd, tailStart int64
	breakLine          string
}

// Kept cuts between lines, unless a line is very long.
func (t *Text) Kept() (Kept, error) {
	if t.overwritten == 0 {
		return Kept{text: t}, nil
	}
	kept := Kept{text: t, headEnd: t.head(), tailStart: t.tailStart(), breakLine: "\n"}
	from := max(t.head()-cutReach, 0)
	before, err := t.bytes(from, t.head())
	if err != nil {
		return kept, err
	}
	if i := bytes.LastIndexByte(before, '\n'); i >= 0 {
		kept.headEnd = from + int64(i) + 1
		kept.breakLine = ""
	}
	after, err := t.bytes(kept.tailStart, max(min(kept.tailStart+cutReach, t.end-1), kept.tailStart))
	kept.tailStart += int64(bytes.IndexByte(after, '\n') + 1)
	return kept, err
}

// Omitted is how many bytes are missing from the middle.
func (k Kept) Omitted() int64 { return k.tailStart - k.headEnd + k.text.omittedBefore }

// Reader reads from the start. Several may read at once.
func (k Kept) Reader() io.Reader {
	return io.MultiReader(
		io.NewSectionReader(k.text, 0, k.headEnd),
		strings.NewReader(k.breakLine),
		io.NewSectionReader(k.text, k.tailStart, k.text.end-k.tailStart))
}
