package hold

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// The webhook needs a moment to anchor a pod. The command waits, so that "held" is true when it says so.
const (
	anchorPatience = 5 * time.Second
	anchorPoll     = 100 * time.Millisecond
)

// anchorWait shares one patience, and what it reads of the owners, among all that a command holds.
type anchorWait struct {
	client   *kube.Client
	source   *evaluate.Cluster
	wanted   stamp.Hold
	deadline time.Time
}

func addWarnings(ctx context.Context, client *kube.Client, namespace string, results []Result, wanted stamp.Hold) {
	w := anchorWait{client: client, source: evaluate.NewCluster(client, namespace), wanted: wanted, deadline: time.Now().Add(anchorPatience)}
	for i := range results {
		r := &results[i]
		if r.object == nil || !wanted.Active(client.Now()) {
			continue
		}
		if pod, isPod := r.object.(*corev1.Pod); isPod {
			r.Warnings = w.source.PodHoldWarnings(ctx, w.awaitPod(ctx, pod), wanted, time.Now())
		} else {
			r.Warnings = w.awaitRun(ctx, r.kind, r.object)
		}
	}
}

// until gives up at an error: one who may not look again gets the warning.
func (w anchorWait) until(ctx context.Context, isDone func(context.Context) (bool, error)) {
	_ = wait.PollUntilContextCancel(ctx, anchorPoll, true, func(ctx context.Context) (bool, error) {
		done, err := isDone(ctx)
		return done || time.Now().After(w.deadline), err
	})
}

// awaitPod returns the pod as last seen.
func (w anchorWait) awaitPod(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	w.until(ctx, func(ctx context.Context) (bool, error) {
		if !owners.PodHasFinished(pod.Status.Phase) || !w.awaitsAnchor(ctx, pod) {
			return true, nil
		}
		read, err := w.source.Get(ctx, owners.Pod, pod.Name)
		if fresh, ok := read.(*corev1.Pod); ok {
			pod = fresh
		}
		return stamp.Anchored(pod), err
	})
	return pod
}

func (w anchorWait) awaitsAnchor(ctx context.Context, pod kube.Object) bool {
	owner := stamp.OwnerOf(pod.GetOwnerReferences())
	if pod.GetLabels()[stamp.ReapLabel] == "" || owner == nil || stamp.Anchored(pod) {
		return false
	}
	return !w.source.GoesWithOwner(ctx, pod.GetNamespace(), owner)
}

// awaitRun returns the warnings, once the run's finished pods have the copy of its hold, and their anchors.
func (w anchorWait) awaitRun(ctx context.Context, kind stamp.Kind, run kube.Object) []string {
	self := metav1.NewControllerRef(run, kind.GroupKind().WithVersion("v1"))
	takesPods := w.client.Rules().Rule(kind).OwnsPods() && w.source.GoesWithOwner(ctx, run.GetNamespace(), self)
	if run.GetLabels()[stamp.ReapRunLabel] == "" {
		return w.source.RunHoldWarnings(ctx, run, takesPods)
	}
	var settled bool
	q := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: run.GetNamespace(), LabelSelector: stamp.ReapLabel}
	w.until(ctx, func(ctx context.Context) (bool, error) {
		settled = true
		err := kube.Each(ctx, w.client, q, func(pod *corev1.Pod) error {
			if !isUnder(pod, run.GetUID()) || pod.DeletionTimestamp != nil {
				return nil
			}
			takesPods = takesPods || w.source.GoesWithOwner(ctx, pod.Namespace, stamp.OwnerOf(pod.OwnerReferences))
			if owners.PodHasFinished(pod.Status.Phase) && (w.awaitsAnchor(ctx, pod) || !isHeldFor(pod, w.wanted)) {
				settled = false
			}
			return nil
		})
		settled = settled && err == nil
		return settled, err
	})
	warnings := w.source.RunHoldWarnings(ctx, run, takesPods)
	if !settled && !takesPods {
		warnings = append(warnings, evaluate.NotAnchored)
	}
	return warnings
}

// isHeldFor allows for a hold being written in whole seconds.
func isHeldFor(pod kube.Object, wanted stamp.Hold) bool {
	has, _ := stamp.HoldOf(pod)
	return has.Indefinite || !wanted.Indefinite && has.Active(wanted.Until.Add(-time.Second))
}

// isUnder goes by the pod's own owner, and by those in its stamp.
func isUnder(pod kube.Object, run types.UID) bool {
	if stamp.RefTo(stamp.OwnerOf(pod.GetOwnerReferences())).UID == run {
		return true
	}
	s, err := stamp.Read(owners.Pod, pod)
	return err == nil && (s.Run.UID == run || s.Group == run)
}
