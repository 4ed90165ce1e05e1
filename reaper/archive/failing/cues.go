package failing

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	gramBytes = 4
	foldByte  = 0x20
	foldGram  = 0x20202020
	hashBits  = 15
	// strongWeight is the least of a rule whose cues are looked for all through a large log.
	strongWeight = 55
)

// ruleSet has a bit for each place in the table of rules.
type ruleSet uint64

// cue is a word, of which a line must have one before a rule is tried on it.
type cue struct {
	text  string
	rules ruleSet
}

// gram is four bytes of text, with their case ignored.
type gram uint32

func gramOf(text []byte) gram { return gram(binary.LittleEndian.Uint32(text) | foldGram) }

func (g gram) hash() uint32 { return uint32(g) * 0x9e3779b1 >> (32 - hashBits) }

// gramOfCue says that a gram lies at an offset in a cue.
type gramOfCue struct {
	*cue
	gram   gram
	offset int
}

// cueIndex finds all cues in one pass. It looks up the gram at every second byte, so it knows two neighbouring grams of each cue.
type cueIndex struct {
	// isUsed is 1 for the hash of a cue's gram. It is small enough for a processor's nearest cache.
	isUsed [1 << hashBits]uint8
	// bucketOf has a place in buckets for such a hash.
	bucketOf [1 << hashBits]uint16
	buckets  [][]gramOfCue
}

var (
	allCues    = sync.OnceValue(func() *cueIndex { return indexOfRules(0) })
	strongCues = sync.OnceValue(func() *cueIndex { return indexOfRules(strongWeight) })
)

func indexOfRules(leastWeight int) *cueIndex {
	x := new(cueIndex)
	byText := map[string]*cue{}
	for i, r := range rules {
		if r.weight < leastWeight {
			continue
		}
		for _, text := range r.cueList() {
			if byText[text] == nil {
				byText[text] = &cue{text: text}
				x.add(byText[text])
			}
			byText[text].rules |= 1 << i
		}
	}
	return x
}

func (r *rule) cueList() []string {
	return strings.FieldsFunc(r.cues, func(c rune) bool { return c == '|' })
}

// add takes the grams from a cue's middle, since the starts and ends of words are more alike.
// For a cue that is a single gram, the second ends with whatever may follow.
func (x *cueIndex) add(c *cue) {
	offset := max(len(c.text)-gramBytes-1, 0) / 2
	x.addGram(c, offset, c.text)
	if len(c.text) > gramBytes {
		x.addGram(c, offset+1, c.text)
		return
	}
	for next := range byte(utf8.RuneSelf) {
		if c.mayPrecede(next) {
			x.addGram(c, 1, c.text+string(next))
		}
	}
}

func (x *cueIndex) addGram(c *cue, offset int, text string) {
	g := gramOfCue{cue: c, gram: gramOf([]byte(text[offset:])), offset: offset}
	hash := g.gram.hash()
	if x.isUsed[hash] == 0 {
		x.isUsed[hash] = 1
		x.bucketOf[hash] = uint16(len(x.buckets))
		x.buckets = append(x.buckets, nil)
	}
	bucket := &x.buckets[x.bucketOf[hash]]
	if !slices.Contains(*bucket, g) {
		*bucket = append(*bucket, g)
	}
}

func (x *cueIndex) uses(text []byte) uint8 { return x.isUsed[gramOf(text).hash()] }

// nextGram returns the first place, an even distance from an offset, whose gram may be a cue's. It returns -1 if there is none.
func (x *cueIndex) nextGram(text []byte, at int) int {
	// Most of a log's time is spent in this loop, which tries eight grams at once.
	const step, blockBytes = 16, 18
	for ; at+blockBytes <= len(text); at += step {
		block := (*[blockBytes]byte)(text[at : at+blockBytes])
		if x.uses(block[0:])|x.uses(block[2:])|x.uses(block[4:])|x.uses(block[6:]) != 0 {
			break
		}
		if x.uses(block[8:])|x.uses(block[10:])|x.uses(block[12:])|x.uses(block[14:]) != 0 {
			at += step / 2
			break
		}
	}
	for ; at+gramBytes <= len(text); at += 2 {
		if x.uses(text[at:]) != 0 {
			return at
		}
	}
	return -1
}

// next returns the start of a cue from an offset on, or -1. The text ends with a newline.
func (x *cueIndex) next(text []byte, from int) int {
	for at := x.nextGram(text, from); at >= 0; at = x.nextGram(text, at+2) {
		found := gramOf(text[at:])
		for _, g := range x.buckets[x.bucketOf[found.hash()]] {
			if g.gram == found && at-g.offset >= from && g.isAt(text, at-g.offset) {
				return at - g.offset
			}
		}
	}
	return -1
}

// rulesFor returns the rules that have a cue in a line, which ends with a newline.
func (x *cueIndex) rulesFor(text []byte) (cued ruleSet) {
	for at := x.nextGram(text, 0); at >= 0; at = x.nextGram(text, at+2) {
		found := gramOf(text[at:])
		for _, g := range x.buckets[x.bucketOf[found.hash()]] {
			if g.gram == found && at >= g.offset && g.isAt(text, at-g.offset) {
				cued |= g.rules
			}
		}
	}
	return cued
}

// isAt takes a text that ends with a newline.
func (c *cue) isAt(text []byte, start int) bool {
	return hasPrefixFold(text[start:], c.text) && (len(c.text) > gramBytes || c.mayPrecede(text[start+gramBytes]))
}

// mayPrecede is for a cue that is a single gram. That is too short to be the start of a longer word.
func (c *cue) mayPrecede(next byte) bool {
	return next < utf8.RuneSelf && (!isLetter(next) || !isLetter(c.text[gramBytes-1]))
}
