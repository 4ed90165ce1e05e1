package status

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/cmd/internal/output"
)

// view is what a person is shown of a report.
type view struct {
	checks []status.Check
	// namespaces has nil for one that has a finding, and has not opted in.
	namespaces map[string]*status.Namespace
	needs      map[string][]string
	// leftOut counts the namespaces that need nothing, and are not shown.
	leftOut int
}

// inFull has every namespace, and each check for each of them.
func inFull(r *status.Report) *view {
	v := &view{checks: r.Checks, namespaces: map[string]*status.Namespace{}, needs: r.Needs()}
	for name := range v.needs {
		v.namespaces[name] = nil
	}
	for _, n := range r.Namespaces {
		v.namespaces[n.Name] = n
	}
	return v
}

// briefly has a line for each check, and the namespaces that need something.
func briefly(r *status.Report) *view {
	v := inFull(r)
	v.checks = nil
	for _, line := range r.Lines() {
		v.checks = append(v.checks, line.Check)
	}
	for _, n := range r.Namespaces {
		if len(v.needs[n.Name]) == 0 {
			delete(v.namespaces, n.Name)
			v.leftOut++
		}
	}
	return v
}

// print writes the checks, and then the counts of each namespace.
func (v *view) print(w io.Writer) error {
	checks := output.NewTable("CHECK", "STATE", "DETAIL")
	for _, c := range v.checks {
		checks.Row(titleOf(c), string(c.State), c.Message)
	}
	if err := checks.Write(w); err != nil || len(v.namespaces) == 0 {
		return err
	}
	fmt.Fprintln(w)
	header := slices.Concat([]string{"NAMESPACE", "ENABLED"}, countTitles)
	if len(v.needs) > 0 {
		header = append(header, "CHECKS")
	}
	counts := output.NewTable(header...)
	for _, name := range slices.Sorted(maps.Keys(v.namespaces)) {
		n := v.namespaces[name]
		row := slices.Concat([]string{name, modeOf(n)}, countsOf(n))
		if len(v.needs) > 0 {
			row = append(row, strings.Join(v.needs[name], ","))
		}
		counts.Row(row...)
	}
	return counts.Write(w)
}

func modeOf(n *status.Namespace) string {
	if n == nil {
		return "false"
	}
	mode := "true"
	if n.DryRun {
		mode = "dry-run"
	}
	if n.Paused {
		mode += ", paused"
	}
	return mode
}

var countTitles = []string{"PODS", "UNSTAMPED", "OVERDUE", "WAITING ON OWNER", "STUCK TERMINATING", "BLOCKED"}

func countsOf(n *status.Namespace) (cells []string) {
	switch {
	case n == nil:
		return slices.Repeat([]string{"-"}, len(countTitles))
	case n.Error != "":
		return slices.Repeat([]string{"?"}, len(countTitles))
	}
	for _, count := range []int{n.Pods, n.Unstamped, n.Overdue, n.WaitingOnOwner, n.StuckTerminating, n.Blocked} {
		cells = append(cells, strconv.Itoa(count))
	}
	return cells
}

func titleOf(c status.Check) string {
	if c.Namespace == "" {
		return c.Name
	}
	return c.Name + " in " + c.Namespace
}

// summarize writes each fix, and then one line on the whole.
func (v *view) summarize(w io.Writer) {
	states := map[status.State]int{}
	for _, c := range v.checks {
		states[c.State]++
		if c.Fix != "" {
			output.Linef(w, "%s: %s", titleOf(c), c.Fix)
		}
	}
	summary := "no check failed"
	if failed := states[status.Failed]; failed > 0 {
		summary = output.Count(failed, "check") + " failed"
	}
	if unknown := states[status.Unknown]; unknown > 0 {
		summary += fmt.Sprintf(", and %d could not be made", unknown)
	}
	if v.leftOut > 0 {
		summary += fmt.Sprintf("; -o wide adds %s with no finding", output.Count(v.leftOut, "namespace"))
	}
	output.Linef(w, "%s", summary)
}
