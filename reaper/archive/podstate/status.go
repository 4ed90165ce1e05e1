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

// IsKnownEnd is false for the end that a kubelet makes up for a container which it cannot find.
func IsKnownEnd(end *corev1.ContainerStateTerminated) bool {
	return end != nil && (end.Reason != "ContainerStatusUnknown" || end.ContainerID != "")
}

// Restarts leaves out the restart that a kubelet counts when it loses sight of a running container.
func Restarts(status *corev1.ContainerStatus) int32 {
	now, last := status.State.Terminated, status.LastTerminationState.Terminated
	lostSight := last != nil && !IsKnownEnd(last) || last == nil && now != nil && !IsKnownEnd(now)
	if lostSight && status.State.Running == nil && !IsKnownEnd(now) {
		return max(status.RestartCount-1, 0)
	}
	return status.RestartCount
}

// Attempt is what a status says of one run of a container.
type Attempt struct {
	// Restart counts from 0, and names the attempt's log file.
	Restart   int32
	StartedAt time.Time
	// End is nil while the attempt runs.
	End *corev1.ContainerStateTerminated
}

// Attempts returns those that a status names beyond doubt, the earlier first. status may be nil.
func Attempts(status *corev1.ContainerStatus) (attempts []Attempt) {
	if status == nil {
		return nil
	}
	ended := func(restart int32, end *corev1.ContainerStateTerminated) Attempt {
		return Attempt{Restart: restart, StartedAt: end.StartedAt.Time, End: end}
	}
	now, last := status.State, status.LastTerminationState.Terminated
	switch {
	case now.Running != nil:
		attempts = []Attempt{{Restart: status.RestartCount, StartedAt: now.Running.StartedAt.Time}}
	case IsKnownEnd(now.Terminated):
		attempts = []Attempt{ended(status.RestartCount, now.Terminated)}
	case now.Waiting != nil && IsKnownEnd(last):
		// A restart is counted only once its container has been made.
		return []Attempt{ended(status.RestartCount, last)}
	default:
		return nil
	}
	if IsKnownEnd(last) && status.RestartCount > 0 {
		attempts = slices.Insert(attempts, 0, ended(status.RestartCount-1, last))
	}
	return attempts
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
