package archiver

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
)

// witnessPeriod is how often the bucket is asked for one record that it is known to have.
const witnessPeriod = 5 * time.Second

// checkMark removes a mark for which this archive has no copy, as after a new volume or bucket.
// It returns errHasCopy for one that stands.
func (a *Archiver) checkMark(ctx context.Context, j *job) error {
	hasCopy, err := a.hasRecord(ctx, j.folder())
	if err != nil {
		return err
	}
	if hasCopy {
		a.setWitness(j.folder())
		return errHasCopy
	}
	if err := a.cluster.unmark(ctx, j.podRef); err != nil {
		return err
	}
	a.config.Log.Warn("the archive lacks a pod that was marked as saved; saving it again", "namespace", j.namespace, "pod", j.name)
	a.mu.Lock()
	defer a.mu.Unlock()
	j.marked = false
	return nil
}

func (a *Archiver) hasRecord(ctx context.Context, pod archive.Folder) (bool, error) {
	record, err := a.config.Store.Record(ctx, pod)
	if errors.Is(err, store.ErrUnreadable) {
		return errors.Is(err, archive.ErrLaterFormat), nil
	}
	return record != nil, err
}

func (a *Archiver) setWitness(pod archive.Folder) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.witness == "" {
		a.witness = pod
	}
}

// keepWitnessing checks every mark again if the bucket is emptied or replaced while the archiver runs.
func (a *Archiver) keepWitnessing(ctx context.Context) {
	mustCheck := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		mustCheck = mustCheck || a.lostWitness(ctx)
		if !mustCheck {
			return
		}
		a.runs.recheck()
		err := a.cluster.eachStampedPod(ctx, a.recheck)
		mustCheck = err != nil
		if err != nil && ctx.Err() == nil {
			a.metrics.errors.WithLabelValues(opWatch).Inc()
			a.config.Log.Warn("could not list the pods to check their marks; will retry", "error", err)
		}
	}, witnessPeriod)
}

func (a *Archiver) lostWitness(ctx context.Context) bool {
	a.mu.Lock()
	witness := a.witness
	a.mu.Unlock()
	if witness == "" {
		return false
	}
	// A bucket that fails has not been shown to be empty.
	if hasCopy, err := a.hasRecord(ctx, witness); hasCopy || err != nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.witness = ""
	return true
}

func (a *Archiver) recheck(pod *corev1.Pod) {
	if !podstate.IsMarked(pod) || pod.DeletionTimestamp != nil || !podstate.Covers(pod) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if j := a.jobs[pod.UID]; j != nil && j.stage == done {
		a.forget(j)
	}
	if a.jobs[pod.UID] == nil {
		a.add(pod, false)
	}
}
