// Package plan prints what will happen to each pod or run.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/evaluate"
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

// Print takes the entries by namespace and name, which is their order for a program. A table has what goes first at the top.
// It names namespaces if asked to, or if there are several.
func Print(w io.Writer, entries []*evaluate.Result, format output.Format, namespaces bool) error {
	namespaces = namespaces || len(entries) > 0 && entries[0].Object.Namespace() != entries[len(entries)-1].Object.Namespace()
	if !format.Structured() {
		slices.SortStableFunc(entries, GoesSooner)
	}
	if err := output.Sort(format, entries, (*evaluate.Result).Item); err != nil {
		return err
	}
	if format.Structured() {
		return output.WriteItems(w, format, func(yield func(evaluate.Item) bool) {
			for _, e := range entries {
				if !yield(e.Item()) {
					return
				}
			}
		})
	}
	columns := func(namespace, kind string, narrow, wide []string, why string) []string {
		if len(entries) > 0 && entries[0].Object.IsRun() {
			narrow = slices.Insert(narrow, 0, kind)
		}
		if namespaces {
			narrow = slices.Insert(narrow, 0, namespace)
		}
		if !format.Wide() {
			wide = nil
		}
		return append(slices.Concat(narrow, wide), why)
	}
	table := format.Table(
		columns("NAMESPACE", "KIND", []string{"NAME", "OUTCOME", "ACTION", "WHEN"}, []string{"OWNER", "FINISHED", "REASON"}, "WHY")...)
	for _, e := range entries {
		item := e.Item()
		table.Row(columns(item.Namespace, item.Kind,
			[]string{item.Name, item.Outcome, string(item.Action), When(e)},
			[]string{e.Object.Owner().String(), finished(e, item), string(item.Reason)}, item.Message)...)
	}
	return table.Write(w)
}

func finished(e *evaluate.Result, item evaluate.Item) string {
	switch {
	case !e.Object.Finished():
		return ""
	case item.FinishedAt.IsZero():
		return "unknown"
	}
	return output.Relative(item.FinishedAt, e.Now)
}

// Summarize writes the drain filters' findings, equal ones on one line with all
// their pods, and then the count of each action.
func Summarize(w io.Writer, entries []*evaluate.Result, noun string) {
	counts, rehearsed := map[verdict.Action]int{}, 0
	findings := output.Grouped{}
	for _, e := range entries {
		counts[e.Verdict.Action]++
		if would := e.Verdict.DryRunVerdict; would != nil && would.Action == verdict.Delete {
			rehearsed++
		}
		for _, f := range verdict.Findings(e.Object, e.Facts(), e.Now) {
			findings.Add(f.Severity.String()+": "+f.Text, e.Object.Namespace(), e.Object.Name())
		}
	}
	findings.Write(w)
	summary := fmt.Sprintf("%s: %d to delete now, %d waiting, %d kept",
		output.Count(len(entries), noun), counts[verdict.Delete], counts[verdict.Wait], counts[verdict.Keep])
	if rehearsed > 0 {
		summary += fmt.Sprintf(" (%d due, but for the dry run)", rehearsed)
	}
	output.Linef(w, "%s", summary)
}

// Gaps says what the plan lacks.
func Gaps(entries []*evaluate.Result, resolve *evaluate.Resolve) (warnings []string) {
	if resolve != nil && len(resolve.Unread) > 0 {
		warnings = append(warnings, "this plan leaves out the settings of namespaces that you may not read: "+strings.Join(resolve.Unread, ", "))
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
