package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
)

// Happening is one line of a timeline.
type Happening struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
}

// timelineOf keeps, within one second, the order in which these things come.
func timelineOf(r *archive.Record, events []archive.Event) (timeline []Happening) {
	add := func(at time.Time, format string, args ...any) {
		if !at.IsZero() {
			timeline = append(timeline, Happening{at.UTC().Truncate(time.Second), strings.TrimRight(fmt.Sprintf(format, args...), ": \n")})
		}
	}
	add(r.CreatedAt, "created")
	for _, e := range events {
		if e.Count > 1 {
			add(e.FirstAt, "%s (%d times, until %s): %s", e.Reason, e.Count, e.LastAt.UTC().Format(time.TimeOnly), e.Message)
		} else {
			add(e.FirstAt, "%s: %s", e.Reason, e.Message)
		}
	}
	for _, log := range r.AllLogs() {
		name := "container " + log.Container
		if log.Attempt > 1 || log.Previous || log.Earlier {
			name += fmt.Sprintf(", attempt %d,", max(log.Attempt, 1))
		}
		add(log.StartedAt, "%s started", name)
		if log.ExitCode != nil && log.State != archive.NeverStarted {
			add(log.FinishedAt, "%s ended with %s (exit %d)", name, log.Reason, *log.ExitCode)
		}
	}
	for _, c := range r.Conditions {
		add(c.At, "%s is %s: %s", c.Type, c.Status, strings.Trim(c.Reason+": "+c.Message, ": "))
	}
	add(r.FinishedAt, "finished: %s", r.Outcome)
	slices.SortStableFunc(timeline, func(a, b Happening) int { return a.At.Compare(b.At) })
	return timeline
}
