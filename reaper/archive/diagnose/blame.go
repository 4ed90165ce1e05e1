package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

// Account is the little that Blame needs of a run. Runs that ended alike have the same, so that a report holds it once.
// The zero Account is that of a run which has no record.
type Account struct {
	Outcome string
	// IsPod is for a pod that is under no run.
	IsPod                                        bool
	isRunning, isCancelled, timedOut, isDecisive bool
	cause, reason, tolerated                     string
	// named is the failure that the run's status names.
	named Failure
}

// Bytes is the length of its texts.
func (a Account) Bytes() int {
	return len(a.Outcome) + len(a.cause) + len(a.reason) + len(a.tolerated) + len(a.named.String())
}

// AccountOf takes the record of a run. It also returns the pod that the run's status names.
func AccountOf(run *archive.Record) (Account, PodKey) {
	status := statusIn(run)
	account := Account{
		Outcome: run.Outcome, isRunning: run.Outcome == "" && run.Reported != nil, isCancelled: status.isCancelled,
		timedOut: status.TimedOut, isDecisive: status.Decisive, cause: status.Cause, reason: status.Reason, tolerated: status.Tolerated,
		named: failureOf(status.Culprit, status.Failure),
	}
	// It is not needed then, and often has the run's name, which would make each account differ.
	if status.Failure != "" && !account.isRunning && !account.isCancelled {
		account.cause = ""
	}
	return account, keyOf(engineOfKind(run.Kind), status.Culprit.Pod)
}

func statusIn(run *archive.Record) runStatus {
	if run.Reported == nil {
		return statusOfEarlier(run)
	}
	return runStatus{Reported: *run.Reported, isCancelled: run.Cancelled}
}

// Finding is the diagnosis of a run.
type Finding struct {
	// Failed is false for a run that was cancelled. Retried says that one which did not fail made up for a failure.
	Failed, Cancelled, Retried bool
	Cause                      string
	// Signature is empty for a run that is not at fault, or whose cause was erased.
	Signature string
	// Pod indexes the culprit, and is negative if that is not among the pods.
	Pod int

	// failure is zero if there is no culprit. isNamed says that the run's status chose it.
	failure Failure
	isNamed bool
}

// Blame is the one diagnosis. The order of the pods does not matter.
func Blame(run Account, named PodKey, pods []Suspect) Finding {
	t := trial{run: run, pods: pods, retries: retriesOf(pods)}
	finding := t.judge()
	hasCause := finding.Failed || run.isRunning
	switch {
	case finding.Cancelled:
		finding.Cause = cmp.Or(run.cause, "it was cancelled")
		return finding
	case !hasCause:
		return finding
	}
	t.choose(&finding, named)
	finding.Cause = t.describe(finding)
	finding.Signature = t.signatureOf(finding)
	return finding
}

// trial is one run with its pods.
type trial struct {
	run     Account
	pods    []Suspect
	retries retries
}

// judge goes by the run's own outcome, and without one by its pods.
func (t trial) judge() Finding {
	finding := Finding{Pod: -1, Cancelled: t.run.isCancelled}
	var hasFailure, hasCancelled bool
	areAllSignalled := len(t.pods) > 0
	for _, p := range t.pods {
		areAllSignalled = areAllSignalled && p.result == signalled
		switch {
		case p.result == running || p.result == tolerated:
		case p.result == cancelled:
			hasCancelled = true
		case p.result == passed || p.result == signalled:
			finding.Retried = finding.Retried || p.is(restarted)
		case t.retries.madeUpFor(p):
			finding.Retried = true
		default:
			hasFailure = true
		}
	}
	switch t.run.Outcome {
	case archive.Succeeded:
	case archive.Failed, archive.Disrupted:
		finding.Failed = !finding.Cancelled
	default:
		finding.Failed = !t.run.isRunning && (hasFailure || areAllSignalled)
		finding.Cancelled = !t.run.isRunning && !finding.Failed && hasCancelled
	}
	finding.Retried = finding.Retried && !finding.Failed && !finding.Cancelled
	return finding
}

// choose takes the status at its word, except that a pod which is stuck is why a run does not go on, or ran out of time.
func (t trial) choose(finding *Finding, named PodKey) {
	first := t.firstToBlame()
	isStuck := first >= 0 && t.holdsUpTheRun(t.pods[first], named)
	isRefused := t.run.isRunning && t.run.cause != ""
	switch {
	case isRefused && !isStuck:
	case t.run.named.cause != "" && !isStuck:
		finding.isNamed = true
		finding.Pod = t.latestOf(named)
		finding.failure = t.namedFailure(finding.Pod)
	case first >= 0:
		finding.Pod = first
		finding.failure = t.failureOf(t.pods[first])
	}
}

func (t trial) holdsUpTheRun(p Suspect, named PodKey) bool {
	if t.run.isRunning {
		return p.is(unfinished)
	}
	// Where the status names a pod that was stuck, it knows more of that pod's place.
	i := t.latestOf(named)
	namesStuckPod := i >= 0 && t.pods[i].wasStuck()
	return t.run.timedOut && p.wasStuck() && !p.is(handler) && !namesStuckPod
}

// latestOf finds a pod by its name, which a run that is tried again uses again.
func (t trial) latestOf(name PodKey) int {
	found := -1
	for i, p := range t.pods {
		if p.name == name && (found < 0 || p.order().isAfter(t.pods[found].order())) {
			found = i
		}
	}
	return found
}

// namedFailure prefers the pod's cause where something was wrong with the pod. Otherwise the run knows better why it was ended.
func (t trial) namedFailure(pod int) Failure {
	named := t.run.named
	if pod < 0 || t.pods[pod].result == passed {
		return named
	}
	p := t.pods[pod]
	own := p.Failure.Value()
	knowsBetter := own.cause != "" && slices.Contains([]result{failed, crashing, waiting, tolerated}, p.result)
	if !knowsBetter {
		own.cause = named.cause
		own.signature = ""
	}
	if !knowsBetter && named.container != "" {
		own.container = named.container
		own.step = named.step
	}
	own.task = cmp.Or(named.task, own.task)
	own.leg = cmp.Or(named.leg, own.leg)
	return own
}

func (t trial) failureOf(p Suspect) Failure {
	failure := p.Failure.Value()
	wasRemoved := slices.Contains([]result{timedOut, dismissed, deleted, cancelled}, p.result)
	hadFailed := strings.HasPrefix(failure.cause, "container ")
	wasAtWork := p.result == running || p.result == signalled || (wasRemoved && !hadFailed)
	if t.run.timedOut && wasAtWork {
		failure.cause = subjectOf(failure.container) + " had not finished in time"
		failure.signature = ""
	}
	return failure
}

func (t trial) describe(finding Finding) string {
	switch {
	case finding.failure.cause == "":
		return t.run.cause
	case t.run.IsPod:
		return finding.failure.cause
	}
	var end string
	switch others := t.otherFailedIndexes(finding); {
	case others == 1:
		end = "; 1 other index failed"
	case others > 1:
		end = fmt.Sprintf("; %d other indexes failed", others)
	}
	if t.run.reason != "" {
		end += " (" + t.run.reason + ")"
	}
	return archive.Shorten(finding.failure.String(), max(maxCause-len(end), maxName)) + end
}

func (t trial) otherFailedIndexes(finding Finding) int {
	if finding.failure.index == "" || finding.Pod < 0 {
		return 0
	}
	tasks := sets.New[uint64]()
	for _, p := range t.pods {
		hasFailed := p.result == failed || p.result == crashing
		if hasFailed && p.task != t.pods[finding.Pod].task && p.Failure.Value().index != "" && !t.retries.madeUpFor(p) {
			tasks.Insert(p.task)
		}
	}
	return tasks.Len()
}
