package restamp

import (
	"slices"
	"strings"
	"time"
	"unique"

	"podlapse.io/podlapse/reaper/stamp"
)

// kindSet is the kinds in a chain of owners, in one word of memory. The zero kindSet is empty.
type kindSet struct{ names unique.Handle[string] }

// kindSetOf leaves out pods, whose edits the loop's own watches bring.
func kindSetOf(kinds []stamp.Kind) kindSet {
	var names []string
	for _, kind := range kinds {
		if kind != stamp.Pod {
			names = append(names, string(kind))
		}
	}
	if names == nil {
		return kindSet{}
	}
	slices.Sort(names)
	return kindSet{unique.Make(strings.Join(slices.Compact(names), " "))}
}

// watchedSince takes the result of lookup.Cached.Watched. It returns the time in Unix
// nanoseconds from which on all the kinds have been watched, or never.
func (s kindSet) watchedSince(watched map[stamp.Kind]time.Time) (since int64) {
	for name := range strings.FieldsSeq(s.names.Value()) {
		began, ok := watched[stamp.Kind(name)]
		if !ok {
			return never
		}
		since = max(since, began.UnixNano())
	}
	return since
}
