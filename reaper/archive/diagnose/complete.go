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
	places []*archive.Culprit
}

// Add returns about the bytes that it has kept.
func (l *Lineup) Add(pod *archive.Record) (bytes int) {
	suspect := SuspectOf(pod)
	var place *archive.Culprit
	// A slice may have twice the room that it uses.
	bytes = 2 * int(unsafe.Sizeof(suspect)+unsafe.Sizeof(place))
	if suspect.result != passed {
		place = new(placeOf(pod))
		bytes += 2*int(unsafe.Sizeof(*place)) + len(pod.Name) + len(pod.Cause)
	}
	l.suspects = append(l.suspects, suspect)
	l.places = append(l.places, place)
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
	run.Culprit = nil
	if finding.failure.cause == "" {
		return
	}
	var culprit archive.Culprit
	if finding.isNamed {
		culprit = status.Culprit
	}
	if finding.pod >= 0 && l.places[finding.pod] != nil {
		culprit = *l.places[finding.pod]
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
