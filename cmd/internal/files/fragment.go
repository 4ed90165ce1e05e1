package files

import (
	"bytes"
	"encoding/json"
	"iter"
)

// fragment is one valid JSON value whose only white space is the line breaks of
// the file that it came from. The fields are exported for the spool's encoder.
type fragment struct {
	JSON      []byte
	Line      int
	Spellings []spelling
}

// spelling records that YAML had, say, 1.10 or yes where JSON has 1.1 or true,
// so that a message can quote what the user wrote.
type spelling struct {
	Line       int
	JSON, Text string
}

func (f *fragment) noteSpelling(line int, json []byte, text string) {
	if value := (fragment{JSON: json}); text != "" && !value.isString() && !value.isNull() && string(json) != text {
		f.Spellings = append(f.Spellings, spelling{line, string(json), text})
	}
}

func (f fragment) isObject() bool { return len(f.JSON) > 0 && f.JSON[0] == '{' }
func (f fragment) isArray() bool  { return len(f.JSON) > 0 && f.JSON[0] == '[' }
func (f fragment) isString() bool { return len(f.JSON) > 0 && f.JSON[0] == '"' }
func (f fragment) isBool() bool   { return len(f.JSON) > 0 && (f.JSON[0] == 't' || f.JSON[0] == 'f') }

// isNull also holds for the zero fragment, which stands for an absent value.
func (f fragment) isNull() bool { return len(f.JSON) == 0 || f.JSON[0] == 'n' }

// text is a scalar as it was written, less any quoting, and otherwise empty.
func (f fragment) text() string {
	switch {
	case f.isString():
		return string(unquote(f.JSON))
	case f.isNull() || f.isObject() || f.isArray():
		return ""
	}
	for _, s := range f.Spellings {
		if s.Line == f.Line && s.JSON == string(f.JSON) {
			return s.Text
		}
	}
	return string(f.JSON)
}

// members yields an object's keys and values, and nothing for any other value.
func (f fragment) members() iter.Seq2[string, fragment] {
	return func(yield func(string, fragment) bool) {
		if !f.isObject() {
			return
		}
		rest := f.inside()
		for key, ok := rest.cut(); ok; key, ok = rest.cut() {
			if value, _ := rest.cut(); !yield(key.text(), value) {
				return
			}
		}
	}
}

// elements yields an array's values, and nothing for any other value.
func (f fragment) elements() iter.Seq[fragment] {
	return func(yield func(fragment) bool) {
		if !f.isArray() {
			return
		}
		rest := f.inside()
		for value, ok := rest.cut(); ok; value, ok = rest.cut() {
			if !yield(value) {
				return
			}
		}
	}
}

func (f fragment) member(name string) fragment {
	for key, value := range f.members() {
		if key == name {
			return value
		}
	}
	return fragment{}
}

func (f fragment) inside() fragment {
	f.JSON = f.JSON[1 : len(f.JSON)-1]
	return f
}

// cut takes the next key or value from the inside of an object or array.
func (f *fragment) cut() (fragment, bool) {
	for len(f.JSON) > 0 && isSeparator(f.JSON[0]) {
		if f.JSON[0] == '\n' {
			f.Line++
		}
		f.JSON = f.JSON[1:]
	}
	end := valueEnd(f.JSON)
	value := fragment{f.JSON[:end:end], f.Line, f.Spellings}
	f.JSON = f.JSON[end:]
	f.Line += countLines(value.JSON)
	return value, end > 0
}

func isSeparator(c byte) bool { return c == '\n' || c == ',' || c == ':' }

func valueEnd(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '\n', ',', ':':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

func closingQuote(text []byte, opening int) int {
	i := opening + 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// unquote takes a valid JSON string.
func unquote(quoted []byte) []byte {
	var text string
	if bytes.IndexByte(quoted, '\\') >= 0 && json.Unmarshal(quoted, &text) == nil {
		return []byte(text)
	}
	return quoted[1 : len(quoted)-1]
}

func appendQuoted[T string | []byte](out []byte, text T) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i := range len(text) {
		if c := text[i]; c < ' ' {
			out = append(append(out, text[start:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			start = i + 1
		} else if c == '"' || c == '\\' {
			out = append(append(out, text[start:i]...), '\\')
			start = i
		}
	}
	return append(append(out, text[start:]...), '"')
}
