package files

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// blockReader is a shortcut for the plain block style that kubectl prints, where
// the YAML library would take minutes over a large dump. It reports no errors:
// at anything else, such as a comment, an anchor or a mistake, it gives up and
// the library reads the text. Otherwise it writes exactly what converter would.
type blockReader struct {
	// rest is the unread part of the current line, and starts at column. At the
	// end of the text, column is -1.
	rest   []byte
	column int
	line   int
	after  []byte

	out     fragment
	outLine int
}

var (
	inPlain     = classOf(" ~").without(":#")
	startsPlain = classOf("!~").without("?:,[]{}#&*!|>'\"%@`<")
)

// maxKeyBytes stays under the length at which YAML demands "?" before a key.
const maxKeyBytes = 1000

func convertBlock(text []byte, line int) (fragment, bool) {
	// A block scalar reads differently when its last line has no end.
	if !bytes.HasSuffix(text, []byte("\n")) {
		return fragment{}, false
	}
	r := &blockReader{after: text, line: line - 1}
	r.nextLine()
	r.out, r.outLine = fragment{JSON: make([]byte, 0, len(text)), Line: r.line}, r.line
	ok := r.collection(0) && r.column < 0
	return r.out, ok
}

func (r *blockReader) nextLine() {
	for len(r.after) > 0 {
		r.rest, r.after, _ = bytes.Cut(r.after, []byte("\n"))
		r.line++
		r.column = 0
		if r.skip(0); len(r.rest) > 0 {
			return
		}
	}
	r.rest, r.column = nil, -1
}

// skip passes over n bytes and the spaces after them.
func (r *blockReader) skip(n int) {
	n += indentOf(r.rest[n:])
	r.rest, r.column = r.rest[n:], r.column+n
}

func (r *blockReader) write(c byte) { r.out.JSON = append(r.out.JSON, c) }

// advance adds line breaks until the output is at the line being read.
func (r *blockReader) advance() {
	for ; r.outLine < r.line; r.outLine++ {
		r.write('\n')
	}
}

func (r *blockReader) atDash() bool { return startsWithWord(r.rest, "-") }

func (r *blockReader) collection(depth int) bool {
	if depth+1 >= MaxDepth {
		return false
	}
	r.advance()
	if r.atDash() {
		return r.sequence(depth + 1)
	}
	return r.mapping(depth + 1)
}

func (r *blockReader) sequence(depth int) bool {
	column := r.column
	r.write('[')
	for {
		r.skip(len("-"))
		if !r.element(column, depth) {
			return false
		}
		if r.column != column || !r.atDash() {
			r.write(']')
			return r.column <= column
		}
		r.write(',')
	}
}

func (r *blockReader) element(column, depth int) bool {
	if n := simpleScalar(r.rest); n > 0 && startsWithWord(r.rest[n:], ":") {
		return r.collection(depth)
	}
	return len(r.rest) > 0 && r.scalar(column, "- ")
}

func (r *blockReader) mapping(depth int) bool {
	column := r.column
	var keys keySet
	r.write('{')
	for {
		if !r.key(&keys) || !r.value(column, depth) {
			return false
		}
		if r.column != column {
			r.write('}')
			return r.column < column
		}
		r.write(',')
	}
}

func (r *blockReader) key(keys *keySet) bool {
	n := simpleScalar(r.rest)
	if n == 0 || n > maxKeyBytes || !startsWithWord(r.rest[n:], ":") || isMarker(r.rest) {
		return false
	}
	r.advance()
	key, ok := r.appendSimple(r.rest[:n])
	r.write(':')
	r.skip(n + len(":"))
	return ok && key.isString() && keys.add(unquote(key.JSON))
}

func (r *blockReader) value(column, depth int) bool {
	if len(r.rest) > 0 {
		return r.scalar(column, "k: ")
	}
	if r.nextLine(); r.column > column || r.column == column && r.atDash() {
		return r.collection(depth)
	}
	r.out.JSON = append(r.out.JSON, "null"...)
	return true
}

// scalar reads the value of the key or dash at the column.
func (r *blockReader) scalar(column int, entry string) (ok bool) {
	r.advance()
	more := continuation(r.after, column)
	switch {
	case len(more) > 0:
		ok = r.appendParsed(column, entry, more)
	case string(r.rest) == "{}" || string(r.rest) == "[]":
		r.out.JSON, ok = append(r.out.JSON, r.rest...), true
	case simpleScalar(r.rest) == len(r.rest):
		_, ok = r.appendSimple(r.rest)
	default:
		ok = r.appendParsed(column, entry, nil)
	}
	r.after, r.line = r.after[len(more):], r.line+countLines(more)
	r.nextLine()
	return ok
}

func (r *blockReader) appendSimple(text []byte) (fragment, bool) {
	start, out := len(r.out.JSON), r.out.JSON
	var err error
	if text[0] == '"' {
		out = append(out, text...)
	} else if out, err = appendPlain(out, text); err != nil {
		return fragment{}, false
	}
	r.out.JSON = out
	value := fragment{JSON: out[start:]}
	if !value.isString() {
		r.out.noteSpelling(r.outLine, value.JSON, string(text))
	}
	return value, true
}

// appendParsed leaves one folded, escaped or non-ASCII string to the library.
func (r *blockReader) appendParsed(column int, entry string, more []byte) bool {
	text := bytes.Join([][]byte{bytes.Repeat([]byte(" "), column), []byte(entry), r.rest, {'\n'}, more}, nil)
	var doc yaml.Node
	// A Unicode line separator could end the entry where continuation did not.
	if bytes.ContainsAny(text, "\u0085\u2028\u2029\ufeff") || r.rest[0] == '\t' || yaml.Unmarshal(text, &doc) != nil {
		return false
	}
	nodes := doc.Content[0].Content
	n := nodes[len(nodes)-1]
	if n.Kind != yaml.ScalarNode || n.Anchor != "" || n.Line != 1 || n.Style&yaml.TaggedStyle != 0 {
		return false
	}
	out, err := appendScalar(r.out.JSON, n)
	if err != nil || out[len(out)-1] != '"' {
		return false
	}
	r.out.JSON = out
	return true
}

// continuation returns the lines at the start of text that are blank or indented
// beyond the column.
func continuation(text []byte, column int) []byte {
	end := 0
	for line := range bytes.Lines(text) {
		if indent := indentOf(line); indent <= column && indent < len(line) && line[indent] != '\n' {
			break
		}
		end += len(line)
	}
	return text[:end]
}

// simpleScalar measures the ASCII scalar with no escapes that starts the text,
// plain or in double quotes. It is 0 if there is none.
func simpleScalar(text []byte) int {
	if len(text) > 0 && text[0] == '"' {
		if n := 1 + plainInString.span(text[1:]); n < len(text) && text[n] == '"' {
			return n + 1
		}
	}
	if len(text) == 0 || !startsPlain[text[0]] || startsWithWord(text, "-") {
		return 0
	}
	n := inPlain.span(text)
	for n+1 < len(text) && text[n] == ':' && !isSpace(text[n+1]) {
		n += 1 + inPlain.span(text[n+1:])
	}
	if text[n-1] == ' ' {
		return 0
	}
	return n
}
