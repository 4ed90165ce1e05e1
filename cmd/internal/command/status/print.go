package status

import (
	"fmt"
	"io"
	"strconv"

	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/cmd/internal/output"
)

// printReport writes the checks, and then the counts of each namespace.
func printReport(w io.Writer, r *status.Report, format output.Format) error {
	if format.Structured() {
		return output.Write(w, format, r)
	}
	checks := output.NewTable("CHECK", "STATE", "DETAIL")
	for _, c := range r.Checks {
		checks.Row(titleOf(c), string(c.State), c.Message)
	}
	if err := checks.Write(w); err != nil || len(r.Namespaces) == 0 {
		return err
	}
	fmt.Fprintln(w)
	counts := output.NewTable("NAMESPACE", "ENABLED", "PODS", "UNSTAMPED", "OVERDUE", "WAITING ON OWNER", "STUCK TERMINATING", "BLOCKED")
	for _, n := range r.Namespaces {
		counts.Row(rowOf(n)...)
	}
	return counts.Write(w)
}

func rowOf(n *status.Namespace) []string {
	row := []string{n.Name, "true"}
	if n.DryRun {
		row[1] = "dry-run"
	}
	if n.Paused {
		row[1] += ", paused"
	}
	for _, count := range []int{n.Pods, n.Unstamped, n.Overdue, n.WaitingOnOwner, n.StuckTerminating, n.Blocked} {
		cell := strconv.Itoa(count)
		if n.Error != "" {
			cell = "?"
		}
		row = append(row, cell)
	}
	return row
}

func titleOf(c status.Check) string {
	if c.Namespace == "" {
		return c.Name
	}
	return c.Name + " in " + c.Namespace
}

// summarize writes each fix, and then one line on the whole.
func summarize(w io.Writer, r *status.Report) {
	for _, c := range r.Checks {
		if c.Fix != "" {
			output.Linef(w, "%s: %s", titleOf(c), c.Fix)
		}
	}
	summary := "no check failed"
	if !r.Healthy {
		summary = output.Count(r.Count(status.Failed), "check") + " failed"
	}
	if unknown := r.Count(status.Unknown); unknown > 0 {
		summary += fmt.Sprintf(", and %d could not be made", unknown)
	}
	output.Linef(w, "%s", summary)
}
