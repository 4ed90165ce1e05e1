package explain

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
)

// shownPods bounds a run's table, unless it is wide.
const shownPods = 20

func printStory(w io.Writer, s *explain.Story, all bool, now time.Time) error {
	if err := printTimeline(w, s.Timeline); err != nil {
		return err
	}
	pods := s.Pods
	title := "Pods"
	if len(pods) > shownPods && !all {
		pods = s.LatestUnsuccessful(shownPods)
		title = fmt.Sprintf("The latest pods that have not succeeded (-o wide shows all %d)", len(s.Pods))
	}
	if err := printOutlines(w, title, pods, now); err != nil {
		return err
	}
	if s.LastLines != nil {
		fmt.Fprintln(w)
		output.Linef(w, "The last lines of pod/%s/%s:", s.LastLines.Pod, s.LastLines.Container)
		for _, line := range s.LastLines.Lines {
			fmt.Fprintln(w, "  "+output.SafeText(line))
		}
	}
	return nil
}

func printTimeline(w io.Writer, timeline []explain.Happening) error {
	if len(timeline) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(w, "\nTimeline:")
	for _, h := range timeline {
		output.Linef(w, "  %s  %s", h.At.Format(time.RFC3339), h.What)
	}
	return err
}

func printOutlines(w io.Writer, title string, outlines []explain.Outline, now time.Time) error {
	if len(outlines) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	table := output.NewTable("NAME", "OUTCOME", "FINISHED", "CAUSE")
	for _, o := range outlines {
		finished := ""
		if !o.FinishedAt.IsZero() {
			finished = output.Relative(o.FinishedAt, now)
		}
		table.Row(o.Name, cmp.Or(o.Outcome, "none yet"), finished, o.Cause)
	}
	return table.Write(w)
}
