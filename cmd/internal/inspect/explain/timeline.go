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

type timeline []Happening

func (t *timeline) addf(at time.Time, format string, args ...any) {
	if !at.IsZero() {
		*t = append(*t, Happening{at.UTC().Truncate(time.Second), strings.TrimRight(fmt.Sprintf(format, args...), ": \n")})
	}
}

// timelineOf has each fact once, though a status and its Events tell many twice.
// It keeps, within one second, the order in which these things come.
func timelineOf(r *archive.Record, events []archive.Event) []Happening {
	var t timeline
	t.addf(r.CreatedAt, "created")
	events = withoutEchoes(events)
	events = withoutGroups(events, r)
	events = mergeRepeats(events)
	events = withoutStarts(events, r.AllLogs())
	statements, last := cutLastWord(statementsOf(events, r.Conditions), r)
	for _, s := range statements {
		if !s.isCondition {
			t.addf(s.FirstAt, "%s", s)
		}
	}
	for _, log := range r.AllLogs() {
		t.addAttempt(log)
	}
	for _, s := range statements {
		if s.isCondition {
			t.addf(s.FirstAt, "%s", s)
		}
	}
	t.addf(r.FinishedAt, "%s", strings.TrimSuffix("finished: "+r.Outcome+"; "+last, "; "))
	slices.SortStableFunc(t, func(a, b Happening) int { return a.At.Compare(b.At) })
	return t
}

func (t *timeline) addAttempt(log archive.Log) {
	name := "container " + log.Container
	if log.Attempt > 1 || log.Previous || log.Earlier {
		name += fmt.Sprintf(", attempt %d,", max(log.Attempt, 1))
	}
	t.addf(log.StartedAt, "%s started", name)
	if log.ExitCode != nil && log.State != archive.NeverStarted {
		t.addf(log.FinishedAt, "%s ended with %s (exit %d)", name, log.Reason, *log.ExitCode)
	}
}
