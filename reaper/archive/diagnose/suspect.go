package diagnose

import (
	"hash/fnv"
	"hash/maphash"
	"math"
	"regexp"
	"slices"
	"strings"
	"unique"

	"podlapse.io/podlapse/reaper/archive"
)

// result is what a pod's state means for its run.
type result uint8

const (
	running result = iota
	passed
	failed
	// crashing and waiting are for a pod that is stuck, or was until it was removed.
	crashing
	waiting
	// timedOut is a pod that its owner removed at a deadline, dismissed one that it removed for another reason.
	timedOut
	dismissed
	// deleted is a pod that someone else removed.
	deleted
	// signalled is a pod that may only have been told to stop, as a daemon step is at its run's end.
	signalled
	cancelled
	tolerated
)

// Suspect is the little that Blame needs of a pod, since a report holds thousands. Times are in Unix seconds.
type Suspect struct {
	// task is a hash that is the same for a pod and its retries.
	task uint64
	// Failure is zero for a pod that has succeeded.
	Failure            unique.Handle[Failure]
	createdAt, endedAt int64
	name               PodKey
	result             result
	try                uint8
	traits             trait
}

type trait uint8

const (
	// restarted says that a container failed, and was started again.
	restarted trait = 1 << iota
	exactTask
	handler
	// ofUnknownEngine says that the task is a guess from the pod's name.
	ofUnknownEngine
	unfinished
)

func (s Suspect) is(t trait) bool { return s.traits&t != 0 }

// HasFailed is for a pod by itself, whatever its run has made of it. One that was only stopped has not, unless it is under no run.
func (s Suspect) HasFailed(isAlone bool) bool {
	switch s.result {
	case running, passed, cancelled, dismissed:
		return false
	case signalled:
		return isAlone
	}
	return true
}

// WasAbandoned reports whether someone deleted a pod or run while nothing was wrong with it. A run must have been completed.
func WasAbandoned(record *archive.Record) bool {
	if record.IsRun() {
		return record.Abandoned
	}
	return SuspectOf(record).result == deleted
}

func (s Suspect) wasOnlyRemoved() bool {
	return slices.Contains([]result{running, dismissed, deleted, signalled}, s.result)
}

func (s Suspect) wasStuck() bool { return s.result == crashing || s.result == waiting }

func traitIf(has bool, t trait) trait {
	if has {
		return t
	}
	return 0
}

// Failure is a cause with its place in a run, and with nothing that differs from run to run.
type Failure struct {
	task, leg, index, step, container, cause string
	// signature is that of a pod whose own cause this is.
	signature string
}

func failureOf(culprit archive.Culprit, cause string) Failure {
	return Failure{task: culprit.Task, leg: culprit.Leg, index: culprit.Index, step: culprit.Step, container: culprit.Container, cause: cause}
}

// String is as in "task test, step unit: exited with 3".
func (f Failure) String() string {
	var places []string
	switch {
	case f.leg != "":
		places = append(places, "task "+f.task+" ("+f.leg+")")
	case f.task != "":
		places = append(places, "task "+f.task)
	case f.index != "":
		places = append(places, "index "+f.index)
	}
	if f.step != "" {
		places = append(places, "step "+f.step)
	}
	if len(places) == 0 {
		return f.cause
	}
	cause := f.cause
	if f.step != "" || (f.task != "" && f.container == "main") {
		cause = strings.TrimPrefix(cause, subjectOf(f.container)+" ")
	}
	return strings.Join(places, ", ") + ": " + cause
}

// PodKey stands for a pod's name within its run. Zero is none.
type PodKey uint32

// keyOf is the same in every process, since it breaks ties.
func keyOf(e engine, name string) PodKey {
	if name == "" {
		return 0
	}
	sum := fnv.New32a()
	sum.Write([]byte(e.podKey(name)))
	return PodKey(max(sum.Sum32(), 1))
}

var taskSeed = maphash.MakeSeed()

// SuspectOf takes the record of a pod.
func SuspectOf(pod *archive.Record) Suspect {
	e := engineOfPod(pod.Labels, pod.Owners)
	t := e.taskOf(pod)
	s := Suspect{
		task: maphash.String(taskSeed, t.key), name: keyOf(e, pod.Name), try: uint8(min(max(t.try, 0), math.MaxUint8)),
		createdAt: pod.CreatedAt.Unix(), endedAt: pod.FinishedAt.Unix(), result: resultOf(pod, e),
	}
	hasRestarted := slices.ContainsFunc(pod.Logs, wasRestarted) || slices.ContainsFunc(pod.EarlierLogs, wasRestarted)
	s.traits = traitIf(hasRestarted, restarted) | traitIf(t.isExact, exactTask) | traitIf(t.isHandler, handler)
	s.traits |= traitIf(e == unknown{}, ofUnknownEngine) | traitIf(pod.Outcome == "", unfinished)
	if pod.Outcome == "" {
		s.endedAt = math.MaxInt64
	}
	if s.result == passed {
		return s
	}
	culprit := placeOf(pod)
	failure := failureOf(culprit, Why(pod))
	failure.signature = pod.Signature
	s.Failure = unique.Make(failure)
	// The pod's other containers may have gone on for long.
	if end, _ := pod.Log(culprit.Container, false); s.result == failed && HasFailed(end) && !end.FinishedAt.IsZero() {
		s.endedAt = end.FinishedAt.Unix()
	}
	return s
}

// placeOf is the culprit that a pod would be, also one with which nothing is wrong so far.
func placeOf(pod *archive.Record) archive.Culprit {
	if culprit := CulpritOf(pod); culprit != nil {
		return *culprit
	}
	return *culpritIn(pod, interrupted(pod, lastAttempts(pod.Logs)))
}

// generated matches what a controller or the API server appends to a name: five random characters, a number, or Tekton's retry.
var generated = regexp.MustCompile(`-(?:[bcdfghjklmnpqrstvwxz2456789]{5}|\d+|retry\d+)$`)

// Stem is a name without its generated end.
func Stem(name string) string { return generated.ReplaceAllLiteralString(name, "") }

// wasRestarted does not count a sidecar, whose image Tekton swaps to stop it.
func wasRestarted(log archive.Log) bool {
	isEarlier := log.Previous || log.Earlier
	return isEarlier && exitedBadly(log) && !wasSignalled(log) && !hasSidecarName(log.Container)
}

func resultOf(pod *archive.Record, e engine) result {
	switch {
	case pod.Outcome == archive.Succeeded:
		return passed
	case pod.Cancelled:
		return cancelled
	case pod.Tolerated && pod.Outcome != "":
		return tolerated
	// Earlier releases did not write Stuck.
	case pod.Stuck == archive.StuckCrashing || strings.HasSuffix(pod.Cause, inCrashLoop):
		return crashing
	case pod.Stuck == archive.StuckWaiting || (len(pod.Waiting) > 0 && !endedItself(pod)):
		return waiting
	case pod.EndedBy == archive.ByOwner:
		return dismissed
	case pod.EndedBy == archive.ByDelete:
		return deleted
	case pod.EndedBy == archive.ByDeadline:
		return timedOut
	case pod.Outcome == "" && pod.EndedBy == "" && pod.Cause == "":
		return running
	case !endedItself(pod):
		return failed
	}
	attempts := lastAttempts(pod.Logs)
	if hasOnlyStoppedSidecars(pod.Labels, attempts) {
		return passed
	}
	// A Job and Tekton stop a pod by deleting it, so a signal is a failure there.
	stopsBySignal := e == argo{} || e == unknown{}
	bad := slices.DeleteFunc(attempts, func(a archive.Log) bool { return !exitedBadly(a) })
	hasOwnFailure := slices.ContainsFunc(bad, func(a archive.Log) bool { return !wasSignalled(a) })
	if stopsBySignal && len(bad) > 0 && !hasOwnFailure && !strings.Contains(pod.Cause, wasKilled) {
		return signalled
	}
	return failed
}
