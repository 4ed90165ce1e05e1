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

// String gives "file:line", or only the file if there is no line, safe to print.
func (p Position) String() string {
	if p.Line == 0 {
		return printable(p.File)
	}
	return printable(p.File) + ":" + strconv.Itoa(p.Line)
}

// Error is a fault at a place in a file.
type Error struct {
	Position Position
	Cause    error
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

func (p Position) wrap(err error) error {
	return &Error{p, err}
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
	return Position{File: path}.wrap(err)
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
