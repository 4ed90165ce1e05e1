package plan

import (
	"fmt"
	"io"
	"slices"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/plan"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/verdict"
)

// printEntries takes the entries by namespace and name, which is their order for a program.
// A table has what goes first at the top. It names namespaces if asked to, or if there are several.
func printEntries(w io.Writer, entries []*evaluate.Result, format output.Format, namespaces bool) error {
	spansNamespaces := len(entries) > 0 && entries[0].Object.Namespace() != entries[len(entries)-1].Object.Namespace()
	namespaces = namespaces || spansNamespaces
	if !format.Structured() {
		slices.SortStableFunc(entries, plan.GoesSooner)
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
			[]string{item.Name, item.Outcome, string(item.Action), plan.When(e)},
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

// summarize writes the drain filters' findings, equal ones on one line with all
// their pods, and then the count of each action.
func summarize(w io.Writer, entries []*evaluate.Result, noun string) {
	counts := map[verdict.Action]int{}
	rehearsed := 0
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
