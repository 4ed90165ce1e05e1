package finder

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// outlines are the records of a run's pods. Those of live pods start without their Events.
type outlines struct {
	source  diagnose.Source
	records []*archive.Record
	// lackEvents has, beside each record, the pod to make it from again, or nil.
	lackEvents []*diagnose.Pod
}

// newOutlines asks once about each owner that may have deleted some pods.
func newOutlines(ctx context.Context, source diagnose.Source, pods []*Pod) *outlines {
	o := &outlines{source: source, records: make([]*archive.Record, len(pods)), lackEvents: make([]*diagnose.Pod, len(pods))}
	owners := map[types.UID]diagnose.Owner{}
	for i, pod := range pods {
		if pod.Record != nil {
			o.records[i] = pod.Record
			continue
		}
		known := livePod(pod.Live)
		owner := known.SuspectOwner()
		if _, asked := owners[owner.UID]; owner.Exists() && !asked {
			owners[owner.UID] = source.Owner(ctx, owner)
		}
		known.Owner = owners[owner.UID]
		o.records[i] = diagnose.PodRecord(known)
		o.lackEvents[i] = &known
	}
	return o
}

// isInDoubt is true of a pod whose Events can make it the culprit: it may be stuck, or may not have been merely stopped.
func isInDoubt(pod *archive.Record) bool {
	isRunning := pod.Outcome == "" && slices.Contains(pod.Containers(), pod.DefaultContainer)
	return pod.Outcome != archive.Succeeded && !isRunning
}

// readEventsOf takes the newest of the pods that are wanted.
func (o *outlines) readEventsOf(ctx context.Context, isWanted func(*archive.Record) bool) {
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	left := maxWithEvents
	for i, known := range slices.Backward(o.lackEvents) {
		if known == nil || left == 0 || !isWanted(o.records[i]) {
			continue
		}
		left--
		o.lackEvents[i] = nil
		reads.Go(func() error {
			known.Events = o.source.Events(ctx, known.UID)
			o.records[i] = diagnose.PodRecord(*known)
			return nil
		})
	}
	_ = reads.Wait() // No read fails.
}

// complete sees to it that the culprit's cause is the one that the pod has by itself.
func (o *outlines) complete(ctx context.Context, run *archive.Record) {
	diagnose.Complete(run, o.records)
	if run.Culprit != nil {
		o.readEventsOf(ctx, func(pod *archive.Record) bool { return pod.UID == run.Culprit.UID })
		diagnose.Complete(run, o.records)
	}
}
