package podstate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

// Ending is one account of how a pod ended, or of how it stands. An agent and an archiver may each have another.
type Ending struct {
	// Pod is the last state that was seen.
	*corev1.Pod
	// Waiting is what earlier statuses said, and Interrupted that one showed a delete before the finish.
	Waiting     []archive.Waiting
	Interrupted bool
	// Unseen says that Interrupted is a guess: it went while nothing watched it, and may have finished first.
	Unseen bool
	// NodeLost says that its node has gone or is silent, and has sent no account of its own.
	NodeLost bool
	// SeenAt stands in for a finish that the status lacks. It is zero for a pod that is only being looked at.
	SeenAt time.Time
	// SeenOutcome is set where Pod is only an outline, since the pod went before it was read.
	SeenOutcome verdict.Outcome
}

// Outcome is Unfinished only for a pod that is being looked at while it runs.
func (e Ending) Outcome() verdict.Outcome {
	switch {
	case e.SeenOutcome != verdict.Unfinished:
		return e.SeenOutcome
	case e.SeenAt.IsZero() && !HasFinished(e.Pod):
		return verdict.Unfinished
	}
	return Outcome(e.Pod, e.Interrupted)
}

// WasInterrupted reports whether a pod was deleted before it finished. The API server gives no grace
// to one that has finished. The kubelet's last delete sets the timestamp back to the time of the first.
func WasInterrupted(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	hasGrace := ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0
	if hasGrace || !HasFinished(pod) {
		return true
	}
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Terminated != nil && s.State.Terminated.FinishedAt.After(pod.DeletionTimestamp.Add(ClockSlack))
	})
}

// Outcome never calls a pod that was interrupted a success, whatever its exit code.
func Outcome(pod *corev1.Pod, interrupted bool) verdict.Outcome {
	outcome := verdict.Observe(owners.Pod, pod, owners.Builtin()).Outcome()
	stoppedCleanly := outcome == verdict.Succeeded && interrupted
	if outcome == verdict.Unfinished || stoppedCleanly {
		return verdict.Disrupted
	}
	return outcome
}
