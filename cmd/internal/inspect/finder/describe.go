package finder

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// DescribePod returns its record, or one made from its status, which has no outcome while the pod runs. Only the Events can fail.
func (f *Finder) DescribePod(ctx context.Context, pod *Pod) (*archive.Record, []archive.Event, error) {
	// Events expire, and a status forgets. Where the archive cannot be read, they still say something.
	if pod.Live != nil && (!podstate.IsMarked(pod.Live) || f.readRecord(ctx, pod) != nil) {
		return f.describeLivePod(ctx, pod.Live)
	}
	events, err := f.SavedEvents(ctx, pod.Record)
	return pod.Record, events, err
}

// SavedEvents returns those that go with a record from the archive.
func (f *Finder) SavedEvents(ctx context.Context, record *archive.Record) ([]archive.Event, error) {
	client, err := f.Archive()
	if err != nil {
		return nil, err
	}
	return client.Events(ctx, record)
}

func (f *Finder) describeLivePod(ctx context.Context, pod *corev1.Pod) (*archive.Record, []archive.Event, error) {
	events, err := f.liveEvents(ctx, pod.UID)
	known := diagnose.Pod{Pod: pod, Events: events}
	if owner := stamp.OwnerOf(pod.OwnerReferences); owner != nil && pod.DeletionTimestamp != nil && err == nil {
		known.OwnerEvents, err = f.liveEvents(ctx, owner.UID)
	}
	return recordOf(known), events, err
}

// Outline is DescribePod with no request.
func (p *Pod) Outline() *archive.Record {
	if p.Record != nil {
		return p.Record
	}
	return recordOf(diagnose.Pod{Pod: p.Live})
}

func recordOf(pod diagnose.Pod) *archive.Record {
	why := diagnose.OfPod(pod)
	record := &archive.Record{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels, Owners: podstate.Owners(pod.Pod),
		Node: pod.Spec.NodeName, CreatedAt: pod.CreationTimestamp.UTC(), Cause: why.Text, EndedBy: why.By,
	}
	if podstate.HasFinished(pod.Pod) {
		record.Outcome = podstate.Outcome(pod.Pod, podstate.WasInterrupted(pod.Pod)).String()
		record.FinishedAt, _ = verdict.Observe(owners.Pod, pod.Pod, owners.Builtin()).FinishTime(time.Time{})
	}
	for _, status := range podstate.Statuses(pod.Pod) {
		attempts := podstate.Attempts(&status)
		for i, attempt := range slices.Backward(attempts) {
			log := archive.Log{Container: status.Name, Attempt: attempt.Restart + 1, Previous: i < len(attempts)-1}
			if attempt.End == nil {
				log.StartedAt = attempt.StartedAt.UTC()
			}
			log.SetEnd(attempt.End)
			record.Logs = append(record.Logs, log)
		}
	}
	return record
}

func (f *Finder) liveEvents(ctx context.Context, uid types.UID) (events []archive.Event, err error) {
	var list corev1.EventList
	selector := fields.OneTermEqualSelector("involvedObject.uid", string(uid)).String()
	err = f.Client.Core.Get().Namespace(f.Namespace).Resource("events").Param("fieldSelector", selector).Do(ctx).Into(&list)
	for i := range list.Items {
		events = append(events, archive.EventOf(&list.Items[i]))
	}
	slices.SortStableFunc(events, func(a, b archive.Event) int { return a.FirstAt.Compare(b.FirstAt) })
	return events, err
}
