package podstate

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// ClockSlack allows for a node's clock that is ahead of the API server's.
const ClockSlack = 2 * time.Second

// IsMarked reports whether the archiver has said on the pod that it is saved.
func IsMarked(pod *corev1.Pod) bool {
	return pod.Annotations[stamp.ArchivedAnnotation] == string(pod.UID)
}

// HasInterimCopy reports whether the archive may have a copy that was stored while the pod's node seemed lost.
func HasInterimCopy(pod *corev1.Pod) bool {
	value, has := pod.Annotations[stamp.InterimAnnotation]
	return has && (value == stamp.NodeLost.Of(pod.UID) || value == stamp.NodeReturned.Of(pod.UID))
}

// IsOnLostNode reports whether an archiver has stored the pod's interim copy, and has not heard of it from its node since.
func IsOnLostNode(pod *corev1.Pod) bool {
	value, has := pod.Annotations[stamp.InterimAnnotation]
	return has && value == stamp.NodeLost.Of(pod.UID) && !IsMarked(pod)
}

// Asks reports whether the pod's stamp would cover some ending of it.
func Asks(pod *corev1.Pod) bool { return AskingStamp(pod) != nil }

// MayHaveCopy is a quick test that is true of every pod which has been saved, or will be.
func MayHaveCopy(pod *corev1.Pod) bool { return IsMarked(pod) || mayAsk(pod) }

func mayAsk(pod *corev1.Pod) bool {
	return strings.Contains(pod.Annotations[stamp.PolicyAnnotation], `"archive"`)
}

// AskingStamp returns the pod's stamp if that asks for the archive, or else nil.
func AskingStamp(pod *corev1.Pod) *stamp.Stamp {
	if !mayAsk(pod) {
		return nil
	}
	s, err := stamp.Read(owners.Pod, pod)
	if err != nil || s.Archive == "" {
		return nil
	}
	return s
}

// Covers takes a pod that has ended or is being deleted, if its stamp says so, or if its real end has to replace an interim copy.
func Covers(pod *corev1.Pod) bool {
	if !HasFinished(pod) && pod.DeletionTimestamp == nil {
		return false
	}
	s := AskingStamp(pod)
	if s == nil {
		return false
	}
	if HasInterimCopy(pod) {
		return true
	}
	if s.Archive != stamp.ArchiveAll && wasMerelyReplaced(pod) {
		return false
	}
	return s.Archive.Covers(true) || Outcome(pod, WasInterrupted(pod)) != verdict.Succeeded
}

// HasFinished reports whether the pod's phase is final.
func HasFinished(pod *corev1.Pod) bool { return owners.PodHasFinished(pod.Status.Phase) }

// IsService is true of a pod that runs until its owner replaces it. One with no owner, as "kubectl run" makes, is a task.
func IsService(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && stamp.OwnerOf(pod.OwnerReferences) != nil
}

// wasMerelyReplaced is true of a service's pod that was deleted with no restart and no eviction.
func wasMerelyReplaced(pod *corev1.Pod) bool {
	disrupted := pod.Status.Reason != "" || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	restarted := slices.ContainsFunc(Statuses(pod), func(s corev1.ContainerStatus) bool {
		return Restarts(&s) > 0 || IsKnownEnd(s.LastTerminationState.Terminated)
	})
	return IsService(pod) && pod.DeletionTimestamp != nil && !disrupted && !restarted
}
