package failing

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// SignatureLength is that of a Digest.
const SignatureLength = 10

// Digest makes a signature of some texts.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:SignatureLength/2])
}

// signature is of the line, and of what it leaves to another to say: which test has failed, or how.
func (s *suspect) signature() string {
	// A line with more words than this has said enough before its colon.
	const fewWords = 4
	words := s.line.words()
	below := s.line.textBelow()
	isBare := isAnnouncement(words) && len(bytes.Fields(words)) <= fewWords
	if isBare || (s.rule.namesTest && below.indent() > s.line.indent()) {
		return signatureOf(s.heading, words, below.words())
	}
	return signatureOf(s.heading, words)
}

func signatureOf(lines ...[]byte) string {
	var shapes []string
	for _, words := range lines {
		if len(words) > 0 {
			shapes = append(shapes, string(appendShapeOf(nil, words)))
		}
	}
	return Digest(shapes...)
}

// appendShapeOf takes only the messages of a line in JSON or logfmt.
func appendShapeOf(to, words []byte) []byte {
	e, ok := entryOf(words)
	if !ok || (e.message == nil && e.fault == nil) {
		return AppendShape(to, words)
	}
	for _, text := range [][]byte{e.message, e.detail, e.fault} {
		to = AppendShape(to, withoutTrace(text))
		to = append(to, '\n')
	}
	return to
}

// withoutTrace takes a field, whose newlines are escaped. Python's error comes after its frames, and the others' before.
func withoutTrace(field []byte) []byte {
	newline := []byte(`\n`)
	if startsWith(field, "Traceback") {
		field = bytes.TrimSuffix(field, newline)
		return field[bytes.LastIndex(field, newline)+1:]
	}
	first, _, _ := bytes.Cut(field, newline)
	return first
}
