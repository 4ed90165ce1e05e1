// Package changes compares what a failed pod or run was given with what an earlier one was. It has no client, no I/O and no clock.
package changes

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"podlapse.io/podlapse/reaper/archive"
)

// Change has neither From nor To where the values are not known, or not to be shown.
type Change struct {
	What string `json:"what"`
	From string `json:"from"`
	To   string `json:"to"`
}

// none stands for a value that one side lacks.
const none = "(none)"

// The bounds of a value in a Change. A long one starts a little before the first difference.
const (
	maxValue = 300
	leadIn   = 30
)

type list []Change

// add passes over equal values. An empty one is none.
func (l *list) add(what, from, to string) {
	if from == to {
		return
	}
	start := startOfDifference(from, to)
	*l = append(*l, Change{What: what, From: shown(from, start), To: shown(to, start)})
}

// addEach compares two maps, in the order of their keys.
func (l *list) addEach(what func(key string) string, from, to map[string]string) {
	for _, key := range keysOf(from, to) {
		l.add(what(key), from[key], to[key])
	}
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// startOfDifference is zero for values that are short enough to show whole.
func startOfDifference(from, to string) int {
	const short = 100
	if max(len(from), len(to)) <= short {
		return 0
	}
	same := 0
	for same < min(len(from), len(to)) && from[same] == to[same] {
		same++
	}
	start := max(same-leadIn, 0)
	for start > 0 && !utf8.RuneStart(from[start]) {
		start--
	}
	return start
}

func shown(value string, start int) string {
	if value == "" {
		return none
	}
	text := archive.Shorten(strings.ToValidUTF8(value[start:], "?"), maxValue)
	if start > 0 {
		return "... " + text
	}
	return text
}
