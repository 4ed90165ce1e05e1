package podstate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// Statuses returns those of all of a pod's containers.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

// StatusOf returns nil for a container that has none.
func StatusOf(statuses []corev1.ContainerStatus, container string) *corev1.ContainerStatus {
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container })
	if i < 0 {
		return nil
	}
	return &statuses[i]
}

// UnknownEnd is the reason that a kubelet gives for a container which it cannot find.
const UnknownEnd = "ContainerStatusUnknown"

// IsKnownEnd is false for the end that a kubelet makes up for a container which it cannot find.
func IsKnownEnd(end *corev1.ContainerStateTerminated) bool {
	return end != nil && (end.Reason != UnknownEnd || end.ContainerID != "")
}

// HasCRILogs is false under cri-dockerd, which writes JSON behind links.
func HasCRILogs(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(Statuses(pod), func(s corev1.ContainerStatus) bool { return strings.HasPrefix(s.ContainerID, "docker://") })
}

// NoLineDoubt is what an empty answer of pods/log leaves open.
const NoLineDoubt = "the node served no line: either the container printed none, or its log had just been rotated"

// StartWindow is how long after a container's start nothing can have rotated its log.
const StartWindow = 2 * time.Second

// StartDoubt is empty if a log's first line came so soon after its container's start that no rotation can have come between.
func StartDoubt(firstLine, startedAt time.Time) string {
	switch late := firstLine.Sub(startedAt); {
	case firstLine.IsZero() || startedAt.Unix() <= 0:
		return "its start may have been rotated away, and there is no time to tell by"
	case late > StartWindow:
		return fmt.Sprintf("its start may have been rotated away: the first line came %s after the container's start", late.Round(time.Second))
	}
	return ""
}

// CouldNotStart is true of the reasons for which a container has a log file, and nothing in it.
func CouldNotStart(reason string) bool {
	return reason == "StartError" || reason == "ContainerCannotRun"
}

// routineWaits say nothing of why a container does not run.
var routineWaits = []string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}

// LastWaits adds what a pod's status says to what earlier ones said, since a kubelet wipes the reasons when the pod is deleted.
// It leaves earlier as it is.
func LastWaits(earlier []archive.Waiting, pod *corev1.Pod) (waits []archive.Waiting) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			waits = append(waits, archive.Waiting{Reason: c.Reason, Message: archive.Clip(c.Message)})
		}
	}
	for _, status := range Statuses(pod) {
		now := status.State
		i := slices.IndexFunc(earlier, func(w archive.Waiting) bool { return w.Container == status.Name })
		switch {
		case now.Waiting != nil && !slices.Contains(routineWaits, now.Waiting.Reason):
			waits = append(waits, archive.Waiting{Container: status.Name, Reason: now.Waiting.Reason, Message: archive.Clip(now.Waiting.Message)})
		case i >= 0 && now.Running == nil && !IsKnownEnd(now.Terminated):
			waits = append(waits, earlier[i])
		}
	}
	return waits
}
