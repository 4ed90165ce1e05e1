package files

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// startsJSON tells JSON from YAML's flow style by the quotes of the first key.
func startsJSON(src *source) bool {
	next := src.peek(1)
	if next[0] != '{' && next[0] != '[' {
		return false
	}
	next = bytes.TrimLeft(src.peek(256), "[ \t\n")
	next, isObject := bytes.CutPrefix(next, []byte("{"))
	next = bytes.TrimLeft(next, " \t\n")
	return len(next) == 0 || next[0] == ']' || isObject && (next[0] == '"' || next[0] == '}')
}

// jsonReader checks one JSON value and copies it without its indentation.
// encoding/json would neither count lines nor notice duplicate keys.
type jsonReader struct {
	src *source
	doc *document

	out     []byte
	line    int
	splitAt int64
}

// wrapping is the text around the items of a list.
type wrapping struct{ open, close string }

var (
	inArray = &wrapping{"[", "]"}
	inList  = &wrapping{`{"items":[`, "]}"}
)

func readJSON(src *source, doc *document) error {
	r := &jsonReader{src: src, doc: doc, line: src.at.Line, splitAt: src.offset() + firstPartBytes}
	if err := r.value(0, inArray); err != nil {
		return err
	}
	return doc.end(fragment{JSON: r.out, Line: r.line})
}

// value may hand an array over in parts if it is told what wraps the array.
func (r *jsonReader) value(depth int, wrap *wrapping) error {
	switch c := r.next(); {
	case c == '"':
		return r.quoted()
	case c != '{' && c != '[':
		return r.literal()
	case depth >= MaxDepth:
		return r.src.at.wrap(errDepth)
	case c == '{':
		return r.object(depth + 1)
	}
	return r.array(depth+1, wrap)
}

func (r *jsonReader) object(depth int) error {
	r.take('{')
	if r.take('}') {
		return nil
	}
	var keys keySet
	for {
		if err := r.member(depth, &keys); err != nil {
			return err
		}
		if r.take('}') {
			return nil
		}
		if !r.take(',') {
			return r.unexpected(`"," or "}"`)
		}
	}
}

func (r *jsonReader) member(depth int, keys *keySet) error {
	if r.next() != '"' {
		return r.unexpected("a key in double quotes")
	}
	start := len(r.out)
	if err := r.quoted(); err != nil {
		return err
	}
	key := unquote(r.out[start:])
	if !keys.add(key) {
		return duplicateKey(r.src.at, string(key))
	}
	if !r.take(':') {
		return r.unexpected(`":"`)
	}
	if depth == 1 && string(key) == "items" {
		return r.value(depth, inList)
	}
	return r.value(depth, nil)
}

func (r *jsonReader) array(depth int, wrap *wrapping) error {
	r.take('[')
	if r.take(']') {
		return nil
	}
	for {
		if err := r.value(depth, nil); err != nil {
			return err
		}
		if r.take(']') {
			return nil
		}
		if r.next() != ',' {
			return r.unexpected(`"," or "]"`)
		}
		if err := r.comma(wrap); err != nil {
			return err
		}
	}
}

// comma is where a long list is split.
func (r *jsonReader) comma(wrap *wrapping) error {
	if wrap == nil || r.src.offset() < r.splitAt {
		r.take(',')
		return nil
	}
	size := r.src.offset() - r.src.objectStart
	part := fragment{JSON: append(r.out, wrap.close...), Line: r.line}
	if !r.doc.splits(part, size) {
		r.splitAt = r.src.offset() + size
		r.take(',')
		return nil
	}
	r.src.skip(1)
	r.src.startObject()
	// Visited objects keep the old buffer, and the next item is probably as long.
	r.out, r.line = append(make([]byte, 0, len(r.out)+64), wrap.open...), r.src.at.Line
	return r.doc.part(part)
}

func (r *jsonReader) quoted() error {
	start := len(r.out)
	r.copy(1)
	for plain := true; ; plain = false {
		r.copyWhile(&plainInString)
		switch next := r.src.peek(2); {
		case len(next) == 0 || next[0] < ' ':
			return r.unexpected("the closing quote")
		case next[0] == '"':
			if r.copy(1); plain {
				return nil
			}
			return r.checkString(r.out[start:])
		case next[0] == '\\':
			r.copy(min(2, len(next)))
		default:
			r.copy(1)
		}
	}
}

func (r *jsonReader) checkString(quoted []byte) error {
	if !utf8.Valid(quoted) {
		return r.src.at.errorf(notUTF8)
	}
	if !json.Valid(quoted) {
		return r.src.at.errorf(`invalid JSON: a string has an unknown escape; write a backslash as \\`)
	}
	return nil
}

func (r *jsonReader) literal() error {
	start := len(r.out)
	r.copyWhile(&inLiteral)
	word := r.out[start:]
	if len(word) == 0 || len(r.src.unread) == 0 {
		return r.unexpected("a value")
	}
	if !json.Valid(word) {
		return r.src.at.errorf("invalid JSON: %s is not a value; put text in double quotes", excerpt(string(word)))
	}
	return nil
}

// next passes over white space and returns the byte after it, or 0 at the end.
func (r *jsonReader) next() byte {
	for len(r.src.peek(1)) > 0 {
		for i, c := range r.src.unread {
			if c == '\n' {
				r.out = append(r.out, c)
				r.src.at.Line++
			} else if c != ' ' && c != '\t' {
				r.src.skip(i)
				return c
			}
		}
		r.src.skip(len(r.src.unread))
	}
	return 0
}

func (r *jsonReader) take(c byte) bool {
	found := r.next() == c
	if found {
		r.copy(1)
	}
	return found
}

func (r *jsonReader) copy(n int) {
	r.out = append(r.out, r.src.unread[:n]...)
	r.src.skip(n)
}

func (r *jsonReader) copyWhile(class *byteClass) {
	for len(r.src.peek(1)) > 0 {
		if r.copy(class.span(r.src.unread)); len(r.src.unread) > 0 {
			return
		}
	}
}

func (r *jsonReader) unexpected(want string) error {
	next := r.src.peek(utf8.UTFMax)
	if err := r.src.failure(); err != nil {
		return err
	}
	if len(next) == 0 {
		return r.src.at.errorf("invalid JSON: the file ends where %s should be; was it cut short?", want)
	}
	_, size := utf8.DecodeRune(next)
	return r.src.at.errorf("invalid JSON: found %s where %s should be", strconv.Quote(string(next[:size])), want)
}
