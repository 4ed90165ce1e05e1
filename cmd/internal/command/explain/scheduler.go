package explain

import (
	"fmt"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
)

func (p printer) printScheduler(s *explain.Scheduler) error {
	output.Linef(p.w, "%s", headlineOfScheduler(s, p.now))
	if err := p.printOutlines("Latest runs", s.Runs); err != nil {
		return err
	}
	if s.Schedule != "" || len(s.Notes) > 0 {
		fmt.Fprintln(p.w)
	}
	p.line("Schedule", s.Schedule)
	for _, note := range s.Notes {
		p.line("Note", note)
	}
	return p.printSettings("Settings that its next pod would get", s.Settings)
}
