package archiver

import (
	"errors"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Begin starts a list.
func (a *Archiver) Begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list++
	a.listing = true
}

// Put takes a pod that is new or has changed.
func (a *Archiver) Put(object kube.Object) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	a.noteOwners(pod)
	if podstate.IsMarked(pod) {
		a.events.Forget(eventlog.Object{Namespace: pod.Namespace, UID: pod.UID})
	}
	wanted := podstate.Covers(pod)
	deleted := pod.DeletionTimestamp != nil
	a.mu.Lock()
	defer a.mu.Unlock()
	j := a.jobs[pod.UID]
	switch {
	case j == nil && wanted && (!deleted || !podstate.IsMarked(pod)):
		a.add(pod, false)
	case j == nil:
	case (j.stage == done || j.stage == delegated) && podstate.IsMarked(pod), !wanted && !deleted:
		a.forget(j)
	case j.stage == done:
		j.list = a.list
	default:
		j.list = a.list
		j.observe(pod)
		a.notify(j)
		if j.stage == delegated {
			a.queue(j)
		}
	}
}

// noteOwners reads a pod's stamp once at its start, and again at its end.
func (a *Archiver) noteOwners(pod *corev1.Pod) {
	owner := stamp.RefTo(stamp.OwnerOf(pod.OwnerReferences))
	createdAt := secondOf(pod.CreationTimestamp)
	if !owner.Exists() || !podstate.HasFinished(pod) && a.runs.isAsked(pod.Namespace, owner, createdAt) {
		return
	}
	s := podstate.AskingStamp(pod)
	if s == nil {
		return
	}
	setting := s.Archive
	// Else a failed pod would stand for a run that passed on a retry.
	if !setting.Covers(true) && podstate.Covers(pod) {
		setting = stamp.ArchiveFinished
	}
	a.runs.noteAsking(pod.Namespace, s.Owners(), setting, createdAt)
}

func (a *Archiver) add(pod *corev1.Pod, gone bool) {
	j := &job{
		podRef: podRef{namespace: unique.Make(pod.Namespace).Value(), name: pod.Name, uid: pod.UID},
		node:   unique.Make(pod.Spec.NodeName).Value(), seenAt: time.Now(), createdAt: secondOf(pod.CreationTimestamp), list: a.list,
	}
	a.jobs[pod.UID] = j
	if gone {
		a.markGone(j)
	}
	j.observe(pod)
	switch {
	case !j.marked && a.leftUntil(j, j.seenAt).After(j.seenAt):
		j.stage = delegated
	case !j.finished && !gone:
		j.stage = following
		a.notify(j)
	case j.marked || a.listing && !j.leaving():
		j.stage = backlog
	default:
		j.stage = urgent
	}
	a.queue(j)
}

// Drop takes a pod that has gone. Its record is still written, with whatever logs were read in time.
func (a *Archiver) Drop(object kube.Object) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	// A pod with no node is deleted at once, so this may be the first sign of its end.
	wanted := pod.DeletionTimestamp != nil && !podstate.IsMarked(pod) && podstate.Covers(pod)
	a.mu.Lock()
	defer a.mu.Unlock()
	j := a.jobs[pod.UID]
	switch {
	case j == nil && wanted && a.gone < maxGone:
		a.add(pod, true)
	case j == nil && wanted && a.fleet.readyAgents[pod.Spec.NodeName] == 0:
		a.reportLost(podRef{pod.Namespace, pod.Name, pod.UID}, errTooManyGone)
	case j == nil:
	case j.stage == done, pod.DeletionTimestamp == nil: // The latter has only lost its label.
		a.forget(j)
	case j.stage == delegated && (podstate.IsMarked(pod) || a.gone >= maxGone):
		a.forget(j)
	case a.gone >= maxGone && !j.Running() && j.stage != following && j.work == nil:
		a.lose(j, errTooManyGone)
	default:
		a.markGone(j)
		j.observe(pod)
		a.notify(j)
		a.hurry(j)
	}
}

var errTooManyGone = errors.New("too many pods went at once")

func (a *Archiver) markGone(j *job) {
	if !j.gone {
		j.gone = true
		a.gone++
		j.noteEnd()
	}
}

// Synced ends a list. A pod that it lacked has gone, or lost its label.
func (a *Archiver) Synced() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.synced {
		close(a.podsListed)
	}
	a.synced = true
	a.listing = false
	for _, j := range a.jobs {
		switch {
		case j.list == a.list:
		case j.stage == done:
			a.forget(j)
		case j.stage == following, j.stage == delegated:
			// Any other finds out by its own read.
			a.markGone(j)
			a.notify(j)
			a.queue(j)
		}
	}
}

// Stale only reports: saving from an old view does no harm.
func (a *Archiver) Stale(cause error) {
	a.metrics.errors.WithLabelValues(opWatch).Inc()
	a.config.Log.Warn("lost the watch on pods", "error", cause)
}
