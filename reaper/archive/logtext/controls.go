package logtext

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/charmbracelet/x/ansi"
)

// controls finds the bytes that make a text differ from what is seen. It passes over the text once for each kind, with
// vector instructions, which is many times faster than one pass that looks for all three.
type controls struct {
	text []byte
	// These are where the next of each kind is. That is the text's length if there is none.
	escape, carriageReturn, backspace int
}

func controlsOf(text []byte) controls {
	return controls{text: text, escape: -1, carriageReturn: -1, backspace: -1}
}

// next returns the first control from an offset on, or the text's length. The offsets must not decrease.
func (c *controls) next(from int) int {
	if c.escape < from {
		c.escape = indexFrom(c.text, from, ansi.ESC)
	}
	if c.carriageReturn < from {
		c.carriageReturn = indexFrom(c.text, from, ansi.CR)
	}
	if c.backspace < from {
		c.backspace = indexFrom(c.text, from, ansi.BS)
	}
	return min(c.escape, c.carriageReturn, c.backspace)
}

// indexFrom returns the text's length if it does not have the byte.
func indexFrom(text []byte, from int, b byte) int {
	i := bytes.IndexByte(text[from:], b)
	if i < 0 {
		return len(text)
	}
	return from + i
}

// A word holds eight bytes of text. A byte times eachByte is a word that has it in each place.
const (
	wordBytes = 8
	eachByte  = 0x0101010101010101
	topBits   = 0x80 * eachByte
)

// bytesBelow sets the top bit of the first byte of a word that is below a limit, and of no byte before that one.
func bytesBelow(word, limit uint64) uint64 { return (word - limit*eachByte) &^ word & topBits }

// nextUnprintable returns the first byte below the space from an offset on, or the text's length. It tries eight at once.
// Between the codes of one line, that is faster than a call for vector instructions.
func nextUnprintable(text []byte, from int) int {
	for ; from+wordBytes <= len(text); from += wordBytes {
		word := binary.LittleEndian.Uint64(text[from:])
		below := bytesBelow(word, ' ')
		if below != 0 {
			return from + bits.TrailingZeros64(below)/8
		}
	}
	for from < len(text) && text[from] >= ' ' {
		from++
	}
	return from
}
