package files

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Position is a place in a file. Lines count from 1, and stdin is "stdin".
type Position struct {
	File string
	Line int
}

// String gives "file:line", safe to print.
func (p Position) String() string {
	return printable(p.File) + ":" + strconv.Itoa(p.Line)
}

func (p Position) wrap(err error) error {
	return fmt.Errorf("%s: %w", p, err)
}

func (p Position) errorf(format string, args ...any) error {
	return p.wrap(errors.New(printable(fmt.Sprintf(format, args...))))
}

// fileError drops the system call and the raw path that os puts in its errors.
func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if path == "" {
		path = `""`
	}
	return fmt.Errorf("%s: %w", printable(path), err)
}

// printable escapes whatever a terminal would act on rather than show.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// excerpt keeps one long value from burying the message that quotes it.
func excerpt(text string) string {
	// The longest valid label key has 317 bytes.
	const most = 320
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
