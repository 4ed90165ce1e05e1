package files

import (
	"bytes"
	"regexp"
)

// yamlReader collects the lines of one YAML document, and hands a long list over
// in parts. The lines only suggest where to cut: a part counts if it parses.
type yamlReader struct {
	src       *source
	doc       *document
	converter *converter

	layout  listLayout
	text    []byte
	line    int
	splitAt int
	// cutErr is why the last cut failed. The cut may have been inside a quoted
	// string, so it is the user's error only if no later cut works.
	cutErr error
}

func readYAML(src *source, indent []byte, aliases *aliasBudget, doc *document) error {
	r := &yamlReader{src: src, doc: doc, line: src.at.Line, splitAt: firstPartBytes}
	r.converter = &converter{file: src.at.File, budget: aliases}
	r.text = src.appendLine(indent)
	r.layout.startsItem(r.text)
	for !src.atDocumentEnd() {
		if err := r.readLine(); err != nil {
			return err
		}
	}
	if err := src.failure(); err != nil {
		if r.cutErr != nil {
			return r.cutErr
		}
		return err
	}
	last, err := r.converter.convert(r.text, r.line)
	if err != nil {
		return err
	}
	return doc.end(last)
}

func (r *yamlReader) readLine() error {
	start, line := len(r.text), r.src.at.Line
	r.text = r.src.appendLine(r.text)
	if r.layout.startsItem(r.text[start:]) && start >= r.splitAt {
		return r.cutBefore(start, line)
	}
	return nil
}

// cutBefore tries to end a part before the item at that offset and line.
func (r *yamlReader) cutBefore(start, line int) error {
	// A failed attempt must leave no trace, as its text is converted again.
	attempt := r.converter.attempt()
	part, err := attempt.convert(r.text[:start], r.line)
	r.cutErr = err
	inQuotes := endsEarly(err)
	if err != nil && !inQuotes {
		return err
	}
	if inQuotes || !r.doc.splits(part, int64(start)) {
		r.splitAt = 2 * start
		return nil
	}
	r.converter.adopt(attempt)
	r.restart(r.text[start:], line)
	return r.doc.part(part)
}

// restart begins the next part with the first line of an item.
func (r *yamlReader) restart(first []byte, line int) {
	r.text = append(append(make([]byte, 0, len(r.text)+64), r.layout.itemsLine...), first...)
	r.line = line - countLines(r.layout.itemsLine)
	r.splitAt = 0
	r.src.startObject()
	r.src.objectLine = line
}

var itemsKey = regexp.MustCompile(`^(items|"items"|'items')[ \t]*:([ \t]+(#.*)?)?\n$`)

// listLayout follows a block-style document by its indentation, to find the
// items of its top-level sequence or of its top-level "items" key.
type listLayout struct {
	state      layoutState
	rootIndent int
	itemIndent int
	itemsLine  []byte
}

type layoutState int

const (
	beforeRoot layoutState = iota
	beforeItems
	beforeFirstItem
	inItems
)

// startsItem takes each line in turn, and reports whether it starts an item
// other than the first.
func (l *listLayout) startsItem(line []byte) bool {
	indent := indentOf(line)
	if l.state == inItems && indent > l.itemIndent || isBlank(line[indent:]) {
		return false
	}
	dash := startsWithWord(line[indent:], "-")
	switch {
	case l.state == inItems && dash && indent == l.itemIndent:
		return true
	case dash && (l.state == beforeRoot || l.state == beforeFirstItem):
		l.state, l.itemIndent = inItems, indent
		return false
	case l.state == beforeRoot:
		l.rootIndent = indent
	}
	l.state = beforeItems
	if l.itemsLine == nil && indent == l.rootIndent && itemsKey.Match(line[indent:]) {
		l.state, l.itemsLine = beforeFirstItem, append(bytes.Clone(line[:indent]), "items:\n"...)
	}
	return false
}

func indentOf(line []byte) int {
	for i, c := range line {
		if c != ' ' {
			return i
		}
	}
	return len(line)
}

func isBlank(line []byte) bool {
	line = bytes.TrimLeft(line, " \t\n")
	return len(line) == 0 || line[0] == '#'
}
