package explain

import (
	"cmp"
	"fmt"
	"strings"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

func (p printer) printGone(g *explain.Gone) error {
	p.printAnswer(endOf(g.Record, diagnose.Why(g.Record), p.now), &g.Story)
	if err := cmp.Or(p.printStory(&g.Story), p.printLogs(g)); err != nil {
		return err
	}
	fmt.Fprintln(p.w)
	p.line("Verdict", "none: it has gone, and this is from the archive")
	p.printExpiry(g.Expiry)
	p.line("Finished", output.Moment(g.FinishedAt, p.now))
	p.line("Ended by", string(g.EndedBy))
	if p.isWide {
		p.line("Reason", strings.Trim(g.Reason+": "+g.Message, ": "))
	}
	for _, owner := range g.Owners {
		p.line("Owner", owner.String())
	}
	p.line("Node", g.Node)
	// A later one may have taken its name.
	argument := strings.TrimPrefix(strings.ToLower(g.Ref().String()), "pod/")
	p.line("Logs", fmt.Sprintf("podlapse logs %s -n %s --uid %s", argument, g.Namespace, g.UID))
	return nil
}

func (p printer) printLogs(g *explain.Gone) error {
	if len(g.Logs) == 0 {
		return nil
	}
	fmt.Fprintln(p.w, "\nContainers:")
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
	return table.Write(p.w)
}

func (p printer) printExpiry(expiry *archive.Expiry) {
	if expiry != nil {
		p.line("Archive", expiry.Describe(p.now))
	}
}
