package diagnose

import (
	"cmp"
	"hash/maphash"
	"math"
	"regexp"
	"slices"
	"unique"

	"podlapse.io/podlapse/reaper/archive"
)

// Result is what a pod's end means for its run.
type Result uint8

// The results.
const (
	// Pending is a pod that still runs, and has not failed.
	Pending Result = iota
	Passed
	Failed
	// Removed is a failure whose cause may be the run's own.
	Removed
	// Stopped is a pod that was told to stop, as a daemon step is at its run's end.
	Stopped
)

// Suspect is the little that Blame needs of a pod, since a report holds thousands. Times are in Unix seconds.
type Suspect struct {
	// task is a hash that is the same for a pod and its retries.
	task                  uint64
	cause                 unique.Handle[string]
	createdAt, finishedAt int64
	result                Result
	// restarted says that a container failed, and was started again.
	restarted bool
}

var taskSeed = maphash.MakeSeed()

// SuspectOf takes the record of a pod.
func SuspectOf(record *archive.Record) Suspect {
	task := Stem(record.Name) + record.Labels["batch.kubernetes.io/job-completion-index"]
	s := Suspect{
		task: maphash.String(taskSeed, task), cause: unique.Make(Why(record)), result: resultOf(record),
		createdAt: record.CreatedAt.Unix(), finishedAt: record.FinishedAt.Unix(),
		restarted: slices.ContainsFunc(record.AllLogs(), wasRestarted),
	}
	if record.Outcome == "" {
		s.finishedAt = math.MaxInt64
	}
	return s
}

// generated matches what a controller or the API server appends to a name: five random characters, a number, or Tekton's retry.
var generated = regexp.MustCompile(`-(?:[bcdfghjklmnpqrstvwxz2456789]{5}|\d+|retry\d+)$`)

// Stem is a name without its generated end.
func Stem(name string) string { return generated.ReplaceAllLiteralString(name, "") }

func wasRestarted(log archive.Log) bool {
	isEarlier := log.Previous || log.Earlier
	return isEarlier && exitedBadly(log) && !wasStopped(log)
}

// wasStopped is true of an end by SIGTERM or SIGKILL, and of any end of a sidecar, whose image Tekton swaps to stop it.
func wasStopped(log archive.Log) bool {
	wasSignalled := *log.ExitCode == 143 || *log.ExitCode == 137
	return isSidecar(log) || (wasSignalled && log.Reason != "OOMKilled")
}

func isSidecar(log archive.Log) bool { return hasSidecarName(log.Container) }

func resultOf(record *archive.Record) Result {
	bad := slices.DeleteFunc(slices.Clone(record.Logs), func(log archive.Log) bool { return log.Previous || !exitedBadly(log) })
	eachFailure := func(is func(archive.Log) bool) bool {
		return len(bad) > 0 && !slices.ContainsFunc(bad, func(log archive.Log) bool { return !is(log) })
	}
	byItself := record.Outcome == archive.Failed && record.Reason == "" && cmp.Or(record.EndedBy, archive.ByItself) == archive.ByItself
	switch {
	case record.Outcome == "" && len(bad) == 0:
		return Pending
	case record.Outcome == archive.Succeeded, byItself && isTektonTask(record.Labels) && eachFailure(isSidecar):
		return Passed
	case byItself && eachFailure(wasStopped):
		return Stopped
	case record.EndedBy == archive.ByOwner || record.EndedBy == archive.ByDelete || record.EndedBy == archive.ByDeadline:
		return Removed
	}
	return Failed
}

// Blame is what a run's pods show.
type Blame struct {
	// Culprit indexes the pod to blame, if the run has failed. It is negative if there is none.
	Culprit int
	// Result and Cause are the culprit's.
	Result Result
	Cause  string
	// ShowsFailure says that the pods alone make the run a failure, and Retried that a failure was made up for.
	ShowsFailure, Retried bool
}

// Culprit blames the last pod that failed for good. Only without one is it a pod that was removed, or else one that was stopped.
func Culprit(pods []Suspect) Blame {
	blame := Blame{Culprit: -1}
	for i, p := range pods {
		switch {
		case p.result == Pending:
		case p.result == Passed || p.result == Stopped:
			blame.Retried = blame.Retried || p.restarted
		case p.wasRetriedIn(pods):
			blame.Retried = true
		case blame.Culprit < 0 || p.outweighs(pods[blame.Culprit]):
			blame.Culprit = i
		}
	}
	blame.ShowsFailure = blame.Culprit >= 0
	if blame.Culprit < 0 {
		blame.Culprit = slices.IndexFunc(pods, func(p Suspect) bool { return p.result == Stopped })
		blame.ShowsFailure = blame.Culprit >= 0 && !slices.ContainsFunc(pods, func(p Suspect) bool { return p.result != Stopped })
	}
	if blame.Culprit >= 0 {
		blame.Result = pods[blame.Culprit].result
		blame.Cause = pods[blame.Culprit].cause.Value()
	}
	return blame
}

func (p Suspect) outweighs(other Suspect) bool {
	failedLater := p.result == Failed && p.finishedAt > other.finishedAt
	return other.result == Removed || failedLater
}

// wasRetriedIn reports whether another pod took up a pod's task after it had ended, and succeeded.
func (p Suspect) wasRetriedIn(pods []Suspect) bool {
	return slices.ContainsFunc(pods, func(next Suspect) bool {
		cameAfter := next.createdAt > p.createdAt && next.createdAt >= p.finishedAt-1
		return cameAfter && next.result == Passed && next.task == p.task
	})
}
