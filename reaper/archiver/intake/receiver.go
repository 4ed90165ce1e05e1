package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/interim"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/stamp"
)

// Extent is how much of a pod its node's agent has delivered.
type Extent uint8

// The extents.
const (
	// InPart lacks a log that the kubelet may yet serve.
	InPart Extent = iota
	Whole
)

// Sighting is what the archiver's watch has said of a pod.
type Sighting struct {
	cluster.PodRef
	Node   string
	SeenAt time.Time
	podstate.Tracker
	// isUnproven says that it went while no archiver was watching.
	isUnproven bool
}

// Watch knows the pods that wait to be saved.
type Watch interface {
	Sighting(pod types.UID) (_ Sighting, found bool)
	// Delivered ends the wait for a pod, and Refused starts it again for those of a node and a namespace.
	Delivered(node string, pod types.UID, extent Extent)
	Refused(node, namespace string)
}

// Cluster is the part of a cluster.Cluster that a Receiver needs.
type Cluster interface {
	Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	Mark(ctx context.Context, pod cluster.PodRef, copyID string) error
	Announce(ctx context.Context, pod *corev1.Pod, node stamp.NodeState) error
}

// Receiver stores the pods that agents hand over, and marks them.
type Receiver struct {
	Watch      Watch
	Cluster    Cluster
	Namespaces *cluster.Namespaces
	Committer  *commit.Committer
	Scratch    *scratch.Space
	Interim    *interim.Copies
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	Clock       clock.PassiveClock
	Log         *slog.Logger
	Metrics     *metrics.Metrics
}

// receive takes a delivery that is well formed, of a pod that names the caller's node. texts has the gzipped text of each log.
// used is nil unless that comes from an interim copy.
func (r *Receiver) receive(ctx context.Context, d *delivery.Delivery, pod *corev1.Pod, texts io.Reader, used *completed) error {
	node := pod.Spec.NodeName
	seen, err := r.checkNode(ctx, node, cluster.RefOf(pod))
	if err != nil {
		return err
	}
	if !podstate.Asks(pod) {
		return errUnwanted
	}
	if err := r.checkRoom(node, pod.Namespace, d.Gone || d.Interrupted); err != nil {
		return err
	}
	namespace, err := r.namespaceOf(ctx, d, pod, seen)
	if err != nil {
		return err
	}
	stream := &stream{reader: texts, scratch: r.Scratch, namespace: pod.Namespace, maxLogBytes: r.MaxLogBytes}
	offer := commit.Offer{Ending: endingOf(d, pod, seen), NamespaceUID: namespace, Unproven: seen.isUnproven}
	offer.Logs = logsOf(d, offer.Ending.Pod, stream, "its node had removed it before the agent could open it")
	result, err := r.Committer.Commit(ctx, offer)
	if err != nil {
		return r.refusalFor(err, node, pod.Namespace)
	}
	r.supersede(pod, result.Record, used)
	if err := stream.drain(); err != nil && used == nil {
		return err
	}
	return r.conclude(ctx, seen, d, result)
}

func (r *Receiver) conclude(ctx context.Context, pod Sighting, d *delivery.Delivery, result commit.Result) error {
	if !d.Gone && result.Record.Erased == nil && slices.ContainsFunc(result.Record.Logs, isLacking) {
		r.Log.Warn("an agent lacks a log; asking the kubelet", "node", pod.Node, "namespace", pod.Namespace, "pod", pod.Name)
		r.Watch.Delivered(pod.Node, pod.UID, InPart)
		return nil
	}
	if result.Written || result.Record.Erased != nil {
		r.Committer.ReportSaved(result.Record)
	}
	if !d.Gone && !pod.IsGone() {
		if err := r.Cluster.Mark(ctx, pod.PodRef, result.CopyID); err != nil {
			return err
		}
	}
	r.Watch.Delivered(pod.Node, pod.UID, Whole)
	return nil
}

func isLacking(log archive.Log) bool { return !log.Stored() && log.State != archive.NeverStarted }

func (r *Receiver) refusalFor(err error, node, namespace string) error {
	switch {
	case errors.Is(err, commit.ErrBeingWritten):
		return fmt.Errorf("%w: %w", errBusy, err)
	case errors.Is(err, commit.ErrAnotherNode):
		return errAnotherNode
	case errors.Is(err, commit.ErrNoKey):
		return fmt.Errorf("%w: %w", errInvalid, err)
	case errors.Is(err, store.ErrBucket):
		r.Metrics.BucketErrors.Inc()
		r.Watch.Refused(node, namespace)
	}
	return err
}

// checkRoom refuses a node's agent the pods of a namespace that has used its share of the volume.
func (r *Receiver) checkRoom(node, namespace string, leaving bool) error {
	if r.Committer.HasRoomFor(namespace, leaving) {
		return nil
	}
	r.Watch.Refused(node, namespace)
	return fmt.Errorf("%w: %w", errBusy, retry.ErrNoRoom)
}

// checkNode fails unless a pod ran on a node. Of one that went while no archiver was watching, only a record can say otherwise.
func (r *Receiver) checkNode(ctx context.Context, node string, pod cluster.PodRef) (Sighting, error) {
	seen, isWatched := r.Watch.Sighting(pod.UID)
	if isWatched && (seen.Node != node || seen.PodRef != pod) {
		return seen, errAnotherNode
	}
	if isWatched {
		return seen, nil
	}
	seen = Sighting{PodRef: pod, Node: node, SeenAt: r.Clock.Now()}
	live, err := r.Cluster.Pod(ctx, pod.Namespace, pod.Name)
	switch {
	case err != nil:
		return seen, err
	case live == nil || live.UID != pod.UID:
		seen.Leave(seen.SeenAt)
		seen.isUnproven = true
	case live.Spec.NodeName != node:
		return seen, errAnotherNode
	case !podstate.HasFinished(live) && live.DeletionTimestamp == nil:
		return seen, fmt.Errorf("%w: the pod has not ended", errInvalid)
	case !podstate.Asks(live):
		return seen, errUnwanted
	}
	return seen, nil
}

// namespaceOf believes the agent only of a namespace that has gone.
func (r *Receiver) namespaceOf(ctx context.Context, d *delivery.Delivery, pod *corev1.Pod, seen Sighting) (types.UID, error) {
	uid, err := r.Namespaces.UID(ctx, pod.Namespace, pod.CreationTimestamp.Time, seen.SeenAt)
	if !errors.Is(err, cluster.ErrNamespaceGone) {
		return uid, err
	}
	if d.NamespaceUID == "" {
		r.Committer.ReportLost(seen.PodRef, err)
		return "", errUnwanted
	}
	return d.NamespaceUID, nil
}
