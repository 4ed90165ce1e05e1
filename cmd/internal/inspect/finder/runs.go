package finder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// DescribeRun is DescribePod for a run that is live.
func (f *Finder) DescribeRun(ctx context.Context, kind stamp.Kind, run kube.Object) (*archive.Record, []archive.Event, error) {
	events, err := f.liveEvents(ctx, run.GetUID())
	record := f.outlineRun(kind, run, events)
	if record.Outcome == "" {
		return record, events, err
	}
	// Events expire. Where the archive is off or cannot be read, those that are left still say something.
	saved, _ := f.Saved(ctx, record.Ref())
	if saved == nil || saved.Outcome != record.Outcome || saved.EventCount == 0 {
		return record, events, err
	}
	kept, keptErr := f.SavedEvents(ctx, saved)
	// Their numbers do not tell, since an Event can come after the save.
	expired := slices.DeleteFunc(kept, func(e archive.Event) bool { return hasEvent(events, e) })
	if len(expired) == 0 && saved.EventCount <= len(events) {
		return record, events, err
	}
	events = slices.Concat(expired, events)
	slices.SortStableFunc(events, func(a, b archive.Event) int { return a.FirstAt.Compare(b.FirstAt) })
	return saved, events, keptErr
}

// hasEvent goes by what stays the same when an Event repeats. The archive keeps times to the second.
func hasEvent(events []archive.Event, wanted archive.Event) bool {
	return slices.ContainsFunc(events, func(e archive.Event) bool {
		return e.Reason == wanted.Reason && e.Message == wanted.Message && e.FirstAt.Unix() == wanted.FirstAt.Unix()
	})
}

func (f *Finder) outlineRun(kind stamp.Kind, run kube.Object, events []archive.Event) *archive.Record {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(run) // What the API server has sent always converts.
	return diagnose.RunRecord(diagnose.Run{Kind: kind, Object: &unstructured.Unstructured{Object: fields}, Events: events}, f.Client.Rules())
}

// Run is a run with what has happened to it.
type Run struct {
	*archive.Record
	// Live is nil if it has gone, and also if that cannot be seen.
	Live      kube.Object
	IsGone    bool
	Events    []archive.Event
	EventsErr error
}

// NamedRun is Named for a run. ref's UID may be empty.
func (f *Finder) NamedRun(ctx context.Context, ref stamp.Ref) (*Run, error) {
	live, liveErr := f.live(ctx, ref.Kind, ref.Name)
	if live != nil && (ref.UID == "" || ref.UID == live.GetUID()) {
		run := &Run{Live: live}
		run.Record, run.Events, run.EventsErr = f.DescribeRun(ctx, ref.Kind, live)
		return run, nil
	}
	if liveErr != nil && kube.Classify(liveErr) != kube.Forbidden {
		return nil, liveErr
	}
	saved, err := f.Saved(ctx, ref)
	switch {
	case saved != nil:
		run := &Run{Record: saved, IsGone: f.Client != nil && liveErr == nil}
		run.Events, run.EventsErr = f.SavedEvents(ctx, saved)
		return run, nil
	case liveErr != nil || err != nil:
		return nil, errors.Join(liveErr, err)
	}
	return nil, fmt.Errorf("%w %s %s%s", ErrNotFound, ref, f.searched(), f.Suggest(ctx, ref))
}

// RunByItsPods is for a run with no record, as under an earlier release. It has no outcome. It is nil if no pod can be found.
func (f *Finder) RunByItsPods(ctx context.Context, ref stamp.Ref) *Run {
	pods, _ := f.Pods(ctx, ref, "", time.Time{}) // The caller has the error for the run.
	for _, pod := range slices.Backward(pods) {
		owner := pod.Owner(ref)
		if ref.UID != "" && owner.UID != ref.UID {
			continue
		}
		record := &archive.Record{
			Kind: ref.Kind, Namespace: f.Namespace, Name: ref.Name, UID: owner.UID, Labels: pod.Outline().Labels,
			Owners: pod.Owners[slices.Index(pod.Owners, owner)+1:], CreatedAt: OfOwner(pods, owner, time.Time{})[0].CreatedAt,
		}
		return &Run{Record: record}
	}
	return nil
}

// HasSavedPods reports whether the archive is known to have a pod of an owner.
func (f *Finder) HasSavedPods(ctx context.Context, owner stamp.Ref) bool {
	found, err := f.searchPods(ctx, api.Query{Owner: owner.String(), Limit: 1})
	return err == nil && len(found.Items) > 0
}

// Saved returns the record of a pod or run, or nil. With no UID it is the newest of that name.
func (f *Finder) Saved(ctx context.Context, ref stamp.Ref) (*archive.Record, error) {
	q, search := api.Query{Name: ref.Name, UID: ref.UID, Limit: 1}, (api.Reader).Search
	if ref.Kind != owners.Pod {
		q.Kind = ref.Kind.GroupKind().Kind
		search = (api.Reader).SearchRuns
	}
	found, err := f.search(ctx, search, q)
	if err != nil || len(found.Items) == 0 {
		return nil, err
	}
	if found.Unreadable > 0 {
		f.warnf("one of those may be a newer %s", ref)
	}
	return found.Items[0], nil
}
