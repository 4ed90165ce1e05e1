package alert

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// lateAfter is how long after its end a save counts as part of a backlog.
const lateAfter = time.Minute

// Witness hears of what ends in the cluster, and of what is saved. It is safe for concurrent use, and makes no request.
//
// It takes successes from the watches. So it knows of one that is never saved, and of one that waits behind an earlier failure.
type Witness struct {
	rules     *owners.Table
	successes *successes
	unsaved   *unsavedPods
	agenda    *agenda
	// troubleAt is when the watches last showed a failure that is to be saved, in Unix seconds.
	troubleAt atomic.Int64
}

func newWitness(rules *owners.Table, now time.Time) *Witness {
	return &Witness{rules: rules, successes: newSuccesses(now), unsaved: &unsavedPods{}, agenda: &agenda{}}
}

// NotePod takes each state of each stamped pod.
func (w *Witness) NotePod(pod *corev1.Pod) {
	hasEnded := podstate.HasFinished(pod) || pod.DeletionTimestamp != nil
	if !hasEnded || podstate.AskingStamp(pod) == nil {
		return
	}
	self := stamp.Ref{Kind: stamp.Pod, Name: pod.Name, UID: pod.UID}
	run, _ := report.RunOf(self, diagnose.OwnersOf(pod), w.rules)
	hasSucceeded := pod.Status.Phase == corev1.PodSucceeded
	if run == self && hasSucceeded {
		// Its creation stands in for a finish that it lacks, since it may be long over.
		w.noteIfSuccess(diagnose.PodRecord(diagnose.Pod{Ending: podstate.Ending{
			Pod: pod, Interrupted: podstate.WasInterrupted(pod), SeenAt: pod.CreationTimestamp.Time,
		}}))
	}
	if podstate.IsMarked(pod) || !podstate.Covers(pod) {
		w.unsaved.remove(pod.UID)
		return
	}
	if !hasSucceeded {
		w.NoteFailure()
	}
	if run != self {
		w.unsaved.add(pod.UID, nameOf(pod.Namespace, run))
	}
}

// NoteGonePod takes the last state of a stamped pod.
func (w *Witness) NoteGonePod(last *corev1.Pod) {
	w.NotePod(last)
	w.unsaved.noteGone(last.UID)
}

// NoteSuccess takes the record of a top-level run, whether or not that is to be saved.
func (w *Witness) NoteSuccess(run *archive.Record) { w.noteIfSuccess(run) }

// NoteFailure says that a pod or a top-level run has ended in any other way.
func (w *Witness) NoteFailure() { w.troubleAt.Store(time.Now().Unix()) }

func (w *Witness) noteIfSuccess(record *archive.Record) {
	if record.Outcome == archive.Succeeded && isRun(record, w.rules) {
		w.successes.add(idOf(record.Namespace, report.WorkloadOf(record, w.rules)), store.EndOf(record))
	}
}

// noteSaved takes each copy of the journal, whichever replica has made it.
func (w *Witness) noteSaved(saved *store.Saved) {
	w.noteIfSuccess(saved.Record)
	w.unsaved.noteSaved(saved.UID)
	namespace := saved.Object().In()
	switch {
	case saved.Erased != nil:
		w.agenda.askAfterErasure(namespace)
		return
	case saved.IsImported(), saved.Service && runOf(saved.Record, w.rules) == saved.Ref():
		return
	case saved.Outcome != archive.Succeeded:
		// A pod's run cannot have ended before the pod was made.
		since := saved.CreatedAt
		if saved.IsRun() {
			since = saved.FinishedAt
		}
		w.agenda.ask(namespace, since)
	}
	// The success that follows a pod which has gone is known only once its agent has sent it too.
	if !saved.IsRun() && isRun(saved.Record, w.rules) && saved.Newest().Header.SavedAt.Sub(saved.FinishedAt) > lateAfter {
		w.agenda.awaitBacklog(namespace)
	}
}

// expectsNews reports whether a failure is likely to be saved just now.
func (w *Witness) expectsNews() bool {
	const savingTime = 30 * time.Second
	return time.Since(time.Unix(w.troubleAt.Load(), 0)) < savingTime
}

// runOf is the top-level run of a pod. A run, and a pod under none, stand for themselves.
func runOf(record *archive.Record, rules *owners.Table) stamp.Ref {
	run, _ := report.TopOf(record, rules)
	return run
}

// isRun is also true of a pod under no run, unless it is a service's or another pod's helper. No success would follow those.
func isRun(record *archive.Record, rules *owners.Table) bool {
	if record.IsRun() {
		return true
	}
	isHelper := len(record.Owners) > 0 && record.Owners[0].Kind == stamp.Pod
	return runOf(record, rules) == record.Ref() && !record.Service && !isHelper
}
