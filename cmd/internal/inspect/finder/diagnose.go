package finder

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// maxWithEvents is how many live pods of a run have their Events read, beside its culprit. Each takes a list.
	maxWithEvents = 20
	// maxInDepth is how many runs of a list are diagnosed with requests of their own. Older ones go by their status and their pods'.
	maxInDepth  = 50
	readsAtOnce = 8
)

// source leaves out what cannot be read, and a cause then says less.
func (f *Finder) source() diagnose.Source {
	return diagnose.Source{
		Get: func(ctx context.Context, ref stamp.Ref) metav1.Object {
			object, _ := f.live(ctx, ref.Kind, ref.Name)
			return object
		},
		Events: func(ctx context.Context, uid types.UID) []archive.Event {
			events, _ := f.liveEvents(ctx, uid)
			return events
		},
	}
}

// Diagnose gives a run's record the culprit and the cause that its pods show. It returns a record for each of the pods.
func (f *Finder) Diagnose(ctx context.Context, run *archive.Record, pods []*Pod) []*archive.Record {
	o := newOutlines(ctx, f.source(), pods)
	o.readEventsOf(ctx, func(pod *archive.Record) bool { return len(pods) <= maxWithEvents || isInDoubt(pod) })
	o.complete(ctx, run)
	return o.records
}

// diagnoseLive takes a run with its Events.
func (f *Finder) diagnoseLive(ctx context.Context, run diagnose.Run, pods []*Pod) *archive.Record {
	o := newOutlines(ctx, f.source(), pods)
	o.readEventsOf(ctx, isInDoubt)
	run.Children = f.source().Children(ctx, run)
	run.Pods = o.records
	record := diagnose.RunRecord(run, f.Client.Rules())
	o.complete(ctx, record)
	return record
}

// diagnoseEach takes live runs, and the pods of them all.
func (f *Finder) diagnoseEach(ctx context.Context, runs []diagnose.Run, pods []*Pod) []*archive.Record {
	slices.SortFunc(runs, func(a, b diagnose.Run) int {
		return b.Object.GetCreationTimestamp().Compare(a.Object.GetCreationTimestamp().Time)
	})
	records := make([]*archive.Record, len(runs))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	inDepth := 0
	for i, run := range runs {
		records[i] = diagnose.RunRecord(run, f.Client.Rules())
		if records[i].Outcome == archive.Succeeded {
			continue
		}
		own := under(records[i], pods)
		inDepth++
		if inDepth > maxInDepth {
			for _, pod := range own {
				run.Pods = append(run.Pods, pod.Outline())
			}
			records[i] = diagnose.RunRecord(run, f.Client.Rules())
			continue
		}
		reads.Go(func() error {
			run.Events = f.source().Events(ctx, run.Object.GetUID())
			records[i] = f.diagnoseLive(ctx, run, own)
			return nil
		})
	}
	_ = reads.Wait() // No read fails.
	return records
}

// livePodsOf lists the pods only if one of the runs needs them.
func (f *Finder) livePodsOf(ctx context.Context, runs []diagnose.Run) (pods []*Pod) {
	var unsuccessful []*archive.Record
	for _, run := range runs {
		if record := diagnose.RunRecord(run, f.Client.Rules()); record.Outcome != archive.Succeeded {
			unsuccessful = append(unsuccessful, record)
		}
	}
	if len(unsuccessful) == 0 {
		return nil
	}
	err := f.eachLivePod(ctx, "", func(live *corev1.Pod) {
		pod := LivePod(live)
		if slices.ContainsFunc(unsuccessful, func(run *archive.Record) bool { return diagnose.IsUnder(pod.Owners, pod.CreatedAt, run) }) {
			pods = append(pods, LivePod(live.DeepCopy()))
		}
	})
	if err != nil {
		f.warnf("the causes of live runs lack what their pods show: %v", err)
	}
	return pods
}
