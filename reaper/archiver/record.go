package archiver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

func manifestOf(pod *corev1.Pod) ([]byte, error) {
	pod = podstate.Slim(pod.DeepCopy())
	pod.APIVersion = "v1"
	pod.Kind = "Pod"
	pod.ManagedFields = nil
	return json.Marshal(pod)
}

// outlineOf stands in for a pod that went while the watch was down, so that its logs still get a record.
func outlineOf(j *job, sources []source) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: j.namespace, Name: j.name, UID: j.uid, CreationTimestamp: metav1.NewTime(j.createdAt.time()),
		},
		Spec:   corev1.PodSpec{NodeName: j.node},
		Status: corev1.PodStatus{Message: "the pod went before its manifest was read"},
	}
	for _, s := range sources {
		if !s.previous {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: s.container})
		}
	}
	return pod
}

// reasonDeleted is the reason of a pod that went before it was seen to finish.
const reasonDeleted = "Deleted"

// recordOf returns a record that has no logs yet. outcome and seenAt count only for an ending that is not stored.
func recordOf(e ending, namespace types.UID, outcome verdict.Outcome, seenAt time.Time) *archive.Record {
	if e.stored != nil {
		return e.stored.WithoutLogs()
	}
	pod := e.pod
	finish, _ := verdict.Observe(owners.Pod, pod, owners.Builtin()).FinishTime(seenAt)
	r := &archive.Record{
		Version: archive.Version, Namespace: pod.Namespace, NamespaceUID: namespace, Name: pod.Name, UID: pod.UID,
		Labels: pod.Labels, Owners: podstate.Owners(pod), Node: pod.Spec.NodeName, DefaultContainer: podstate.DefaultContainer(pod),
		Outcome: outcome.String(), Reason: pod.Status.Reason, Message: archive.Clip(pod.Status.Message),
		Waiting:   podstate.LastWaits(e.waiting, pod),
		CreatedAt: pod.CreationTimestamp.UTC(), FinishedAt: cmp.Or(finish, seenAt).UTC().Truncate(time.Second),
	}
	switch {
	case outcome != verdict.Disrupted || r.Reason != "":
	case e.unseen:
		r.Reason = reasonDeleted
		r.Message = "the pod was deleted, and its end was not seen"
	case e.interrupted:
		r.Reason = reasonDeleted
		r.Message = "the pod was deleted before it finished"
	}
	for _, status := range podstate.Statuses(pod) {
		r.Restarts += podstate.Restarts(&status)
	}
	if start := pod.Status.StartTime; start != nil {
		r.StartedAt = start.UTC()
	}
	return r
}

// entry is a capture with its place in the record.
type entry struct {
	capture *capture
	log     archive.Log
}

// entriesOf gives each container's last attempt, and then the one before it.
func entriesOf(captures []*capture, pod *corev1.Pod) (entries []entry) {
	for _, container := range podstate.Containers(pod) {
		own := slices.DeleteFunc(slices.Clone(captures), func(c *capture) bool { return c.container != container })
		if slices.ContainsFunc(own, func(c *capture) bool { return c.id != 0 }) {
			own = slices.DeleteFunc(own, func(c *capture) bool { return c.id == 0 })
		}
		slices.Reverse(own)
		for i, c := range own[:min(len(own), 2)] {
			entries = append(entries, entry{capture: c, log: archive.Log{Container: container, Previous: i > 0}})
		}
	}
	return entries
}

// withEarlier adds the previous attempts that an earlier record has, and of which the pod's status no longer tells.
func withEarlier(entries []entry, earlier []archive.Log) []entry {
	for _, log := range earlier {
		at := func(previous bool) int {
			return slices.IndexFunc(entries, func(e entry) bool { return e.log.Container == log.Container && e.log.Previous == previous })
		}
		if log.Previous && at(true) < 0 && at(false) >= 0 {
			entries = slices.Insert(entries, at(false)+1, entry{capture: &capture{settled: true, stored: &log}, log: log})
		}
	}
	return entries
}

// logsOf adds what the pod's status says. A previous attempt with no text is only counted.
func logsOf(entries []entry, pod *corev1.Pod) (logs []archive.Log) {
	statuses := podstate.Statuses(pod)
	for i, e := range entries {
		log := e.log
		if log.Previous && !log.Stored() {
			continue
		}
		log.Cause = fmt.Sprintf("%.300s", log.Cause)
		if status := podstate.StatusOf(statuses, log.Container); status != nil {
			log.SetEnd(endOf(status, log.Previous))
			if log.Attempt == 0 && log.State != archive.NeverStarted {
				log.Attempt = numberOf(status, entries[i:])
			}
		}
		logs = append(logs, log)
	}
	return logs
}

// numberOf numbers the first of entries. A status can name a previous attempt and count no restart.
func numberOf(status *corev1.ContainerStatus, entries []entry) int32 {
	restarts := podstate.Restarts(status)
	switch {
	case entries[0].log.Previous:
		return max(restarts, 1)
	case len(entries) > 1 && entries[1].log.Previous:
		return max(restarts, 1) + 1
	}
	return restarts + 1
}

// endOf returns how an attempt ended, or nil.
func endOf(status *corev1.ContainerStatus, previous bool) *corev1.ContainerStateTerminated {
	last := status.LastTerminationState.Terminated
	awaitsRestart := status.State.Running == nil && !podstate.IsKnownEnd(status.State.Terminated) && podstate.IsKnownEnd(last)
	switch {
	case previous && awaitsRestart:
		return nil
	case previous || awaitsRestart:
		return last
	}
	return status.State.Terminated
}
