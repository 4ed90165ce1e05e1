package podstate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// Attempt is what a status says of one start of a container.
type Attempt struct {
	// Restart counts from 0, and names the attempt's log file.
	Restart   int32     `json:"restart"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// End is nil until the attempt is known to have ended.
	End *corev1.ContainerStateTerminated `json:"end,omitempty"`
}

// Number counts from 1.
func (a Attempt) Number() int32 { return a.Restart + 1 }

// NumberAfter is the attempt's number where another is known to have come before it.
// A kubelet counts from 0 again once it has lost a container's last traces.
func (a Attempt) NumberAfter(previous int32) int32 { return max(a.Number(), previous+1) }

func endedAttempt(restart int32, end *corev1.ContainerStateTerminated) Attempt {
	return Attempt{Restart: restart, StartedAt: end.StartedAt.Time, End: end}
}

// Attempts returns those that a status names beyond doubt, the earlier first. status may be nil.
func Attempts(status *corev1.ContainerStatus) (attempts []Attempt) {
	if status == nil {
		return nil
	}
	now, last := status.State, status.LastTerminationState.Terminated
	switch {
	case now.Running != nil:
		attempts = []Attempt{{Restart: status.RestartCount, StartedAt: now.Running.StartedAt.Time}}
	case IsKnownEnd(now.Terminated):
		attempts = []Attempt{endedAttempt(status.RestartCount, now.Terminated)}
	case now.Waiting != nil && IsKnownEnd(last):
		// A restart is counted only once its container has been made.
		return []Attempt{endedAttempt(status.RestartCount, last)}
	default:
		return nil
	}
	if IsKnownEnd(last) && status.RestartCount > 0 {
		attempts = slices.Insert(attempts, 0, endedAttempt(status.RestartCount-1, last))
	}
	return attempts
}

// Served returns the attempts that a kubelet may serve. Those are Attempts, and one that the status names with no sure count.
func Served(status *corev1.ContainerStatus) []Attempt {
	attempts := Attempts(status)
	last := status.LastTerminationState.Terminated
	switch {
	case !IsKnownEnd(last):
	case len(attempts) == 0:
		return []Attempt{endedAttempt(status.RestartCount, last)}
	case attempts[0].End != last:
		// The status names a previous attempt, and counts no restart.
		attempts[0].Restart = 1
		return slices.Insert(attempts, 0, endedAttempt(0, last))
	}
	return attempts
}

// LastAttempt is the container's latest, with whatever end its kubelet gives it, also one that is made up. status may be nil.
func LastAttempt(status *corev1.ContainerStatus) Attempt {
	if status == nil {
		return Attempt{}
	}
	if served := Served(status); len(served) > 0 {
		return served[len(served)-1]
	}
	return Attempt{Restart: Restarts(status), End: status.State.Terminated}
}

// NeverRan reports whether the pod's state shows that a container was not started.
func NeverRan(pod *corev1.Pod, container string) bool {
	status := StatusOf(Statuses(pod), container)
	if status == nil {
		return pod.Spec.NodeName == ""
	}
	return len(Attempts(status)) == 0 && status.LastTerminationState.Terminated == nil && status.RestartCount == 0
}

// Restarts leaves out the restart that a kubelet counts when it loses sight of a running container.
func Restarts(status *corev1.ContainerStatus) int32 {
	now := status.State.Terminated
	oldest := cmp.Or(status.LastTerminationState.Terminated, now)
	lostSight := oldest != nil && !IsKnownEnd(oldest)
	if lostSight && status.State.Running == nil && !IsKnownEnd(now) {
		return max(status.RestartCount-1, 0)
	}
	return status.RestartCount
}

// Container is what all the statuses so far have said of one container.
type Container struct {
	Name    string `json:"name"`
	Running bool   `json:"running,omitempty"`
	// Attempts are the latest, and the first.
	Attempts []Attempt `json:"attempts,omitempty"`
}

// Attempt returns the zero Attempt for one that no status has named.
func (c Container) Attempt(restart int32) Attempt {
	i := slices.IndexFunc(c.Attempts, func(a Attempt) bool { return a.Restart == restart })
	if i < 0 {
		return Attempt{}
	}
	return c.Attempts[i]
}

// History has each of a pod's containers.
type History []Container

// Container returns the zero Container for an unknown name.
func (h History) Container(name string) Container {
	i := slices.IndexFunc(h, func(c Container) bool { return c.Name == name })
	if i < 0 {
		return Container{}
	}
	return h[i]
}

// With returns a new History, which keeps what earlier statuses said of attempts that the pod's no longer names.
func (h History) With(pod *corev1.Pod) (next History) {
	statuses := Statuses(pod)
	for _, name := range Containers(pod) {
		status := StatusOf(statuses, name)
		running := status != nil && status.State.Running != nil
		next = append(next, Container{Name: name, Running: running, Attempts: withAttempts(h.Container(name).Attempts, status)})
	}
	return next
}

func withAttempts(known []Attempt, status *corev1.ContainerStatus) []Attempt {
	all := slices.Clone(known)
	for _, attempt := range Attempts(status) {
		if attempt.End != nil {
			attempt.End = attempt.End.DeepCopy()
			attempt.End.Message = archive.Clip(attempt.End.Message)
		}
		all = slices.DeleteFunc(all, func(other Attempt) bool { return other.Restart == attempt.Restart })
		all = append(all, attempt)
	}
	if extra := len(all) - archive.MaxAttempts - 1; extra > 0 {
		all = slices.Delete(all, 1, 1+extra)
	}
	return all
}
