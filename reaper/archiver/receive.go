package archiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
)

// receive stores a pod that a node's agent hands over, and marks it. logs has the text of each of the delivery's logs.
func (a *Archiver) receive(ctx context.Context, node string, d *delivery.Delivery, pod *corev1.Pod, logs io.Reader) error {
	ref := podRef{namespace: pod.Namespace, name: pod.Name, uid: pod.UID}
	known, err := a.vouchFor(ctx, node, ref)
	if err != nil {
		return err
	}
	if !podstate.Asks(pod) {
		return server.ErrUnwanted
	}
	if err := a.checkRoom(node, pod.Namespace, d.Gone || d.Interrupted); err != nil {
		return err
	}
	namespace, err := a.namespaces.of(ctx, pod.Namespace, pod.CreationTimestamp.Time, known.seenAt)
	if errors.Is(err, errNothingLeft) && d.NamespaceUID == "" {
		a.reportLost(ref, err)
		return server.ErrUnwanted
	}
	if errors.Is(err, errNothingLeft) {
		namespace = d.NamespaceUID
	} else if err != nil {
		return err
	}
	e := known.endingOf(d, pod)
	record := recordOf(e, namespace, podstate.Outcome(e.pod, e.interrupted), d.EndedAt)
	if !record.HasValidKeys() {
		return fmt.Errorf("%w: the pod's names or times make no key", server.ErrInvalid)
	}
	how, err := a.storeDelivery(ctx, record, d, e, logs)
	if errors.Is(err, store.ErrBucket) {
		a.noteRefusal(node, pod.Namespace)
	}
	a.noteBucket(err)
	if err != nil {
		return err
	}
	if how == deliveredWhole && !d.Gone && !known.gone {
		if err := a.cluster.mark(ctx, ref); err != nil {
			return err
		}
	}
	if how == deliveredInPart {
		a.config.Log.Warn("an agent lacks a log; asking the kubelet", "node", node, "namespace", pod.Namespace, "pod", pod.Name)
	}
	a.setWitness(record.Folder())
	a.noteDelivery(node, ref, how)
	return nil
}

// checkRoom refuses a node's agent the pods of a namespace that has used its share of the volume.
func (a *Archiver) checkRoom(node, namespace string, leaving bool) error {
	if a.config.Store.HasRoomFor(namespace, leaving) {
		return nil
	}
	a.noteRefusal(node, namespace)
	return fmt.Errorf("%w: %w", server.ErrBusy, errNoRoom)
}

// sighting is what the archiver knows of a pod from the API server.
type sighting struct {
	seenAt            time.Time
	interrupted, gone bool
	// last is in protobuf, and nil unless the pod is going.
	last []byte
}

// endingOf prefers what the archiver has seen to the guess of an agent that was not watching.
func (s sighting) endingOf(d *delivery.Delivery, pod *corev1.Pod) ending {
	delivered := ending{pod: pod, waiting: d.Waiting, interrupted: d.Interrupted || s.interrupted, unseen: d.EndUnseen}
	seen := ending{pod: &corev1.Pod{}, waiting: d.Waiting, interrupted: s.interrupted}
	if d.EndUnseen && s.last != nil && seen.pod.Unmarshal(s.last) == nil {
		return seen
	}
	return delivered
}

var errAnotherNodes = fmt.Errorf("%w: the pod ran on another node", server.ErrForbidden)

// vouchFor checks that a pod ran on a node. Of one that went while no archiver was watching, only a record can say otherwise.
func (a *Archiver) vouchFor(ctx context.Context, node string, pod podRef) (sighting, error) {
	if known, err := a.watched(node, pod); err != nil || !known.seenAt.IsZero() {
		return known, err
	}
	known := sighting{seenAt: time.Now()}
	live, err := a.cluster.pod(ctx, pod.namespace, pod.name)
	switch {
	case err != nil:
		return known, err
	case live == nil || live.UID != pod.uid:
		known.gone = true
	case live.Spec.NodeName != node:
		return known, errAnotherNodes
	case !podstate.HasFinished(live) && live.DeletionTimestamp == nil:
		return known, fmt.Errorf("%w: the pod has not ended", server.ErrInvalid)
	case !podstate.Asks(live):
		return known, server.ErrUnwanted
	}
	return known, nil
}

// watched returns the zero sighting for a pod that has no job.
func (a *Archiver) watched(node string, pod podRef) (sighting, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	j := a.jobs[pod.uid]
	switch {
	case j == nil:
		return sighting{}, nil
	case j.node != node || j.podRef != pod:
		return sighting{}, errAnotherNodes
	}
	return sighting{seenAt: j.seenAt, interrupted: j.interrupted, gone: j.gone, last: j.last}, nil
}

var errBeingWritten = errors.New("the pod is being saved already")

// claim keeps a delivery and a job from writing one pod at once.
func (a *Archiver) claim(pod types.UID) (release func(), err error) {
	if _, taken := a.writing.LoadOrStore(pod, true); taken {
		return nil, errBeingWritten
	}
	return func() { a.writing.Delete(pod) }, nil
}

// storeDelivery adds to what the bucket has of the pod, and writes nothing if it adds nothing.
func (a *Archiver) storeDelivery(
	ctx context.Context, record *archive.Record, d *delivery.Delivery, e ending, logs io.Reader,
) (handover, error) {
	release, err := a.claim(record.UID)
	if err != nil {
		return undelivered, fmt.Errorf("%w: %w", server.ErrBusy, err)
	}
	defer release()
	earlier, err := a.readEarlier(ctx, record.Folder())
	if err != nil {
		return undelivered, err
	}
	if earlier != nil && earlier.Node != record.Node {
		return undelivered, errAnotherNodes
	}
	e, err = a.bestEnding(ctx, e, earlier)
	if err != nil {
		return undelivered, err
	}
	if e.stored != nil {
		record = e.stored.WithoutLogs()
	}
	all := newAttempts(e.pod, d, earlier)
	for _, delivered := range d.Logs {
		delivered.Log = all.place(delivered.Log)
		stored, err := a.storeDelivered(ctx, destinationOf(record), delivered, all.at(delivered.Log), io.LimitReader(logs, delivered.Packed))
		if err != nil {
			return undelivered, err
		}
		all.set(all.withEnd(stored))
	}
	how := all.fillIn(record)
	if e.stored != nil && e.stored.HasSameLogs(record) {
		return how, nil
	}
	if earlier != nil {
		record.KeepEnds(earlier)
	}
	if earlier != nil && !podstate.HasFinished(e.pod) {
		// The time is in the keys of its indexes.
		record.FinishedAt = earlier.FinishedAt
	}
	if err := a.addRecord(ctx, record, earlier, e); err != nil {
		return undelivered, err
	}
	if how == deliveredWhole {
		a.report(record)
	}
	return how, nil
}
