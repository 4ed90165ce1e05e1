package finder

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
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
	known := livePod(pod)
	var err error
	known.Events, err = f.liveEvents(ctx, pod.UID)
	if owner := known.SuspectOwner(); owner.Exists() {
		known.Owner = f.source().Owner(ctx, owner)
	}
	return diagnose.PodRecord(known), known.Events, err
}

func livePod(pod *corev1.Pod) diagnose.Pod {
	return diagnose.Pod{Ending: podstate.Ending{Pod: pod, Interrupted: podstate.WasInterrupted(pod), NodeLost: podstate.IsOnLostNode(pod)}}
}

// Outline is DescribePod with no request.
func (p *Pod) Outline() *archive.Record {
	if p.Record != nil {
		return p.Record
	}
	return diagnose.PodRecord(livePod(p.Live))
}

func (f *Finder) liveEvents(ctx context.Context, uid types.UID) (events []archive.Event, err error) {
	found, err := f.Client.Events(ctx, f.Namespace, uid)
	for i := range found {
		events = append(events, archive.EventOf(&found[i]))
	}
	slices.SortStableFunc(events, func(a, b archive.Event) int { return a.FirstAt.Compare(b.FirstAt) })
	return events, err
}
