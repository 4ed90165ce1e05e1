package commit

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Offer is a pod that has ended, as one source of logs knows it.
type Offer struct {
	Ending       podstate.Ending
	NamespaceUID types.UID
	// Logs has each container's last attempt, and any others. Their bodies are read in this order, at most once.
	Logs []Log
	// Unproven says that only the sender claims that the pod ran on its node. A stored record may say otherwise.
	Unproven bool
}

// Log is one attempt. Its place among the others, and its digest, are for Commit to set.
type Log struct {
	archive.Log
	// Body is nil if there is no text.
	Body Body
}

// Body is the text of a log. It stays the caller's to close.
type Body interface {
	Pack(to *scratch.Buffer) (scratch.Packed, error)
	CopyTo(to *scratch.Text) error
}

// unwritten stands for the digest of an offered text until that has been written.
const unwritten = "unwritten"

func (l Log) describe() archive.Log {
	log := l.Log
	log.Cause = clipCause(log.Cause)
	log.Reason = archive.Clip(log.Reason)
	log.Message = archive.Clip(log.Message)
	log.Previous = false
	log.Digest = ""
	if l.Body != nil {
		log.Digest = unwritten
	}
	return log
}

// isFlawless reports whether no stored copy could add to the offer, so that none need be looked for.
func (o Offer) isFlawless() bool {
	if o.Unproven || o.Ending.Interrupted || !podstate.HasFinished(o.Ending.Pod) || podstate.HasInterimCopy(o.Ending.Pod) {
		return false
	}
	attempts := map[string]int32{}
	for _, log := range o.Logs {
		if log.State == archive.NeverStarted {
			continue
		}
		attempts[log.Container]++
		if log.State != archive.Saved || log.Attempt != attempts[log.Container] {
			return false
		}
	}
	return true
}

func (o Offer) object() archive.Object { return cluster.RefOf(o.Ending.Pod).Object(o.NamespaceUID) }

// Events has those of pods, runs and their owners.
type Events interface {
	Of(ctx context.Context, object eventlog.Object) []archive.Event
}

// Runs returns nil for one that has gone.
type Runs interface {
	Run(ctx context.Context, namespace string, run stamp.Ref) (kube.Object, error)
}

// evidence gathers what a cause rests on, besides the pod itself.
type evidence struct {
	events Events
	runs   Runs
	clock  clock.Clock
}

func (e evidence) in(namespace string) diagnose.Source {
	return diagnose.Source{
		Get: func(ctx context.Context, run stamp.Ref) metav1.Object {
			object, _ := e.runs.Run(ctx, namespace, run) // Without it, a cause says less.
			return object
		},
		Events: func(ctx context.Context, uid types.UID) []archive.Event {
			return e.events.Of(ctx, eventlog.Object{Namespace: namespace, UID: uid})
		},
	}
}

// ownerEventWait is how long after a delete its controller's Event may take. A pod with no node goes at once.
const ownerEventWait = time.Second

// offered is an offer as a copy that has yet to be written.
type offered struct {
	merge.Copy
	pod    *corev1.Pod
	events []archive.Event
	logs   []Log
}

// describe makes the offer's record. stored are the Events that the bucket has.
func (e evidence) describe(ctx context.Context, offer Offer, stored []archive.Event) *offered {
	pod := diagnose.Pod{Ending: offer.Ending}
	if owner := pod.SuspectOwner(); owner.Exists() {
		if pod.Spec.NodeName == "" {
			e.awaitOwnersEvent(ctx, pod.SeenAt)
		}
		pod.Owner = e.in(pod.Namespace).Owner(ctx, owner)
	}
	for _, log := range offer.Logs {
		pod.Attempts = append(pod.Attempts, log.Log)
	}
	pod.Events = e.events.Of(ctx, eventlog.Object{Namespace: pod.Namespace, UID: pod.UID})
	if len(stored) > len(pod.Events) {
		pod.Events = stored
	}
	record := diagnose.PodRecord(pod)
	record.NamespaceUID = offer.NamespaceUID
	record.EventCount = len(pod.Events)
	record.Logs = nil
	for _, log := range offer.Logs {
		record.Logs = append(record.Logs, log.describe())
	}
	described := merge.Copy{Record: record, End: merge.EndOf(pod.Pod, pod.Unseen)}
	return &offered{Copy: described, pod: pod.Pod, events: pod.Events, logs: offer.Logs}
}

func (e evidence) awaitOwnersEvent(ctx context.Context, deletedAt time.Time) {
	select {
	case <-e.clock.After(min(ownerEventWait-e.clock.Since(deletedAt), ownerEventWait)):
	case <-ctx.Done():
	}
}
