package logtext

import "bytes"

// sampleBytes of a text say which of its bytes are rare.
const sampleBytes = 1 << 10

// literalFinder finds a literal by the rarest of its bytes. bytes.Index goes by the first, and is several times slower if that is common.
type literalFinder struct {
	literal []byte
	// rarest is an offset in literal.
	rarest int
}

func finderFor(literal, text []byte) literalFinder {
	var counts [256]uint16
	for _, b := range text[:min(len(text), sampleBytes)] {
		counts[b]++
	}
	f := literalFinder{literal: literal}
	for i, b := range literal {
		if counts[b] < counts[literal[f.rarest]] {
			f.rarest = i
		}
	}
	return f
}

// index is bytes.Index, for a literal that is not empty.
func (f literalFinder) index(text []byte) int {
	// A miss costs about as much as bytes.Index takes for this many bytes.
	const missBytes, freeMisses = 16, 8
	last := len(text) - len(f.literal)
	for at, misses := 0, 0; at <= last; misses++ {
		if misses > freeMisses+at/missBytes {
			return f.indexPlainly(text, at)
		}
		at = indexFrom(text, at+f.rarest, f.literal[f.rarest]) - f.rarest
		if at <= last && text[at] == f.literal[0] && bytes.HasPrefix(text[at:], f.literal) {
			return at
		}
		at++
	}
	return -1
}

func (f literalFinder) indexPlainly(text []byte, from int) int {
	i := bytes.Index(text[from:], f.literal)
	if i < 0 {
		return i
	}
	return from + i
}
