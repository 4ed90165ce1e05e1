package agent

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/stamp"
)

// status is what the watch has said of a pod. It is saved in the spool. Its slices are replaced, and never changed.
type status struct {
	podstate.Tracker
	Containers podstate.History `json:"containers"`
	IsService  bool             `json:"isService,omitempty"`
	// Grace is how long its containers may run on after a delete.
	Grace time.Duration `json:"grace"`
	// Covered says that the pod is ending in a way that its stamp covers. It stays set during a delete,
	// since the last state may not show that.
	Covered bool `json:"covered,omitempty"`

	// version counts the changes.
	version uint64
	marked  bool
	// calledLost says that an archiver has taken the node for lost.
	calledLost bool
	// dropped means that nothing is to be sent.
	dropped bool
}

func (s *status) observe(pod *corev1.Pod, now time.Time) {
	staysCovered := s.Covered && pod.DeletionTimestamp != nil
	s.Covered = staysCovered || podstate.Covers(pod)
	s.IsService = podstate.IsService(pod)
	s.Grace = time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)) * time.Second
	s.marked = podstate.IsMarked(pod)
	s.calledLost = podstate.IsOnLostNode(pod)
	if !s.Covered && !isWanted(pod) {
		s.dropped = true
	}
	s.Containers = s.Containers.With(pod)
	s.Observe(pod, now)
	s.Keep(pod)
	s.version++
}

// leave takes a pod that has gone.
func (s *status) leave(now time.Time) {
	last := s.Leave(now)
	if last != nil {
		s.observe(last, now)
	}
	s.dropped = s.dropped || !s.Covered
	s.version++
}

// showsAnEnd reports whether the pod has ended, or any of its attempts.
func (s *status) showsAnEnd() bool {
	hasEnded := func(a podstate.Attempt) bool { return a.End != nil }
	hasEndedOnce := func(c podstate.Container) bool { return slices.ContainsFunc(c.Attempts, hasEnded) }
	return s.HasEnded() || slices.ContainsFunc(s.Containers, hasEndedOnce)
}

// isWanted reports whether a pod's stamp covers it, or may yet.
func isWanted(pod *corev1.Pod) bool {
	if _, labelled := pod.Labels[stamp.ReapLabel]; !labelled || !podstate.HasCRILogs(pod) {
		return false
	}
	if podstate.HasFinished(pod) {
		return podstate.Covers(pod)
	}
	return podstate.Asks(pod)
}
