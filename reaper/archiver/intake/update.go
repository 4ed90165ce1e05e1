package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/interim"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// update takes one that is well formed. Only a pod's first costs a request.
func (r *Receiver) update(ctx context.Context, from sender, u *delivery.Update, pieces io.Reader) error {
	claim, err := r.claim(from, u)
	if err != nil {
		return err
	}
	defer claim.Release()
	if u.Starts && claim.Pod().NamespaceUID == "" {
		if err := r.admit(ctx, claim); err != nil {
			return err
		}
	}
	_, err = claim.Add(from.pod, u, pieces)
	return refusalOfInterim(err)
}

func (r *Receiver) claim(from sender, u *delivery.Update) (*interim.Claim, error) {
	claim, err := r.Interim.Claim(cluster.PodRef{Namespace: u.Namespace, Name: u.Name, UID: u.UID}, from.node)
	return claim, refusalOfInterim(err)
}

func refusalOfInterim(err error) error {
	switch {
	case errors.Is(err, interim.ErrOutOfStep):
		return fmt.Errorf("%w: %w", errOutOfStep, err)
	case errors.Is(err, interim.ErrClaimed):
		return fmt.Errorf("%w: %w", errBusy, err)
	case errors.Is(err, interim.ErrAnotherNode):
		return errAnotherNode
	}
	return err
}

// clockSlack is more than the archiver's clock differs from the API server's.
const clockSlack = time.Minute

// admit checks a pod's node with the API server, and finds its namespace while that is sure to exist.
func (r *Receiver) admit(ctx context.Context, claim *interim.Claim) error {
	claimed := claim.Pod()
	live, err := r.Cluster.Pod(ctx, claimed.Namespace, claimed.Name)
	switch {
	case err != nil:
		return err
	case live == nil || live.UID != claimed.UID:
		return errUnwanted
	case live.Spec.NodeName != claimed.Node:
		return errAnotherNode
	case !podstate.Asks(live) || podstate.IsService(live):
		return errUnwanted
	}
	// Any read of the namespace since the pod's creation will do.
	createdAt := live.CreationTimestamp.Time
	namespace, err := r.Namespaces.UID(ctx, live.Namespace, createdAt, createdAt.Add(clockSlack))
	if err != nil {
		return err
	}
	claim.Admit(live, namespace)
	return nil
}

// completed is an interim copy to which a delivery has added the rest. A nil one stands for a delivery that has all of its text.
type completed struct {
	claim *interim.Claim
	copy  *interim.Copy
	*heldLogs
}

// complete gives a delivery the logs of the copy that it continues. Unless it fails, release must follow.
func (r *Receiver) complete(from sender, d *delivery.Delivery, pieces *io.LimitedReader) (*completed, error) {
	if err := d.Rest.Check(pieces.N); err != nil {
		return nil, fmt.Errorf("%w: %w", errInvalid, err)
	}
	d.Rest.Starts = false
	claim, err := r.claim(from, d.Rest)
	if err != nil {
		return nil, err
	}
	held, err := claim.Add(from.pod, d.Rest, pieces)
	if err != nil {
		claim.Release()
		return nil, refusalOfInterim(err)
	}
	logs := held.Logs()
	for _, log := range logs {
		if !isAsDescribed(log) {
			claim.Release()
			return nil, fmt.Errorf("%w: the archiver has not kept a log as its agent has", errOutOfStep)
		}
	}
	used := &completed{claim: claim, copy: held, heldLogs: openHeld(logs)}
	d.Logs = used.logs
	return used, nil
}

// isAsDescribed is false of a log that the archiver has cut where its agent has not, or the other way round.
func isAsDescribed(log interim.Log) bool {
	if log.Content.Squeezed || log.Content.Damaged {
		return false
	}
	return log.State == archive.Partial || (log.State == archive.Cut) == (log.Omitted > 0)
}

func (c *completed) release() {
	c.close()
	c.claim.Release()
}

func (c *completed) isOf(pod *corev1.Pod) bool {
	return c == nil || c.claim.Pod().PodRef == cluster.RefOf(pod)
}

// explain has the agent send all of its text where the copy's may be at fault.
func (c *completed) explain(err error) error {
	isTextsFault := errors.Is(err, errDamaged) || errors.Is(err, errInvalid) || errors.Is(err, spool.ErrChanged)
	if c != nil && isTextsFault {
		return fmt.Errorf("%w: %s", errOutOfStep, err.Error())
	}
	return err
}

// supersede frees the interim copies that a delivered pod's record makes needless.
func (r *Receiver) supersede(pod *corev1.Pod, record *archive.Record, used *completed) {
	if used != nil {
		used.claim.Delivered(record, used.copy)
		return
	}
	claim, err := r.Interim.Claim(cluster.RefOf(pod), pod.Spec.NodeName)
	if err != nil {
		return // Its copies are due once the watch shows its mark, or that it has gone.
	}
	defer claim.Release()
	claim.Delivered(record, nil)
}

// heldLogs is the logs of an interim copy, in the form in which a delivery has them.
type heldLogs struct {
	logs    []delivery.Log
	texts   *io.LimitedReader
	streams []io.Closer
}

func openHeld(logs []interim.Log) *heldLogs {
	h := &heldLogs{texts: &io.LimitedReader{}}
	var texts []io.Reader
	for _, log := range logs {
		stream := log.Content.Open()
		texts = append(texts, stream)
		h.streams = append(h.streams, stream)
		h.logs = append(h.logs, log.Log)
		h.texts.N += log.Packed
	}
	h.texts.R = io.MultiReader(texts...)
	return h
}

func (h *heldLogs) close() {
	for _, stream := range h.streams {
		_ = stream.Close() // It was only read.
	}
}
