package failing

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
)

const (
	// A gram is four bytes of text, with their case ignored.
	gramBytes = 4
	foldByte  = 0x20
	foldGram  = 0x20202020
	hashBits  = 15
)

// ruleSet has a bit for each place in the table of rules.
type ruleSet uint64

// cue is a word, of which a line must have one before a rule is tried on it.
type cue struct {
	text  string
	rules ruleSet
}

// gramOfCue says that a gram lies at an offset in a cue.
type gramOfCue struct {
	*cue
	offset int
}

// cueIndex finds all cues in one pass. It looks up the gram at every second byte, so it knows two neighbouring grams of each cue.
type cueIndex struct {
	// bucketOf has a place in buckets for a gram's hash, or zero.
	bucketOf [1 << hashBits]uint16
	buckets  [][]gramOfCue
}

var cues = sync.OnceValue(func() *cueIndex {
	x := &cueIndex{buckets: make([][]gramOfCue, 1)}
	byText := map[string]*cue{}
	for i, r := range rules {
		for _, text := range r.cueList() {
			if byText[text] == nil {
				byText[text] = &cue{text: text}
				x.add(byText[text])
			}
			byText[text].rules |= 1 << i
		}
	}
	return x
})

func (r *rule) cueList() []string {
	return slices.DeleteFunc(strings.Split(r.cues, "|"), func(text string) bool { return text == "" })
}

// add takes the grams from a cue's middle, since the starts and ends of words are more alike.
func (x *cueIndex) add(c *cue) {
	offset := max(len(c.text)-gramBytes-1, 0) / 2
	x.addGram([]byte(c.text[offset:]), gramOfCue{c, offset})
	if len(c.text) > gramBytes {
		x.addGram([]byte(c.text[offset+1:]), gramOfCue{c, offset + 1})
		return
	}
	for next := range 256 {
		x.addGram(append([]byte(c.text[1:]), byte(next)), gramOfCue{c, 1})
	}
}

func (x *cueIndex) addGram(gram []byte, of gramOfCue) {
	bucket := &x.bucketOf[hashOf(binary.LittleEndian.Uint32(gram))]
	if *bucket == 0 {
		*bucket = uint16(len(x.buckets))
		x.buckets = append(x.buckets, nil)
	}
	if !slices.Contains(x.buckets[*bucket], of) {
		x.buckets[*bucket] = append(x.buckets[*bucket], of)
	}
}

func hashOf(gram uint32) uint32 { return (gram | foldGram) * 0x9e3779b1 >> (32 - hashBits) }

// nextGram returns the first place, an even distance from an offset, whose gram may be a cue's. It returns -1 if there is none.
func (x *cueIndex) nextGram(text []byte, at int) int {
	// Nearly all of a log's time is spent in this loop, which tries four grams at once.
	for rest := text[min(at, len(text)):]; len(rest) >= 10; rest = rest[8:] {
		first := x.bucketOf[hashOf(binary.LittleEndian.Uint32(rest))] | x.bucketOf[hashOf(binary.LittleEndian.Uint32(rest[2:]))]
		second := x.bucketOf[hashOf(binary.LittleEndian.Uint32(rest[4:]))] | x.bucketOf[hashOf(binary.LittleEndian.Uint32(rest[6:]))]
		if first|second != 0 {
			break
		}
		at += 8
	}
	for ; at+gramBytes <= len(text); at += 2 {
		if x.bucketAt(text, at) != 0 {
			return at
		}
	}
	return -1
}

func (x *cueIndex) bucketAt(text []byte, at int) uint16 {
	return x.bucketOf[hashOf(binary.LittleEndian.Uint32(text[at:]))]
}

// next returns a cue that starts at an offset or later, and its start. It passes over none that ends before that one starts.
// The text ends with a newline.
func (x *cueIndex) next(text []byte, from int) (int, *cue) {
	for at := x.nextGram(text, from); at >= 0; at = x.nextGram(text, at+2) {
		for _, g := range x.buckets[x.bucketAt(text, at)] {
			if at-g.offset >= from && g.isAt(text, at-g.offset) {
				return at - g.offset, g.cue
			}
		}
	}
	return -1, nil
}

// rulesFor returns the rules that have a cue in a line, which ends with a newline.
func (x *cueIndex) rulesFor(text []byte) (cued ruleSet) {
	for at := x.nextGram(text, 0); at >= 0; at = x.nextGram(text, at+2) {
		for _, g := range x.buckets[x.bucketAt(text, at)] {
			if g.isAt(text, at-g.offset) {
				cued |= g.rules
			}
		}
	}
	return cued
}

func (c *cue) isAt(text []byte, start int) bool { return start >= 0 && hasPrefixFold(text[start:], c.text) }

// hasPrefixFold takes a prefix in lower case.
func hasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i, b := range text[:len(prefix)] {
		if b != prefix[i] && (!isUpper(b) || b|foldByte != prefix[i]) {
			return false
		}
	}
	return true
}
