package logtext

import (
	"encoding/binary"
	"math/bits"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// introducer starts a control sequence.
const introducer = "\x1b["

// isParameter has the state table's answer for the bytes that a colour may have.
var isParameter = func() (is [256]bool) {
	for b := range is {
		_, action := parser.Table.Transition(parser.CsiParamState, byte(b))
		is[b] = action == parser.ParamAction
	}
	return is
}()

// colorLength is zero unless a text starts with a whole colour.
func colorLength(text []byte) int {
	if len(text) <= len(introducer) || string(text[:len(introducer)]) != introducer {
		return 0
	}
	for i, b := range text[len(introducer):] {
		if isParameter[b] {
			continue
		}
		if b == 'm' {
			return len(introducer) + i + 1
		}
		break
	}
	return 0
}

// dropColors removes colours in place, with no regard to lines. That leaves a terminal nothing to do in most coloured logs.
// It stops at the first other code, after which a colour may have more effects, such as to end that code.
func dropColors(text []byte) []byte {
	kept := indexFrom(text, 0, ansi.ESC)
	at := kept
	for at < len(text) {
		next := at + colorLength(text[at:])
		if next == at || (next < len(text) && text[next] == ansi.SI) {
			break
		}
		kept, at = moveToEscape(text, kept, next)
	}
	return append(text[:kept], text[at:]...)
}

// moveToEscape moves the text from an offset up to the next escape, to an earlier offset. It returns where both ended.
// The runs are short, so it moves them a word at a time while it looks.
func moveToEscape(text []byte, to, from int) (toEnd, fromEnd int) {
	// A word that is written whole must not reach what is still to be read.
	for to+wordBytes <= from && from+wordBytes <= len(text) {
		word := binary.LittleEndian.Uint64(text[from:])
		binary.LittleEndian.PutUint64(text[to:], word)
		if escapes := bytesBelow(word^(ansi.ESC*eachByte), 1); escapes != 0 {
			n := bits.TrailingZeros64(escapes) / 8
			return to + n, from + n
		}
		to += wordBytes
		from += wordBytes
	}
	end := indexFrom(text, from, ansi.ESC)
	return to + copy(text[to:], text[from:end]), end
}
