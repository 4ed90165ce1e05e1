package agent

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/stamp"
)

// status is what the watch has said of a pod. It is saved in the spool. Its slices are replaced, and never changed.
type status struct {
	// Pod is in protobuf, which takes a fifth of the memory.
	Pod        []byte            `json:"pod"`
	Containers []container       `json:"containers"`
	Waiting    []archive.Waiting `json:"waiting,omitempty"`
	IsService  bool              `json:"isService,omitempty"`
	// Grace is how long its containers may run on after a delete.
	Grace time.Duration `json:"grace"`
	// Covered says that the pod is ending in a way that its stamp covers. Interrupted says that it was deleted
	// before it finished. Both stay set during a delete, since the last state may not show them.
	Covered     bool `json:"covered,omitempty"`
	Interrupted bool `json:"interrupted,omitempty"`
	Finished    bool `json:"finished,omitempty"`
	Gone        bool `json:"gone,omitempty"`
	// EndUnseen says that it went while the watch was down, and may have finished before.
	EndUnseen bool `json:"endUnseen,omitempty"`
	// EndedAt is when Finished or Gone was first set.
	EndedAt time.Time `json:"endedAt,omitzero"`

	// version counts the changes.
	version uint64
	marked  bool
	// dropped means that nothing is to be sent.
	dropped bool
}

type container struct {
	Name    string `json:"name"`
	Running bool   `json:"running,omitempty"`
	// Runs are the latest attempts, and the first.
	Runs []run `json:"runs,omitempty"`
}

// run is what some status has said of one attempt.
type run struct {
	Restart   int32     `json:"restart"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// End is nil until the attempt is known to have ended.
	End *corev1.ContainerStateTerminated `json:"end,omitempty"`
}

func (s *status) isOver() bool { return s.Finished || s.Gone }

func (s *status) container(name string) container {
	i := slices.IndexFunc(s.Containers, func(c container) bool { return c.Name == name })
	if i < 0 {
		return container{}
	}
	return s.Containers[i]
}

func (c container) run(restart int32) run {
	i := slices.IndexFunc(c.Runs, func(r run) bool { return r.Restart == restart })
	if i < 0 {
		return run{}
	}
	return c.Runs[i]
}

func (s *status) observe(pod *corev1.Pod, now time.Time) {
	s.Covered = podstate.Covers(pod) || s.Covered && pod.DeletionTimestamp != nil
	s.Interrupted = s.Interrupted || !s.Finished && podstate.WasInterrupted(pod)
	s.Finished = podstate.HasFinished(pod)
	s.IsService = podstate.IsService(pod)
	s.Grace = time.Duration(*cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(0)))) * time.Second
	s.marked = podstate.IsMarked(pod)
	s.dropped = s.dropped || !s.Covered && !isWanted(pod)
	statuses := podstate.Statuses(pod)
	var containers []container
	for _, name := range podstate.Containers(pod) {
		containers = append(containers, s.container(name).updated(name, podstate.StatusOf(statuses, name)))
	}
	s.Containers = containers
	s.Waiting = podstate.LastWaits(s.Waiting, pod)
	s.Pod, _ = podstate.Slim(pod).Marshal() // A pod always encodes.
	s.changed(now)
}

// leave takes a pod that has gone. One that was last seen alive was deleted while the watch was down.
func (s *status) leave(now time.Time) {
	s.Gone = true
	if pod, err := s.decode(); err == nil && pod.DeletionTimestamp == nil {
		s.EndUnseen = !s.Finished
		pod.DeletionTimestamp = new(metav1.NewTime(now))
		s.observe(pod, now)
	}
	s.dropped = s.dropped || !s.Covered
	s.changed(now)
}

func (s *status) decode() (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	return pod, pod.Unmarshal(s.Pod)
}

func (s *status) changed(now time.Time) {
	s.version++
	if s.isOver() && s.EndedAt.IsZero() {
		s.EndedAt = now
	}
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

// updated keeps what earlier statuses said of attempts that the latest no longer names. now may be nil.
func (c container) updated(name string, now *corev1.ContainerStatus) container {
	runs := slices.Clone(c.Runs)
	for _, attempt := range podstate.Attempts(now) {
		r := run{Restart: attempt.Restart, StartedAt: attempt.StartedAt}
		if attempt.End != nil {
			r.End = attempt.End.DeepCopy()
			r.End.Message = archive.Clip(r.End.Message)
		}
		runs = slices.DeleteFunc(runs, func(known run) bool { return known.Restart == r.Restart })
		runs = append(runs, r)
	}
	if extra := len(runs) - archive.MaxAttempts - 1; extra > 0 {
		runs = slices.Delete(runs, 1, 1+extra)
	}
	return container{Name: name, Running: now != nil && now.State.Running != nil, Runs: runs}
}
