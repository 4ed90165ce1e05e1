package logtext

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"sync"
	"unicode/utf8"
)

// Matcher finds the lines that match. It is safe for concurrent use.
type Matcher struct {
	query      Grep
	expression *regexp.Regexp
	// inWindow has the expression for a part of a line, by the sides on which that is cut. Each is compiled when it is needed.
	inWindow map[cutSides]func() *regexp.Regexp
	// literal is part of every match, so that most lines need no look. With folded it is in lower case, and matches any.
	literal []byte
	folded  bool
	// expressionBytes is what the expression takes in each search.
	expressionBytes int
	// pause, unless it is nil, is called once before the lines of a log take more than pauseAt bytes.
	pause   func()
	pauseAt int
}

// Bytes is the most memory that the search in one log takes, beside the lines that it finds.
func (m *Matcher) Bytes() int {
	const unpackerBytes = 64 << 10
	bytes := unpackerBytes + chunkBytes + longLineBytes + m.expressionBytes + m.query.Context*maxContextBytes
	if m.folded {
		bytes += chunkBytes
	}
	return bytes
}

// Pausing returns a Matcher that calls pause once, before the lines that it has found in a log take more than some bytes.
func (m *Matcher) Pausing(bytes int, pause func()) *Matcher {
	other := *m
	other.pauseAt = bytes
	other.pause = pause
	return &other
}

// NewMatcher fails with a message for the user.
func NewMatcher(query Grep) (*Matcher, error) {
	expression, err := query.Compile()
	if err != nil {
		return nil, err
	}
	m := &Matcher{query: query, expression: expression}
	tree, err := syntax.Parse(expression.String(), syntax.Perl)
	if err != nil {
		return nil, err
	}
	m.expressionBytes = expressionBytes(tree)
	m.inWindow = windowExpressions(expression, tree)
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	for _, part := range parts {
		if part.Op == syntax.OpLiteral {
			m.consider(part.Rune, part.Flags&syntax.FoldCase != 0)
		}
	}
	return m, nil
}

// windowExpressions ask for one more character on each side that is cut, so that ^, $ and \b do not take a cut for the line's end.
func windowExpressions(whole *regexp.Regexp, tree *syntax.Regexp) map[cutSides]func() *regexp.Regexp {
	between := func(before, after string) func() *regexp.Regexp {
		return sync.OnceValue(func() *regexp.Regexp {
			// A pattern that Compile takes is too short to reach any limit of the parser.
			return regexp.MustCompile(before + "(?:" + tree.String() + ")" + after)
		})
	}
	return map[cutSides]func() *regexp.Regexp{
		{}:                          func() *regexp.Regexp { return whole },
		{before: true}:              between(".", ""),
		{after: true}:               between("", "."),
		{before: true, after: true}: between(".", "."),
	}
}

// consider takes the longest run of a literal that bytes can stand for. Under case folding
// those are ASCII but for k and s, which two other letters fold to.
func (m *Matcher) consider(literal []rune, folded bool) {
	text := []byte(string(literal))
	if folded {
		text = bytes.ToLower(text)
	}
	for run := range bytes.FieldsFuncSeq(text, func(r rune) bool {
		return r == utf8.RuneError || folded && (r >= utf8.RuneSelf || r == 'k' || r == 's')
	}) {
		if len(run) > len(m.literal) {
			m.literal = run
			m.folded = folded
		}
	}
}

// lower changes only ASCII letters, eight at once.
func lower(into, text []byte) []byte {
	into = into[:len(text)]
	at := 0
	for ; at+wordBytes <= len(text); at += wordBytes {
		word := binary.LittleEndian.Uint64(text[at:])
		// Each sum reaches a byte's top bit from some letter on.
		fromA := word&^topBits + (0x80-'A')*eachByte
		afterZ := word&^topBits + (0x7f-'Z')*eachByte
		capitals := fromA &^ afterZ &^ word & topBits
		binary.LittleEndian.PutUint64(into[at:], word|capitals>>2)
	}
	for ; at < len(text); at++ {
		into[at] = text[at]
		if text[at]-'A' <= 'Z'-'A' {
			into[at] += 'a' - 'A'
		}
	}
	return into
}
