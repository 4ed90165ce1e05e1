package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

// ReadText returns a small file as UTF-8, whatever its encoding, with "\n" line
// ends and no byte-order mark. It refuses a file of more than limit bytes.
func ReadText(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	tooLong := fmt.Errorf("the file is over the size limit of %d bytes", limit)
	text, err := io.ReadAll(utf8Reader(&cappedReader{file, int64(limit), tooLong}))
	if err != nil {
		return nil, fileError(path, err)
	}
	var out []byte
	at := Position{File: path}
	for line := range bytes.Lines(text) {
		if at.Line++; !utf8.Valid(line) {
			return nil, at.errorf(notUTF8)
		}
		out = append(out, bytes.TrimPrefix(line, []byte(byteOrderMark))...)
	}
	return out, nil
}
