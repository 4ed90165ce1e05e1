package archiver

import (
	"fmt"
	"hash/maphash"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
)

// second is a time of the API, in a third of the room. Zero is unknown.
type second int64

func secondOf(t metav1.Time) second { return second(max(t.Unix(), 0)) }

func (s second) time() time.Time { return time.Unix(int64(s), 0) }

// attemptID stays with an attempt when it becomes the previous one. It is zero for
// a container of which the status names no attempt.
type attemptID uint64

var attemptSeed = maphash.MakeSeed()

func idOf(containerID string, startedAt metav1.Time) attemptID {
	if containerID == "" {
		containerID = fmt.Sprint(startedAt.Unix())
	}
	return attemptID(maphash.String(attemptSeed, containerID) | 1)
}

// source is what the pod's status says of one attempt of a container.
type source struct {
	container             string
	id                    attemptID
	startedAt, finishedAt second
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
		case status != nil:
			sources = append(sources, attemptsOf(status, owners.PodHasFinished(pod.Status.Phase))...)
		case pod.Spec.NodeName == "":
			sources = append(sources, source{container: name, history: neverRan})
		default:
			sources = append(sources, source{container: name, history: unreported})
		}
	}
	return sources
}

func attemptsOf(status *corev1.ContainerStatus, podFinished bool) (attempts []source) {
	ended := func(end *corev1.ContainerStateTerminated) source {
		return source{
			container: status.Name, id: idOf(end.ContainerID, end.StartedAt),
			startedAt: secondOf(end.StartedAt), finishedAt: secondOf(end.FinishedAt),
		}
	}
	last := status.LastTerminationState.Terminated
	if podstate.IsKnownEnd(last) {
		attempts = append(attempts, ended(last))
	}
	if running := status.State.Running; running != nil {
		id := idOf(status.ContainerID, running.StartedAt)
		attempts = append(attempts, source{container: status.Name, id: id, startedAt: secondOf(running.StartedAt), running: !podFinished})
	} else if podstate.IsKnownEnd(status.State.Terminated) {
		attempts = append(attempts, ended(status.State.Terminated))
	}
	switch {
	case len(attempts) == 2:
		attempts[0].previous = true
		// Without container IDs, two attempts that began in one second look alike.
		if attempts[0].id == attempts[1].id {
			attempts[0].id++
		}
	case len(attempts) == 1:
	case last != nil || status.RestartCount > 0:
		return []source{{container: status.Name}}
	default:
		return []source{{container: status.Name, history: neverRan}}
	}
	return attempts
}
