package kubelet

import (
	"fmt"
	"hash/maphash"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
)

// second is a time of the API, in a third of the room. Zero is unknown.
type second int64

func secondOf(t time.Time) second { return second(max(t.Unix(), 0)) }

func (s second) time() time.Time { return time.Unix(int64(s), 0) }

// attemptID stays with an attempt when it becomes the previous one. It is zero for
// a container of which the status names no attempt.
type attemptID uint64

var attemptSeed = maphash.MakeSeed()

// source is what the pod's status says of one attempt of a container.
type source struct {
	container             string
	id                    attemptID
	startedAt, finishedAt second
	restart               int32
	// previous says how to ask the kubelet for it.
	previous bool
	running  bool
	history  history
}

// history says whether an attempt ran.
type history uint8

const (
	ran history = iota
	neverRan
	// unreported is for a container that has no status. Only its node can tell.
	unreported
)

// sourcesOf lists each container's attempts that a kubelet may serve, the earlier first.
func sourcesOf(pod *corev1.Pod) (sources []source) {
	statuses := podstate.Statuses(pod)
	for _, name := range podstate.Containers(pod) {
		status := podstate.StatusOf(statuses, name)
		switch {
		case podstate.NeverRan(pod, name):
			sources = append(sources, source{container: name, history: neverRan})
		case status == nil:
			sources = append(sources, source{container: name, history: unreported})
		default:
			sources = append(sources, servedOf(status, podstate.HasFinished(pod))...)
		}
	}
	return sources
}

func servedOf(status *corev1.ContainerStatus, podFinished bool) (sources []source) {
	attempts := podstate.Served(status)
	if len(attempts) == 0 {
		return []source{{container: status.Name, restart: podstate.LastAttempt(status).Restart}}
	}
	for i, attempt := range attempts {
		s := source{
			container: status.Name, id: idOf(status, attempt), restart: attempt.Restart, startedAt: secondOf(attempt.StartedAt),
			previous: i < len(attempts)-1, running: attempt.End == nil && !podFinished,
		}
		if attempt.End != nil {
			s.finishedAt = secondOf(attempt.End.FinishedAt.Time)
		}
		sources = append(sources, s)
	}
	// Without container IDs, two attempts that began in one second look alike.
	if len(sources) == 2 && sources[0].id == sources[1].id {
		sources[0].id++
	}
	return sources
}

func idOf(status *corev1.ContainerStatus, attempt podstate.Attempt) attemptID {
	containerID := status.ContainerID
	if attempt.End != nil {
		containerID = attempt.End.ContainerID
	}
	if containerID == "" {
		containerID = fmt.Sprint(attempt.StartedAt.Unix())
	}
	return attemptID(maphash.String(attemptSeed, containerID) | 1)
}

// endIn returns what a state of the pod says of the attempt's end, or nil.
func (s source) endIn(pod *corev1.Pod, isLast bool) *corev1.ContainerStateTerminated {
	status := podstate.StatusOf(podstate.Statuses(pod), s.container)
	if status == nil {
		return nil
	}
	served := podstate.Served(status)
	for i, named := range servedOf(status, false)[:len(served)] {
		if named.id == s.id {
			return served[i].End
		}
	}
	if isLast {
		// Its kubelet has lost sight of it, or it never ran.
		return status.State.Terminated
	}
	return nil
}
