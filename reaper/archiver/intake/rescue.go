package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/interim"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	rescuePeriod  = time.Second
	rescueWorkers = 16
	// stopTime fits in the 30 s that a pod has to stop.
	stopTime = 25 * time.Second
)

// Nodes is the part of a cluster.Nodes that a Rescuer needs.
type Nodes interface {
	IsLost(node string) bool
	AwaitHeartbeats(ctx context.Context, nodes sets.Set[string]) (missed sets.Set[string], err error)
}

// Rescuer stores the interim copies of the pods that their agents will not deliver. It marks none of them.
type Rescuer struct {
	Receiver *Receiver
	Nodes    Nodes
}

// Run works until ctx ends. It then stores what no agent is left to send to the next archiver.
func (r *Rescuer) Run(ctx context.Context) {
	var yielding wait.Group
	yielding.Start(func() { wait.Until(r.Receiver.Interim.Yield, rescuePeriod, ctx.Done()) })
	wait.UntilWithContext(ctx, func(ctx context.Context) { r.rescueDue(ctx, r.Nodes.IsLost) }, rescuePeriod)
	yielding.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	r.flush(ctx)
}

// flush cannot wait for Kubernetes to notice a node that has only just vanished.
func (r *Rescuer) flush(ctx context.Context) {
	nodes := r.Receiver.Interim.StopWaiting()
	if len(nodes) == 0 {
		return
	}
	var known wait.Group
	known.Start(func() { r.rescueAll(ctx, r.Nodes.IsLost) })
	missed, err := r.Nodes.AwaitHeartbeats(ctx, nodes)
	if err != nil {
		r.Receiver.Log.Warn("could not read the nodes' Leases; the logs of a node that has only just vanished are lost", "error", err)
	}
	r.rescueAll(ctx, missed.Has)
	known.Wait()
}

func (r *Rescuer) rescueAll(ctx context.Context, isLost func(node string) bool) {
	err := wait.PollUntilContextCancel(ctx, rescuePeriod, true, func(ctx context.Context) (bool, error) {
		r.Receiver.Interim.StopWaiting()
		r.rescueDue(ctx, isLost)
		return !r.Receiver.Interim.IsAwaited(isLost), nil
	})
	if err != nil {
		r.Receiver.Log.Error("stopping with logs of a lost node that could not be stored")
	}
}

func (r *Rescuer) rescueDue(ctx context.Context, isLost func(node string) bool) {
	due := r.Receiver.Interim.ClaimDue(isLost)
	// Each claim has to be released, also once ctx has ended.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), rescueWorkers, len(due), func(i int) {
		claim := due[i]
		defer claim.Release()
		pod := claim.Pod()
		err := r.rescue(ctx, claim, isLost(pod.Node))
		if err != nil {
			claim.Postpone()
		}
		if retry.IsFailure(err) {
			r.Receiver.Metrics.CountFailure(err)
			r.Receiver.Log.Warn("could not store an interim copy; will retry", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		}
	})
}

func (r *Rescuer) rescue(ctx context.Context, claim *interim.Claim, nodeIsLost bool) error {
	if claim.DropIfUnwanted() {
		return nil
	}
	if err := r.refresh(ctx, claim); err != nil || claim.DropIfUnwanted() {
		return err
	}
	pod := claim.Pod()
	due := claim.Due(nodeIsLost)
	if len(due) == 0 && claim.HasReturned(nodeIsLost) {
		return r.Receiver.Cluster.Announce(ctx, pod.KeptPod(), stamp.NodeReturned)
	}
	if len(due) == 0 {
		return nil
	}
	if !r.Receiver.Committer.HasRoomFor(pod.Namespace, true) {
		return retry.ErrNoRoom
	}
	ending := pod.Ending(pod.KeptPod(), r.Receiver.Clock.Now())
	ending.NodeLost = nodeIsLost
	if err := r.announce(ctx, pod, ending.Pod); err != nil {
		return err
	}
	for _, held := range due {
		if err := r.store(ctx, pod, ending, held); err != nil {
			return err
		}
		claim.Drop(held)
	}
	return nil
}

func (r *Rescuer) refresh(ctx context.Context, claim *interim.Claim) error {
	pod := claim.Pod()
	if pod.IsGone() {
		return nil
	}
	live, err := r.Receiver.Cluster.Pod(ctx, pod.Namespace, pod.Name)
	if err == nil {
		claim.Refresh(live)
	}
	return err
}

// announce lets whoever saves the pod's real end know that there is a copy to replace.
func (r *Rescuer) announce(ctx context.Context, pod interim.Pod, last *corev1.Pod) error {
	if pod.IsGone() || podstate.IsMarked(last) || podstate.IsOnLostNode(last) {
		return nil
	}
	return r.Receiver.Cluster.Announce(ctx, last, stamp.NodeLost)
}

func (r *Rescuer) store(ctx context.Context, pod interim.Pod, ending podstate.Ending, held *interim.Copy) error {
	why := "its node's agent did not deliver it"
	if ending.NodeLost {
		why = "its node was lost"
	}
	containers := podstate.Containers(ending.Pod)
	logs := slices.DeleteFunc(held.Logs(), func(log interim.Log) bool { return !slices.Contains(containers, log.Container) })
	for i, log := range logs {
		logs[i].Log.Log = describeRescued(log, why)
	}
	opened := openHeld(logs)
	defer opened.close()
	texts := &stream{reader: opened.texts, scratch: r.Receiver.Scratch, namespace: pod.Namespace, maxLogBytes: r.Receiver.MaxLogBytes}
	offer := commit.Offer{Ending: ending, NamespaceUID: pod.NamespaceUID}
	offer.Logs = logsOf(&delivery.Delivery{Logs: opened.logs}, ending.Pod, texts, why+", and none of it had been sent")
	result, err := r.Receiver.Committer.Commit(ctx, offer)
	if errors.Is(err, errDamaged) {
		held.DropDamaged()
	}
	if err == nil && result.Written {
		r.Receiver.Committer.ReportSaved(result.Record)
	}
	return err
}

// describeRescued says what a log lacks. why is the reason that its end is missing, if it is.
func describeRescued(held interim.Log, why string) archive.Log {
	log := held.Log.Log
	var causes []string
	if !log.Until.IsZero() {
		log.Until = log.Until.UTC().Truncate(time.Second)
		causes = append(causes, fmt.Sprintf("%s, so it reaches only up to %s", why, log.Until.Format(time.RFC3339)))
	}
	switch {
	case held.Content.Damaged:
		log.State = archive.Partial
		causes = append(causes, fmt.Sprintf("%d bytes are missing, since the archiver's copy was damaged", log.Omitted))
	case held.Content.Squeezed && held.Content.HasEnds():
		log.State = archive.Partial
		causes = append(causes, fmt.Sprintf("%d bytes are missing from its middle, since the archiver's scratch space was full", log.Omitted))
	case held.Content.Squeezed:
		log.State = archive.Partial
		causes = append(causes, fmt.Sprintf("%d bytes are missing, its start among them, since the scratch space was full", log.Omitted))
	case log.Omitted > 0 && log.State == archive.Partial:
		causes = append(causes, fmt.Sprintf("%d bytes were cut from its middle", log.Omitted))
	case log.Omitted == 0 && log.State == archive.Cut:
		log.State = archive.Unverified
		causes = append(causes, "its agent had cut its own copy")
	}
	if log.Cause != "" {
		causes = append(causes, log.Cause)
	}
	log.Cause = strings.Join(causes, "; ")
	if log.Size == 0 && log.Omitted > 0 {
		log.State = archive.Unavailable
	}
	return log
}
