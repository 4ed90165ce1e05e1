package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// addStuck comes after the story, which gives a pod its cause.
func (s *subject) addStuck(ctx context.Context, report *Report) {
	if report.Record.Outcome != "" {
		return
	}
	if pod, isPod := s.object.(*corev1.Pod); isPod {
		report.Stuck = report.Cause != "" && stuck.MayBeStuck(pod)
		return
	}
	s.Source.Learn(s.kind, s.object)
	findings := s.Source.FindStuck(ctx, true)
	report.SetStuck(stateOf(report.Record, findings))
	if err := findings.Doubt(); err != nil {
		report.Unread = append(report.Unread, mayBeStuck(err))
	}
}

// stateOf keeps the cause of a run's own diagnosis, which is the one that the page and history show.
func stateOf(run *archive.Record, findings *stuck.Findings) *stuck.State {
	state := findings.Of(run.Namespace, run.Ref())
	if state != nil {
		state.Cause = cmp.Or(run.Cause, state.Cause)
	}
	return state
}

func mayBeStuck(unread error) string {
	return fmt.Sprintf("whether it is stuck is not known: %v", unread)
}

// addStuckRuns takes the records of the report's runs. What keeps the scheduler from starting a run comes first.
func (e *Explainer) addStuckRuns(ctx context.Context, report *Scheduler, scheduler stamp.Ref, runs []*archive.Record) {
	isUnfinished := func(run *archive.Record) bool { return run.Outcome == "" }
	findings := e.Source.FindStuck(ctx, slices.ContainsFunc(runs, isUnfinished))
	for i, run := range slices.Backward(runs) {
		if !isUnfinished(run) {
			continue
		}
		state := stateOf(run, findings)
		if state == nil {
			continue
		}
		report.Runs[i].Cause = state.Cause
		if state.Stuck && !report.Stuck {
			report.Cause = fmt.Sprintf("its run %s %s", run.Ref(), state)
			report.Stuck = state.Blocks != ""
		}
	}
	if state := findings.Of(e.Namespace, scheduler); state != nil && !report.Stuck {
		report.Cause = state.Cause
		report.Stuck = true
	}
	if err := findings.Doubt(); err != nil {
		report.Notes = append(report.Notes, mayBeStuck(err))
	}
}
