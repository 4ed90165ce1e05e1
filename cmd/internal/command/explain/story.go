package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
)

// shownPods bounds a run's table, unless it is wide.
const shownPods = 20

// printAnswer writes the headline and the last lines, and says what they may lack.
func (p printer) printAnswer(headline string, s *explain.Story) {
	output.Linef(p.w, "%s", headline)
	if s.LastLines != nil {
		p.printLastLines(s.LastLines)
	}
	notes := slices.Concat(s.Remarks, s.Unread)
	if len(notes) > 0 {
		fmt.Fprintln(p.w)
	}
	for _, note := range notes {
		p.line("Note", note)
	}
}

func (p printer) printLastLines(last *explain.LastLines) {
	fmt.Fprintln(p.w)
	output.Linef(p.w, "The last lines of pod/%s/%s:", last.Pod, last.Container)
	width := len(strconv.Itoa(last.From + len(last.Lines) - 1))
	for i, line := range last.Lines {
		fmt.Fprintf(p.w, "  %*d  %s\n", width, last.From+i, output.SafeText(line))
	}
	for _, caveat := range last.Caveats {
		output.Linef(p.w, "  (%s)", caveat)
	}
}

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
