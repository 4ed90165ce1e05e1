package archiver

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
)

// ending is one account of how a pod ended. An agent, an archiver and the bucket may each have another.
type ending struct {
	// pod is the last state that was seen.
	pod     *corev1.Pod
	waiting []archive.Waiting
	// interrupted says that it was deleted before it finished, and unseen that this is a guess.
	interrupted, unseen bool
	// stored is the record that has this account, or nil.
	stored *archive.Record
}

// addsTo reports whether e knows more than another account. Nothing adds to a finish, and a guess adds to nothing.
func (e ending) addsTo(other ending) bool {
	switch {
	case podstate.HasFinished(other.pod), e.unseen:
		return false
	case podstate.HasFinished(e.pod):
		return true
	}
	order, err := resourceversion.CompareResourceVersion(e.pod.ResourceVersion, other.pod.ResourceVersion)
	if err != nil {
		// The outline of a pod that was never read has no version.
		return e.pod.ResourceVersion != ""
	}
	return order > 0
}

// readEarlier returns the pod's record, or nil. One of a later format is an error, so that it is not overwritten.
func (a *Archiver) readEarlier(ctx context.Context, pod archive.Folder) (*archive.Record, error) {
	earlier, err := a.config.Store.Record(ctx, pod)
	if errors.Is(err, store.ErrUnreadable) && !errors.Is(err, archive.ErrLaterFormat) {
		return nil, nil
	}
	return earlier, err
}

// bestEnding returns the account of earlier, which may be nil, unless e adds to that.
func (a *Archiver) bestEnding(ctx context.Context, e ending, earlier *archive.Record) (ending, error) {
	if earlier == nil {
		return e, nil
	}
	manifest, err := a.config.Store.Manifest(ctx, earlier.Folder())
	if err != nil && !store.IsAbsent(err) {
		return e, err
	}
	stored := ending{pod: &corev1.Pod{}, stored: earlier, interrupted: earlier.Reason == reasonDeleted}
	if json.Unmarshal(manifest, stored.pod) != nil {
		// The record still says how the pod ended.
		stored.pod = e.pod
	}
	if e.addsTo(stored) {
		return e, nil
	}
	return stored, nil
}

// addRecord gives a record its cause, and stores it. earlier may be nil.
func (a *Archiver) addRecord(ctx context.Context, record, earlier *archive.Record, e ending) error {
	events, err := a.eventsOf(ctx, record, earlier)
	if err != nil {
		return err
	}
	if record.Cause == "" {
		why := a.causeOf(ctx, record, e, events)
		record.Cause = why.Text
		record.EndedBy = why.By
	}
	// A container that never started has nothing else to show.
	for i, log := range record.Logs {
		if log.State == archive.NeverStarted {
			record.Logs[i].Cause = record.Cause
		}
	}
	manifest, err := manifestOf(e.pod)
	if err != nil {
		return err
	}
	return a.config.Store.Add(ctx, record, manifest, events)
}

func (a *Archiver) eventsOf(ctx context.Context, record, earlier *archive.Record) ([]archive.Event, error) {
	events := a.events.Of(ctx, eventlog.Object{Namespace: record.Namespace, UID: record.UID})
	if earlier == nil || earlier.EventCount <= len(events) {
		return events, nil
	}
	stored, err := a.config.Store.Events(ctx, earlier)
	if errors.Is(err, store.ErrUnreadable) {
		return events, nil
	}
	return stored, err
}

func (a *Archiver) causeOf(ctx context.Context, record *archive.Record, e ending, events []archive.Event) diagnose.Cause {
	known := diagnose.Pod{Pod: e.pod, Waiting: record.Waiting, Interrupted: e.interrupted, EndUnseen: e.unseen, Events: events}
	if len(record.Owners) > 0 && e.interrupted {
		known.OwnerEvents = a.ownerEvents(ctx, record)
		known.Job = a.jobOf(ctx, record)
	}
	return diagnose.OfPod(known)
}

// ownerEventWait is how long after a delete its controller's Event may take. A pod with no node goes at once.
const ownerEventWait = time.Second

func (a *Archiver) ownerEvents(ctx context.Context, record *archive.Record) []archive.Event {
	if record.Node == "" {
		select {
		case <-time.After(min(time.Until(record.FinishedAt.Add(time.Second+ownerEventWait)), ownerEventWait)):
		case <-ctx.Done():
		}
	}
	return a.events.Of(ctx, eventlog.Object{Namespace: record.Namespace, UID: record.Owners[0].UID})
}

// jobOf returns a pod's Job. Where it cannot, the cause says less.
func (a *Archiver) jobOf(ctx context.Context, record *archive.Record) *batchv1.Job {
	owner := record.Owners[0]
	if owner.Kind != owners.Job {
		return nil
	}
	job, _ := get[*batchv1.Job](ctx, a.config.Client, kube.Query{Kind: owners.Job, Form: kube.Whole, Namespace: record.Namespace}, owner.Name)
	if job == nil || job.UID != owner.UID {
		return nil
	}
	return job
}
