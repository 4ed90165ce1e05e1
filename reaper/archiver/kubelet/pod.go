package kubelet

import (
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/verdict"
)

// Pod is what a watch must remember of one, so that its logs can be read later. A backlog is thousands
// of these, so it holds the pod itself only once a read could no longer fetch it.
type Pod struct {
	cluster.PodRef
	Node string
	// SeenAt is when it was first seen to need saving.
	CreatedAt, SeenAt time.Time
	podstate.Tracker

	sources []source
	outcome verdict.Outcome
	// logsMayBeGone says that the kubelet removes this pod's logs: it was evicted, or is being deleted.
	logsMayBeGone bool
}

// NewPod has yet to Observe the pod.
func NewPod(pod *corev1.Pod, now time.Time) Pod {
	return Pod{
		PodRef: cluster.PodRef{Namespace: unique.Make(pod.Namespace).Value(), Name: pod.Name, UID: pod.UID},
		Node:   unique.Make(pod.Spec.NodeName).Value(), CreatedAt: pod.CreationTimestamp.Time, SeenAt: now,
	}
}

// Observe takes the pod's next state.
func (p *Pod) Observe(pod *corev1.Pod, now time.Time) {
	p.Tracker.Observe(pod, now)
	p.sources = sourcesOf(pod)
	p.outcome = podstate.Outcome(pod, p.WasInterrupted())
	p.logsMayBeGone = pod.DeletionTimestamp != nil || pod.Status.Reason == "Evicted"
	if p.IsLeaving() {
		p.Keep(pod)
	}
}

// outline stands in for a pod that went while the watch was down, so that its logs still get a record.
func (p *Pod) outline() podstate.Ending {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, CreationTimestamp: metav1.NewTime(p.CreatedAt)},
		Spec:       corev1.PodSpec{NodeName: p.Node},
		Status:     corev1.PodStatus{Message: "the pod went before its manifest was read"},
	}
	for _, s := range p.sources {
		if !s.previous {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: s.container})
		}
	}
	ending := p.Ending(pod, p.SeenAt)
	ending.SeenOutcome = p.outcome
	return ending
}
