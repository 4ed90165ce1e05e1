package explain

import (
	"io"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
)

// printScheduler writes its settings, and then its runs.
func printScheduler(w io.Writer, s *explain.Scheduler, wide bool, now time.Time) error {
	line := lineWriter(w)
	name := s.Namespace + "/" + s.Name
	switch {
	case s.Gone:
		name += " has gone"
	case s.Suspended:
		name += " is suspended"
	}
	line(s.Kind, name)
	line("Schedule", s.Schedule)
	for _, note := range s.Notes {
		line("Note", note)
	}
	if len(s.Runs) == 0 {
		line("Runs", "none")
	}
	if err := printSettings(w, "Settings that its next pod would get", s.Settings, wide); err != nil {
		return err
	}
	return printOutlines(w, "Latest runs", s.Runs, now)
}
