package logtext

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// gap stands for what is left out of a line.
const gap = " […] "

// fragment is a part of a line's text.
type fragment struct {
	offset int
	text   []byte
}

func (f fragment) end() int { return f.offset + len(f.text) }

// part takes offsets in the fragment's own text, which may lie outside of it. It splits no character.
func (f fragment) part(from, to int) fragment {
	from = runeStart(f.text, from)
	return fragment{offset: f.offset + from, text: f.text[from:runeStart(f.text, to)]}
}

// around returns n bytes at each end of a match, of which a quarter lie outside it.
func (f fragment) around(match []int, n int) []fragment {
	outside := n / 4
	inside := min(n-outside, match[1]-match[0])
	return []fragment{f.part(match[0]-outside, match[0]+inside), f.part(match[1]-inside, match[1]+outside)}
}

// runeStart returns the start of the character at an offset, or the nearer end of the text.
func runeStart(text []byte, offset int) int {
	if offset >= len(text) {
		return len(text)
	}
	for at := offset; at >= 0 && at > offset-utf8.UTFMax; at-- {
		if utf8.RuneStart(text[at]) {
			return at
		}
	}
	return max(offset, 0)
}

// shareOf is how long each of some fragments may be, so that they fit a limit with their gaps and their whole characters.
func shareOf(limit, fragments int) int { return limit/fragments - len(gap) - utf8.UTFMax }

// join returns a new text, with a gap wherever the fragments leave one. They may overlap.
func join(fragments ...fragment) []byte { return appendJoined([]byte{}, fragments...) }

func appendJoined(text []byte, fragments ...fragment) []byte {
	slices.SortFunc(fragments, func(a, b fragment) int { return a.offset - b.offset })
	end := 0
	for _, f := range fragments {
		if f.offset > end {
			text = append(text, gap...)
			end = f.offset
		}
		if f.end() > end {
			text = append(text, f.text[end-f.offset:]...)
			end = f.end()
		}
	}
	return text
}

// Shorten returns a copy of at most limit bytes, which has the text's start and end. It also has the match, if that is not
// nil, or both ends of a long one. A match is two offsets, as from a regexp.
func Shorten(text []byte, limit int, match []int) []byte {
	if len(text) <= limit {
		return bytes.Clone(text)
	}
	whole := fragment{text: text}
	n := shareOf(limit, 2)
	var kept []fragment
	if match != nil {
		n = shareOf(limit, 4)
		kept = whole.around(match, n)
	}
	return join(append(kept, whole.part(0, n), whole.part(len(text)-n, len(text)))...)
}
