package explain

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// endings has the verb for each outcome that says how it went.
var endings = map[string]string{
	archive.Succeeded: "succeeded",
	archive.Failed:    "failed",
	archive.Disrupted: "was disrupted",
}

// endOf is the headline of what has an outcome, such as "Job/nightly failed 6h ago: container main exited with 1".
func endOf(r *archive.Record, cause string, now time.Time) string {
	ending := cmp.Or(endings[r.Outcome], "ended")
	if r.Cancelled {
		ending = "was cancelled"
	}
	text := fmt.Sprintf("%s %s", r.Ref(), ending)
	if !r.FinishedAt.IsZero() {
		text += " " + output.Relative(r.FinishedAt, now)
	}
	return withCause(text, cause)
}

func withCause(text, cause string) string {
	if cause == "" {
		return text
	}
	return text + ": " + cause
}

func headlineOf(r *explain.Report, now time.Time) string {
	ref := r.Record.Ref()
	switch {
	case r.Record.Outcome != "":
		return endOf(r.Record, r.Cause, now)
	case r.Stuck:
		return fmt.Sprintf("%s %s", ref, stuck.State{Cause: r.Cause, Stuck: true, Blocks: r.Blocks})
	}
	// A run that has not finished may be queued or suspended.
	state := "has not finished"
	switch {
	case r.Record.EndedBy == archive.ByLostNode:
	case r.Phase == corev1.PodRunning:
		state = "is still running"
	case r.Phase == corev1.PodPending:
		state = "is pending"
	}
	if !r.Record.CreatedAt.IsZero() {
		state += " (created " + output.Relative(r.Record.CreatedAt, now) + ")"
	}
	return withCause(fmt.Sprintf("%s %s", ref, state), r.Cause)
}

func headlineOfScheduler(s *explain.Scheduler, now time.Time) string {
	name := s.Kind + "/" + s.Name
	switch {
	case s.Gone:
		name += " has gone"
	case s.Suspended:
		name += " is suspended"
	case s.Stuck:
		name += " starts no runs"
	}
	switch {
	case s.Cause != "":
		return withCause(name, s.Cause)
	case s.Latest == nil:
		return withCause(name, "no run of it was found")
	case s.Latest.Outcome == "":
		return withCause(name, fmt.Sprintf("its latest run %s has not finished", s.Latest.Ref()))
	}
	return withCause(name, "its latest run "+endOf(s.Latest, diagnose.Why(s.Latest), now))
}
