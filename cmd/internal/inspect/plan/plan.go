// Package plan says when each pod or run of a plan goes, in what order, and what the plan lacks.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// When returns "now", "in 23h", or nothing if no time is known.
func When(e *evaluate.Result) string {
	switch {
	case e.Verdict.Action == verdict.Delete:
		return "now"
	case e.Remover != nil && e.Remover.At.After(e.Now):
		return output.Relative(e.Remover.At, e.Now)
	case e.Remover != nil && !e.Remover.At.IsZero():
		return "now"
	case e.Verdict.DeleteAt.IsZero():
		return ""
	}
	return output.Relative(e.Verdict.DeleteAt, e.Now)
}

// place sorts a table: what goes now, then what has a time, then what waits for something else, and last what stays.
func place(e *evaluate.Result) (group int, at time.Time) {
	switch {
	case e.Verdict.Action == verdict.Delete:
		return 0, time.Time{}
	case e.Remover != nil && !e.Remover.At.IsZero():
		return 1, e.Remover.At
	case !e.Verdict.DeleteAt.IsZero():
		return 1, e.Verdict.DeleteAt
	case e.Verdict.Action == verdict.Wait:
		return 2, time.Time{}
	}
	return 3, time.Time{}
}

// GoesSooner is the order of a table.
func GoesSooner(a, b *evaluate.Result) int {
	groupA, atA := place(a)
	groupB, atB := place(b)
	return cmp.Or(groupA-groupB, atA.Compare(atB))
}

// Gaps says what the plan lacks.
func Gaps(entries []*evaluate.Result, resolve *evaluate.Resolve) (warnings []string) {
	if resolve != nil && len(resolve.Unread) > 0 {
		const lacks = "this plan leaves out the settings of namespaces that you may not read: "
		warnings = append(warnings, lacks+strings.Join(resolve.Unread, ", "))
	}
	timeless := 0
	for _, e := range entries {
		if e.LacksManagedFields() {
			timeless++
		}
	}
	if timeless > 0 {
		const advice = "no deadline for %s without managedFields; dump with kubectl get --show-managed-fields"
		warnings = append(warnings, fmt.Sprintf(advice, output.Count(timeless, "pod")))
	}
	return warnings
}

// MissingKinds names the kinds of run that the plan lacks.
func MissingKinds(unread map[stamp.Kind]error) (warnings []string) {
	for _, kind := range slices.Sorted(maps.Keys(unread)) {
		warnings = append(warnings, fmt.Sprintf("this plan leaves out the kind %s: %v", kind, unread[kind]))
	}
	return warnings
}
