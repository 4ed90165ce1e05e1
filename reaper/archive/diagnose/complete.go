package diagnose

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Complete gives the record of a run the culprit and the cause that follow from its pods. It can be called again with more.
func Complete(run *archive.Record, pods []*archive.Record) {
	lineup := Lineup{}
	for _, pod := range pods {
		lineup.Add(pod)
	}
	lineup.Complete(run)
}

// Lineup keeps what Complete needs of a run's pods, for a caller who does not hold their records.
type Lineup struct {
	suspects []Suspect
	// places has nil for a pod that has succeeded.
	places []*place
}

// place is what a run's record takes from its culprit's.
type place struct {
	archive.Culprit
	line *archive.FailingLine
}

// Add returns about the bytes that it has kept.
func (l *Lineup) Add(pod *archive.Record) (bytes int) {
	suspect := SuspectOf(pod)
	var own *place
	// A slice may have twice the room that it uses.
	bytes = 2 * int(unsafe.Sizeof(suspect)+unsafe.Sizeof(own))
	if suspect.result != passed {
		own = &place{Culprit: placeOf(pod), line: pod.FailingLine}
		bytes += 2*int(unsafe.Sizeof(*own)) + len(pod.Name) + len(pod.Cause) + pod.FailingLine.Bytes()
	}
	l.suspects = append(l.suspects, suspect)
	l.places = append(l.places, own)
	return bytes
}

// Complete is the function of that name.
func (l *Lineup) Complete(run *archive.Record) {
	if run.Outcome == archive.Succeeded {
		return
	}
	account, named := AccountOf(run)
	finding := Blame(account, named, l.suspects)
	status := statusIn(run)
	if run.Outcome != "" {
		run.Reported = &status.Reported
	}
	run.Cancelled = finding.Cancelled
	run.Cause = finding.Cause
	run.Signature = finding.Signature
	isNothingAmiss := !finding.isNamed && status.Cause == wasDeleted && (finding.Pod < 0 || l.suspects[finding.Pod].wasOnlyRemoved())
	run.Abandoned = run.Outcome == archive.Disrupted && isNothingAmiss
	run.Culprit = nil
	run.FailingLine = nil
	if finding.failure.cause == "" {
		return
	}
	var culprit archive.Culprit
	if finding.isNamed {
		culprit = status.Culprit
	}
	if finding.Pod >= 0 && l.places[finding.Pod] != nil {
		culprit = l.places[finding.Pod].Culprit
	}
	if finding.failure.signature != "" {
		run.FailingLine = l.places[finding.Pod].line
	}
	failure := finding.failure
	if culprit.Container != failure.container {
		culprit.Attempt = 0
	}
	culprit.Container = failure.container
	culprit.Task = failure.task
	culprit.Leg = failure.leg
	culprit.Step = failure.step
	run.Culprit = &culprit
}

// IsUnder takes a pod's owners and creation. It goes by the run's UID and, for a pod that does not know that,
// by the time in which the run had its name.
func IsUnder(owners []stamp.Ref, createdAt time.Time, run *archive.Record) bool {
	return slices.ContainsFunc(owners, func(owner stamp.Ref) bool {
		if owner.Kind != run.Kind || owner.Name != run.Name {
			return false
		}
		if owner.UID != "" {
			return owner.UID == run.UID
		}
		// The API servers' clocks may differ.
		cameBefore := createdAt.Add(time.Second).Before(run.CreatedAt)
		return !cameBefore && !createdAt.After(cmp.Or(run.FinishedAt, createdAt))
	})
}
