package logtext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
)

const seenBufferBytes = 64 << 10

var seenBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, seenBufferBytes) }}

// seenReader draws a log in bulk, and only its long lines one by one.
type seenReader struct {
	stored   *bufio.Reader
	limit    int
	terminal terminal
	// long has the time and the text of a long line, and room its drawing.
	long, room []byte
}

// ReadSeen hands all of a log to take, as it is seen, some whole lines at a time. They are good until take returns.
// Each keeps its time, and ends with a newline. A text of more than limit bytes, which must be under 64 KiB, keeps its ends.
func ReadSeen(text io.Reader, limit int, take func(lines []byte)) error {
	stored, _ := seenBuffers.Get().(*bufio.Reader)
	defer seenBuffers.Put(stored)
	// The pool must not keep the log's reader, nor take one that is the caller's own buffer.
	stored.Reset(struct{ io.Reader }{text})
	defer stored.Reset(nil)
	r := seenReader{stored: stored, limit: limit}
	for {
		lines, err := r.next()
		take(lines)
		if err != nil {
			return unlessEOF(err)
		}
	}
}

func (r *seenReader) next() ([]byte, error) {
	if rest, err := r.stored.Peek(r.limit + 1); err != nil {
		if len(rest) > 0 && rest[len(rest)-1] != '\n' {
			rest = append(rest, '\n')
		}
		return r.terminal.rewrite(rest), err
	}
	buffered, _ := r.stored.Peek(r.stored.Buffered()) // It reads nothing.
	lines := shortLines(buffered, r.limit)
	if len(lines) == 0 {
		return r.nextLong()
	}
	_, err := r.stored.Discard(len(lines))
	return r.terminal.rewrite(lines), err
}

// shortLines returns the whole lines before the first that has more than limit bytes.
func shortLines(text []byte, limit int) []byte {
	end := 0
	for {
		step := lateNewline(text[end:min(end+limit+1, len(text))]) + 1
		if step == 0 {
			return text[:end]
		}
		end += step
	}
}

// lateNewline returns a newline in a text's second half, or else its last, or -1. Only a search forwards has vector instructions.
func lateNewline(text []byte) int {
	half := len(text) / 2
	if i := bytes.IndexByte(text[half:], '\n'); i >= 0 {
		return half + i
	}
	return bytes.LastIndexByte(text[:half], '\n')
}

func (r *seenReader) nextLong() ([]byte, error) {
	first, err := r.stored.ReadSlice('\n')
	_, part, _ := CutTimestamp(first)
	r.long = append(r.long[:0], first[:len(first)-len(part)]...)
	r.terminal.begin(r.room)
	for {
		r.terminal.write(bytes.TrimSuffix(part, []byte("\n")))
		r.terminal.fit(r.limit)
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		part, err = r.stored.ReadSlice('\n')
	}
	r.room = r.terminal.text
	start, end := r.terminal.ends()
	r.long = appendJoined(r.long, start, end)
	r.long = append(r.long, '\n')
	return r.long, err
}
