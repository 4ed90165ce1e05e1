package explain

import (
	"fmt"
	"io"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// printGone writes how it ended, the cause first.
func printGone(w io.Writer, g *explain.Gone, wide bool, now time.Time) error {
	line := lineWriter(w)
	line(g.Ref().Kind.GroupKind().Kind, fmt.Sprintf("%s/%s has gone; this is from the archive", g.Namespace, g.Name))
	line("Outcome", g.Outcome)
	line("Cause", diagnose.Why(g.Record))
	line("Ended by", string(g.EndedBy))
	line("Reason", strings.Trim(g.Reason+": "+g.Message, ": "))
	line("Finished", output.Moment(g.FinishedAt, now))
	for _, owner := range g.Owners {
		line("Owner", owner.String())
	}
	line("Node", g.Node)
	line("Logs", fmt.Sprintf("podlapse logs %s -n %s", strings.TrimPrefix(strings.ToLower(g.Ref().String()), "pod/"), g.Namespace))
	for _, unread := range g.Unread {
		line("Note", unread)
	}
	if err := printLogs(w, g); err != nil {
		return err
	}
	return printStory(w, &g.Story, wide, now)
}

func printLogs(w io.Writer, g *explain.Gone) error {
	if len(g.Logs) > 0 {
		fmt.Fprintln(w)
	}
	table := output.NewTable("CONTAINER", "EXIT", "REASON", "LOG", "BYTES", "CAUSE")
	for _, log := range g.AllLogs() {
		name := log.Container
		if log.Previous {
			name += " (previous)"
		} else if log.Earlier {
			name += fmt.Sprintf(" (attempt %d)", log.Attempt)
		}
		exit := ""
		if log.ExitCode != nil {
			exit = fmt.Sprint(*log.ExitCode)
		}
		cause := log.Cause
		if log.Stored() {
			cause = strings.Join(log.Caveats(), "; ")
		}
		table.Row(name, exit, log.Reason, string(log.State), fmt.Sprint(log.Size), cause)
	}
	return table.Write(w)
}
