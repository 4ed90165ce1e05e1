package explain

import (
	"cmp"
	"fmt"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
)

// shownPods bounds a run's table, unless it is wide.
const shownPods = 20

func (p printer) printStory(s *explain.Story) error {
	if len(s.Timeline) > 0 {
		fmt.Fprintln(p.w, "\nTimeline:")
	}
	for _, h := range s.Timeline {
		output.Linef(p.w, "  %s  %s", h.At.Format(time.RFC3339), h.What)
	}
	pods := s.Pods
	title := "Pods"
	if len(pods) > shownPods && !p.isWide {
		pods = s.LatestUnsuccessful(shownPods)
		title = fmt.Sprintf("The latest pods that have not succeeded (-o wide shows all %d)", len(s.Pods))
	}
	return p.printOutlines(title, pods)
}

func (p printer) printOutlines(title string, outlines []explain.Outline) error {
	if len(outlines) == 0 {
		return nil
	}
	fmt.Fprintf(p.w, "\n%s:\n", title)
	table := output.NewTable("NAME", "OUTCOME", "FINISHED", "CAUSE")
	for _, o := range outlines {
		finished := ""
		if !o.FinishedAt.IsZero() {
			finished = output.Relative(o.FinishedAt, p.now)
		}
		table.Row(o.Name, cmp.Or(o.Outcome, "none yet"), finished, o.Cause)
	}
	return table.Write(p.w)
}
