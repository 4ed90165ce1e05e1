package finder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// DescribeRun is DescribePod for a run that is live. Its culprit and cause follow from its pods, live or archived.
func (f *Finder) DescribeRun(ctx context.Context, kind stamp.Kind, run kube.Object) (*archive.Record, []archive.Event, error) {
	known := diagnose.RunOf(kind, run)
	record := diagnose.RunRecord(known, f.Client.Rules())
	events, err := f.liveEvents(ctx, run.GetUID())
	var saved *archive.Record
	if record.Outcome != "" {
		// Where the archive is off or cannot be read, what is live still says something.
		saved, _ = f.Saved(ctx, record.Ref())
	}
	isSaved := saved != nil && saved.Outcome == record.Outcome
	if isSaved {
		events, err = f.withExpiredEvents(ctx, saved, events, err)
	}
	if record.Outcome != archive.Succeeded {
		pods, _ := f.Telling(nil).PodsOfRun(ctx, record) // Without them, the cause says less.
		known.Events = events
		record = f.diagnoseLive(ctx, known, pods)
		// The runs under it may have gone since.
		if isSaved && isDecisive(saved) && record.Reported != nil && !isDecisive(record) {
			record.Reported = saved.Reported
			f.Diagnose(ctx, record, pods)
		}
	}
	if saved != nil {
		record.Expiry = saved.Expiry
		record.Erased = saved.Erased
	}
	return record, events, err
}

func isDecisive(run *archive.Record) bool { return run.Reported != nil && run.Reported.Decisive }

// withExpiredEvents adds to a run's live Events those that only its copy has.
func (f *Finder) withExpiredEvents(
	ctx context.Context, saved *archive.Record, live []archive.Event, liveErr error,
) ([]archive.Event, error) {
	if saved.EventCount == 0 {
		return live, liveErr
	}
	kept, err := f.SavedEvents(ctx, saved)
	// Their numbers do not tell, since an Event can come after the save.
	expired := slices.DeleteFunc(kept, func(e archive.Event) bool { return hasEvent(live, e) })
	if len(expired) == 0 && saved.EventCount <= len(live) {
		return live, liveErr
	}
	events := slices.Concat(expired, live)
	slices.SortStableFunc(events, func(a, b archive.Event) int { return a.FirstAt.Compare(b.FirstAt) })
	return events, err
}

// PodsOfRun is Pods for one run, and not for the others of its name.
func (f *Finder) PodsOfRun(ctx context.Context, run *archive.Record) ([]*Pod, error) {
	pods, err := f.Pods(ctx, run.Ref(), "", time.Time{})
	return under(run, pods), err
}

func under(run *archive.Record, pods []*Pod) (own []*Pod) {
	for _, pod := range pods {
		if diagnose.IsUnder(pod.Owners, pod.CreatedAt, run) {
			own = append(own, pod)
		}
	}
	return own
}

// hasEvent goes by what stays the same when an Event repeats. The archive keeps times to the second.
func hasEvent(events []archive.Event, wanted archive.Event) bool {
	return slices.ContainsFunc(events, func(e archive.Event) bool {
		return e.Reason == wanted.Reason && e.Message == wanted.Message && e.FirstAt.Unix() == wanted.FirstAt.Unix()
	})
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
		outline := pod.Outline()
		record := &archive.Record{
			Kind: ref.Kind, Namespace: f.Namespace, Name: ref.Name, UID: owner.UID, Labels: outline.Labels, Group: outline.Group,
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
