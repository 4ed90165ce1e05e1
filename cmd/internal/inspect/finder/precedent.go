package finder

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

// Precedent is what the archive has of the workload of a pod or run.
type Precedent struct {
	*api.Precedent
	Workload string
}

// Precedent counts the subject's own run among those with its signature, whether or not the archive has it yet.
// now stands in for the finish of one that has none.
func (f *Finder) Precedent(ctx context.Context, subject *archive.Record, now time.Time) (Precedent, error) {
	client, err := f.Archive()
	if err != nil {
		return Precedent{}, err
	}
	rules := f.rules()
	top := subject.Ref()
	if !subject.IsRun() {
		subject = f.WithAllOwners(ctx, subject)
		top, _ = report.RunOf(top, subject.Owners, rules)
	}
	q := api.Query{
		Namespace: f.Namespace, Workload: report.WorkloadOf(subject, rules), Traits: api.Traits{Signature: subject.Signature},
		UID: top.UID, Until: cmp.Or(subject.FinishedAt, now),
	}
	found, err := client.Precedent(ctx, q)
	if err != nil {
		return Precedent{}, err
	}
	// A pod may know its top run only by name, and that run ends after it.
	isCounted := found.HasSubject || (top.UID == "" && !found.Seen.LastAt.Before(q.Until))
	if !isCounted {
		found.Seen.Add(q.Until.UTC().Truncate(time.Second))
	}
	return Precedent{Precedent: found, Workload: q.Workload}, nil
}

// clockSkew is allowed between a run's times and those of its pods, which come from their nodes.
const clockSkew = time.Hour

// Counterpart returns the pod of a run that succeeded which had the work of a failed one. None is an error.
func (f *Finder) Counterpart(ctx context.Context, failed *archive.Record, container string, success *report.Run) (*archive.Record, error) {
	var pod *archive.Record
	var err error
	if success.Kind == stamp.Pod {
		pod, err = f.Saved(ctx, success.Ref)
	} else {
		pod, err = f.counterpartUnder(ctx, failed, container, success)
	}
	if pod == nil && err == nil {
		return nil, fmt.Errorf("the archive has no pod of %s that did the same work", success.Ref)
	}
	return pod, err
}

func (f *Finder) counterpartUnder(
	ctx context.Context, failed *archive.Record, container string, success *report.Run,
) (*archive.Record, error) {
	found, err := f.searchPods(ctx, api.Query{
		Owner: success.String(), Outcomes: []string{archive.Succeeded}, Limit: maxPods,
		Since: success.StartedAt.Add(-clockSkew), Until: success.FinishedAt.Add(clockSkew),
	})
	if err != nil {
		return nil, err
	}
	run := f.OutlineOf(success)
	own := slices.DeleteFunc(found.Items, func(pod *archive.Record) bool { return !diagnose.IsUnder(pod.Owners, pod.CreatedAt, run) })
	return diagnose.Counterpart(failed, container, own), nil
}

// OutlineOf returns enough of a run's record to ask for its pods or its manifest.
func (f *Finder) OutlineOf(run *report.Run) *archive.Record {
	return &archive.Record{
		Kind: run.Kind, Namespace: f.Namespace, Name: run.Name, UID: run.UID, CreatedAt: run.StartedAt, FinishedAt: run.FinishedAt,
	}
}
