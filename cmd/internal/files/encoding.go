package files

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\ufeff"
	notUTF8       = "the text is not valid UTF-8; save the file as UTF-8"
)

// utf8Reader gives the input as UTF-8 with "\n" line ends. Byte-order marks
// stay, since in the middle of a stream they show where files were joined.
func utf8Reader(in io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(&endedReader{in: in}, readSize)
	// An error here comes back from the first Read after these bytes.
	start, _ := buffered.Peek(4)
	if wide := wideEncoding(start); wide != nil {
		return &newlineReader{in: transform.NewReader(buffered, wide.NewDecoder())}
	}
	return &newlineReader{in: buffered}
}

// wideEncoding follows YAML's rule: a file starts with a byte-order mark or an
// ASCII character, so its zero bytes tell the encoding. Nil means UTF-8.
func wideEncoding(start []byte) encoding.Encoding {
	has := func(at int, text string) bool {
		return len(start) >= at && bytes.HasPrefix(start[at:], []byte(text))
	}
	switch {
	case len(start) < 2 || has(0, "\x00\x00\x00\x00"):
		return nil
	case has(0, "\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case has(0, "\xff\xfe\x00\x00") || has(1, "\x00\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case has(0, "\xfe\xff") || start[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case has(0, "\xff\xfe") || start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}

// endedReader repeats its first error, which bufio reports only once. Asking a
// terminal again would wait for a second Ctrl-D.
type endedReader struct {
	in  io.Reader
	err error
}

func (r *endedReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.in.Read(p)
	}
	return n, r.err
}

// newlineReader turns CRLF and a lone CR into LF.
type newlineReader struct {
	in      io.Reader
	afterCR bool
}

func (r *newlineReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if !r.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	out := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			out = append(out, '\n')
		} else if c != '\n' || !r.afterCR {
			out = append(out, c)
		}
		r.afterCR = c == '\r'
	}
	return len(out), err
}
