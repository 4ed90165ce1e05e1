package hold

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

var (
	releaseCopyPatch = fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, stamp.RunHoldAnnotation)
	releaseAllPatch  = fmt.Appendf(nil, `{"metadata":{"annotations":{%[1]q:null,%[2]q:null},"labels":{%[1]q:null}}}`,
		stamp.HoldAnnotation, stamp.RunHoldAnnotation)
)

// release also frees the copies that a run's controller made of its hold. run is nil for a pod, or if unread.
func (r *Result) release(ctx context.Context, client *kube.Client, target stamp.Ref, run kube.Object) error {
	if run != nil && client.Rules().Rule(target.Kind).CopiesAnnotations() {
		// The copies go first, since only the run's own hold tells them from a pod's. Tekton copies
		// again while that is there, so they go once more afterwards.
		r.releaseCopies(ctx, client, run)
		defer r.releaseCopies(ctx, client, run)
	}
	released, err := client.PatchMetadata(ctx, r.Namespace, target, patch(stamp.Hold{}))
	if err == nil && target.Kind == owners.Pod {
		return r.releaseFromRun(ctx, client, target, released)
	}
	return err
}

// releaseFromRun removes the copy of a run's hold, unless the run is still there, and held.
func (r *Result) releaseFromRun(ctx context.Context, client *kube.Client, target stamp.Ref, pod kube.Object) error {
	whole := &corev1.Pod{ObjectMeta: meta.AsPartialObjectMetadata(pod).ObjectMeta}
	source := evaluate.NewCluster(client, r.Namespace).ForDeleting().OneByOne()
	hold, unread := source.RunHold(ctx, verdict.Observe(owners.Pod, whole, client.Rules()))
	if unread != nil {
		// Only the copy is left to go by.
		copied, _ := stamp.HoldOf(pod)
		hold = verdict.RunHold{Hold: copied, Run: unread.Run}
	}
	if hold.Active(client.Now()) && !source.IgnoresRunHolds(ctx) {
		r.stayHeld(hold, unread != nil)
		return nil
	}
	if _, hasCopy := pod.GetAnnotations()[stamp.RunHoldAnnotation]; !hasCopy {
		return nil
	}
	_, err := client.PatchMetadata(ctx, r.Namespace, target, releaseCopyPatch)
	return err
}

func (r *Result) stayHeld(hold verdict.RunHold, unread bool) {
	r.Held = true
	if !hold.Indefinite {
		r.Until = hold.Until.UTC()
	}
	if unread {
		r.heldBy = "its run"
		r.Warnings = []string{fmt.Sprintf("it stays, since %s or a run above it is held; release that", hold.Run)}
		return
	}
	r.heldBy = hold.Run.String()
	r.Warnings = []string{fmt.Sprintf(`it stays, since %[1]s is held; run "podlapse release %[1]s"`, hold.Run)}
}

func (r *Result) releaseCopies(ctx context.Context, client *kube.Client, run kube.Object) {
	r.Warnings = nil
	copies, err := copiesUnder(ctx, client, run)
	for _, holder := range copies {
		_, patchErr := client.PatchMetadata(ctx, r.Namespace, holder, releaseAllPatch)
		switch {
		case patchErr == nil && !slices.Contains(r.Copies, holder.String()):
			r.Copies = append(r.Copies, holder.String())
		case kube.Classify(patchErr) != kube.Absent:
			err = cmp.Or(err, patchErr)
		}
	}
	if err != nil {
		r.Warnings = []string{fmt.Sprintf("its pods may keep their copies of the hold: %v", err)}
	}
}

// copiesUnder returns the runs, and then the pods, under a run whose hold is a copy of its own.
func copiesUnder(ctx context.Context, client *kube.Client, run kube.Object) (copies []stamp.Ref, err error) {
	original, _ := stamp.OwnHoldOf(run)
	if original == (stamp.Hold{}) {
		return nil, nil
	}
	type child struct {
		stamp.Ref
		isCopy bool
	}
	children := map[types.UID][]child{}
	note := func(kind stamp.Kind, object kube.Object) {
		hold, _ := stamp.OwnHoldOf(object)
		owner := stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences())).UID
		ref := stamp.Ref{Kind: kind, Name: object.GetName(), UID: object.GetUID()}
		children[owner] = append(children[owner], child{ref, hold.String() == original.String() && holdIsFromController(object, owner)})
	}
	q := kube.Query{Kind: owners.Pod, Namespace: run.GetNamespace()}
	// A kind that the caller may not list is not one that they run.
	_, err = client.EachRun(ctx, q, func(kind stamp.Kind, run kube.Object) error {
		note(kind, run)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = client.List(ctx, q, func(pod kube.Object) error {
		note(owners.Pod, pod)
		return nil
	})
	for queue := []types.UID{run.GetUID()}; len(queue) > 0; queue = queue[1:] {
		for _, below := range children[queue[0]] {
			queue = append(queue, below.UID)
			if below.isCopy {
				copies = append(copies, below.Ref)
			}
		}
		delete(children, queue[0])
	}
	return copies, err
}

// holdIsFromController reports whether the field manager that gave an object its owner also wrote its hold.
func holdIsFromController(object kube.Object, owner types.UID) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		if entry.FieldsV1 == nil {
			return false
		}
		fields := entry.FieldsV1.GetRawString()
		return strings.Contains(fields, `"f:`+stamp.HoldAnnotation+`"`) && strings.Contains(fields, string(owner))
	})
}
