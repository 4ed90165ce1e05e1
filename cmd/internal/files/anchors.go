package files

import (
	"bytes"
	"strings"
)

// anchor is all that outlives the list item that defined it.
type anchor struct {
	json  []byte
	depth int
	text  string
}

// anchors holds a document's anchors by name, in front of those of an outer set.
type anchors struct {
	named, outer map[string]anchor
	bytes        int
}

func (a *anchors) lookup(name string) anchor {
	if value, ok := a.named[name]; ok {
		return value
	}
	return a.outer[name]
}

func (a *anchors) set(name string, value anchor) {
	if a.named == nil {
		a.named = map[string]anchor{}
	}
	a.bytes += value.size(name) - a.lookup(name).size(name)
	a.named[name] = value
}

func (a anchor) size(name string) int {
	const overhead = 64
	if a.json == nil {
		return 0
	}
	return len(name) + len(a.json) + len(a.text) + overhead
}

// open hides an earlier anchor of that name, so that a cycle finds no value.
func (a *anchors) open(name string) { a.set(name, anchor{}) }

func (a *anchors) define(name string, json []byte, text string) error {
	a.set(name, anchor{withoutBreaks(json), depthOf(json), text})
	if a.bytes > MaxAliasBytes {
		return errAliasSize
	}
	return nil
}

const preludeLines = 2

// prelude declares the anchors of earlier parts that text may use, for the
// parser refuses an alias that it has not seen. The values do not matter.
func (a *anchors) prelude(text []byte) string {
	var out strings.Builder
	declared := map[string]bool{}
	for after := range bytes.SplitSeq(text, []byte("*")) {
		name := string(after[:inAnchorName.span(after)])
		if !declared[name] && a.lookup(name).json != nil {
			declared[name] = true
			out.WriteString("&" + name + " 0,")
		}
	}
	return "[" + out.String() + "]\n---\n"
}

// aliasBudget stops a file of many small items that each expand within
// MaxAliasBytes.
type aliasBudget struct{ balance int64 }

func (b *aliasBudget) earn(textBytes int) { b.balance += int64(textBytes) * MaxAliasRatio }

func (b *aliasBudget) spend(expandedBytes int) bool {
	b.balance -= int64(expandedBytes)
	return b.balance >= -MaxAliasBytes
}

func withoutBreaks(json []byte) []byte { return bytes.ReplaceAll(json, []byte("\n"), nil) }

func depthOf(json []byte) (deepest int) {
	depth := 0
	for i := 0; i < len(json); i++ {
		switch json[i] {
		case '"':
			i = closingQuote(json, i)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	return deepest
}
