package files

import "bytes"

// boundaryBytes is enough look-ahead to recognise any boundary.
const boundaryBytes = len("%YAML ")

// nextDocument passes over everything between documents, and returns the
// indentation of the next one's first line.
func (s *source) nextDocument() (indent []byte, found bool) {
	s.startObject()
	for {
		next := s.peek(boundaryBytes)
		switch {
		case len(next) == 0:
			return nil, false
		case next[0] == ' ' || next[0] == '\t':
			indent = append(indent, next[0])
			s.skip(1)
		case next[0] == '\n' || next[0] == '#' || isDirective(next):
			indent = s.appendLine(indent[:0])[:0]
		case hasByteOrderMark(next):
			indent = indent[:0]
			s.skip(len(byteOrderMark))
		case len(indent) == 0 && isMarker(next):
			s.skip(len("---"))
		default:
			s.startObject()
			return indent, true
		}
	}
}

// atDocumentEnd looks at the start of a line. A byte-order mark or a directive
// there means that another file was appended, with or without "---".
func (s *source) atDocumentEnd() bool {
	next := s.peek(boundaryBytes)
	return len(next) == 0 || isMarker(next) || isDirective(next) || hasByteOrderMark(next)
}

func isMarker(line []byte) bool {
	return startsWithWord(line, "---") || startsWithWord(line, "...")
}

func isDirective(line []byte) bool {
	return startsWithWord(line, "%YAML") || startsWithWord(line, "%TAG")
}

func hasByteOrderMark(line []byte) bool {
	return bytes.HasPrefix(line, []byte(byteOrderMark))
}

func startsWithWord(line []byte, word string) bool {
	return bytes.HasPrefix(line, []byte(word)) && (len(line) == len(word) || isSpace(line[len(word)]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' }
