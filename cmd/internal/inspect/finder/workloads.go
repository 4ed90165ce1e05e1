package finder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// LiveOf returns the live runs of a workload as a report names it, and its pods that are under no run.
func (f *Finder) LiveOf(ctx context.Context, workload string) ([]*archive.Record, error) {
	belongs := func(record *archive.Record) bool {
		return strings.EqualFold(report.WorkloadOf(record, f.rules()), workload)
	}
	found, _, err := f.liveRuns(ctx, belongs, belongs)
	return found, err
}

// LiveFailures is LiveOf for all that have failed, in any workload. Failed pods stand in for a run that is gone, or may not be read.
func (f *Finder) LiveFailures(ctx context.Context) ([]*archive.Record, error) {
	mayBeCulprit := func(pod *archive.Record) bool { return pod.Outcome != archive.Succeeded }
	found, strays, err := f.liveRuns(ctx, (*archive.Record).HasFailed, mayBeCulprit)
	for _, pod := range strays {
		record := pod.Outline()
		if record.HasFailed() {
			found = append(found, record)
		}
	}
	return slices.DeleteFunc(found, func(run *archive.Record) bool { return run.Cancelled }), err
}

// liveRuns diagnoses the wanted runs with those of their pods that it is told to hold. Strays are held pods whose run it has not seen.
func (f *Finder) liveRuns(
	ctx context.Context, isWanted, holdsPod func(*archive.Record) bool,
) (found []*archive.Record, strays []*Pod, err error) {
	if f.Client == nil {
		return nil, nil, nil
	}
	rules := f.Client.Rules()
	isTop := func(record *archive.Record) bool {
		top, _ := report.RunOf(record.Ref(), record.Owners, rules)
		return top == record.Ref()
	}
	var pods []*Pod
	err = f.eachLivePod(ctx, "", func(live *corev1.Pod) {
		switch record := LivePod(live).Outline(); {
		case isTop(record) && isWanted(record):
			found = append(found, record)
		case !isTop(record) && holdsPod(record):
			pods = append(pods, LivePod(live.DeepCopy()))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	var runs []diagnose.Run
	seen := sets.New[types.UID]()
	// A kind that the caller may not list is not one that they run.
	_, err = f.Client.EachRun(ctx, kube.Query{Form: kube.Whole, Namespace: f.Namespace}, func(kind stamp.Kind, object kube.Object) error {
		seen.Insert(object.GetUID())
		run := diagnose.RunOf(kind, object)
		if record := diagnose.RunRecord(run, rules); isTop(record) && isWanted(record) {
			runs = append(runs, run)
		}
		return nil
	})
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(pod.Live); owner != nil && !seen.Has(owner.UID) {
			strays = append(strays, pod)
		}
	}
	return append(found, f.diagnoseEach(ctx, runs, pods)...), strays, err
}

// WorkloadOf names the workload in which a pod or a run counts, or the newest pod of any other owner. It is empty if none is found.
func (f *Finder) WorkloadOf(ctx context.Context, ref stamp.Ref) (string, error) {
	record, err := f.Telling(nil).sampleOf(ctx, ref)
	if record == nil {
		return "", err
	}
	return report.WorkloadOf(record, f.Client.Rules()), nil
}

// sampleOf prefers what a report goes by: a run's own record, and then those of its pods.
func (f *Finder) sampleOf(ctx context.Context, ref stamp.Ref) (*archive.Record, error) {
	if ref.Kind == stamp.Pod {
		pod, err := f.Named(ctx, ref.Name, "")
		if err != nil {
			return nil, unlessNotFound(err)
		}
		return pod.Outline(), nil
	}
	isRun := f.Client.Rules().Rule(ref.Kind).IsRun()
	if isRun {
		// One who may not read the run may still list its pods.
		saved, _ := f.Saved(ctx, ref)
		if saved != nil {
			return saved, nil
		}
	}
	pods, err := f.searchPods(ctx, api.Query{Owner: ref.String(), Limit: 1})
	switch {
	case err != nil:
		return nil, err
	case len(pods.Items) > 0:
		return pods.Items[0], nil
	case !isRun:
		return nil, nil
	}
	run, err := f.NamedRun(ctx, ref)
	if err != nil {
		return nil, unlessNotFound(err)
	}
	return run.Record, nil
}

func unlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// RunsOf returns the latest runs of a scheduler such as a CronJob, live or archived, newest first.
func (f *Finder) RunsOf(ctx context.Context, scheduler stamp.Ref, limit int) ([]*archive.Record, error) {
	var live []diagnose.Run
	q := kube.Query{Form: kube.Whole, Namespace: f.Namespace}
	// A kind that the caller may not list is not one that they run.
	_, err := f.Client.EachRun(ctx, q, func(kind stamp.Kind, run kube.Object) error {
		if owner := stamp.RefTo(stamp.OwnerOf(run.GetOwnerReferences())); owner.Kind == scheduler.Kind && owner.Name == scheduler.Name {
			live = append(live, diagnose.RunOf(kind, run))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	saved, err := f.search(ctx, (api.Reader).SearchRuns, api.Query{Owner: scheduler.String(), Limit: limit})
	if err != nil && !IsOff(err) {
		f.warnf("runs that have gone are missing: %v", err)
	}
	runs := cmp.Or(saved, &api.Records{}).Items
	live = slices.DeleteFunc(live, func(run diagnose.Run) bool {
		return slices.ContainsFunc(runs, func(record *archive.Record) bool { return record.UID == run.Object.GetUID() })
	})
	runs = append(runs, f.diagnoseEach(ctx, live, f.livePodsOf(ctx, live))...)
	slices.SortFunc(runs, func(a, b *archive.Record) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.Name, a.Name))
	})
	return runs[:min(len(runs), limit)], nil
}

// schedulers has, for a kind of run, the kind whose name people give in its place.
var schedulers = map[string]string{"Job": "CronJob", "Workflow": "CronWorkflow", "SparkApplication": "ScheduledSparkApplication"}

// Suggest ends a message that a run was not found. It is empty unless a scheduler has, or had, that name.
func (f *Finder) Suggest(ctx context.Context, run stamp.Ref) string {
	kind := run.Kind.GroupKind()
	kind.Kind = schedulers[kind.Kind]
	if kind.Kind == "" {
		return ""
	}
	scheduler := stamp.Ref{Kind: stamp.Kind(kind.String()), Name: run.Name}
	// What cannot be read gives no suggestion.
	live, _ := f.live(ctx, scheduler.Kind, run.Name)
	if live == nil && !f.HasSavedPods(ctx, scheduler) {
		return ""
	}
	return "; did you mean " + strings.ToLower(scheduler.String()) + "?"
}
