package diagnose

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// crashWindow is how long a container must run before its kubelet forgets its back-off.
const crashWindow = 10 * time.Minute

// windowOf is how long ago a crash may be to count. A single one is no loop, unless the restart after it ended the pod.
func windowOf(status corev1.ContainerStatus) time.Duration {
	const restartAndStop = 90 * time.Second
	if status.RestartCount <= 1 {
		return restartAndStop
	}
	return crashWindow
}

// crashLoop is for a container that was failing again and again when its pod ended, or still is.
func (p Pod) crashLoop() Cause {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		isStoppedByRestart := isTektonTask(p.Labels) && hasSidecarName(status.Name) && p.container(status.Name).RestartPolicy == nil
		crash, found := p.lastCrash(status)
		if found && !isStoppedByRestart {
			cause := p.describeEnd(crash)
			cause.Text += inCrashLoop
			cause.stuck = archive.StuckCrashing
			return cause
		}
	}
	return Cause{}
}

// lastCrash passes over an end that came from the pod's own, and over a failure from which the container had recovered.
func (p Pod) lastCrash(status corev1.ContainerStatus) (crash archive.Log, found bool) {
	ends := p.endsOf(status)
	if len(ends) == 0 {
		return crash, false
	}
	last := ends[len(ends)-1]
	if waiting := status.State.Waiting; waiting != nil {
		return last, exitedBadly(last) || waiting.Reason == "CrashLoopBackOff"
	}
	isRestarted := p.Spec.RestartPolicy != corev1.RestartPolicyNever || status.RestartCount > 0
	isOver := p.Interrupted || podstate.HasFinished(p.Pod)
	hasEnded := podstate.IsKnownEnd(status.State.Terminated)
	switch {
	case !isRestarted:
		return crash, false
	case !isOver:
		return last, hasEnded && exitedBadly(last) && status.RestartCount > 0
	case !hasEnded:
		return last, exitedBadly(last) && cmp.Or(p.deletedAt(), last.FinishedAt).Sub(last.FinishedAt) < windowOf(status)
	case !exitedBadly(last) && last.FinishedAt.Before(p.deletedAt()):
		return crash, false
	}
	// A Job deletes its pod as soon as the last allowed attempt has started, so that one may be stopped or may fail by itself.
	failedItself := exitedBadly(last) && !wasSignalled(last)
	if failedItself && last.FinishedAt.Before(p.deletedAt()) {
		return last, true
	}
	if len(ends) == 1 {
		return last, failedItself && status.RestartCount > 0 && last.FinishedAt.Sub(last.StartedAt) < crashWindow
	}
	previous := ends[len(ends)-2]
	return previous, exitedBadly(previous) && last.FinishedAt.Sub(previous.FinishedAt) < windowOf(status)
}

// endsOf returns the attempts that are known to have ended, in their order. A kubelet forgets some when it stops a pod.
func (p Pod) endsOf(status corev1.ContainerStatus) (ends []archive.Log) {
	for _, attempt := range podstate.Served(&status) {
		if attempt.End != nil {
			end := archive.Log{Container: status.Name, Attempt: attempt.Number()}
			end.SetEnd(attempt.End)
			end.Message = attempt.End.Message
			ends = append(ends, end)
		}
	}
	for _, seen := range p.Attempts {
		isKnownEnd := seen.Container == status.Name && seen.ExitCode != nil && seen.Reason != podstate.UnknownEnd
		if isKnownEnd && !slices.ContainsFunc(ends, func(end archive.Log) bool { return isSameEnd(end, seen) }) {
			ends = append(ends, seen)
		}
	}
	slices.SortFunc(ends, func(a, b archive.Log) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return ends
}

// isSameEnd also goes by the time and the code, since a saved attempt may have another number than the status gives it.
func isSameEnd(a, b archive.Log) bool {
	return a.Attempt == b.Attempt || (a.FinishedAt.Equal(b.FinishedAt) && *a.ExitCode == *b.ExitCode)
}
