package webhook

import (
	"context"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// anchorHeld gives a finished, held pod its anchor within the write that holds it, or that lets its Job
// finish. So a TTL of zero cannot come first, and no replica has to lead.
func (h *handler) anchorHeld(ctx context.Context, req *admission.Request) (answer, error) {
	untouched := answer{result: resultAllowed}
	if req.Operation != admissionv1.Update || kindOf(req) != owners.Pod || !hasFinished(req.OldObject.Raw) {
		return untouched, nil
	}
	pod, err := decodeMeta(req.Object.Raw)
	if err != nil {
		return answer{}, err
	}
	if stamp.Anchored(pod) || pod.DeletionTimestamp != nil {
		return untouched, nil
	}
	namespace, err := h.namespace(ctx, req.Namespace, true)
	if err != nil || !h.getsStamp(owners.Pod, pod, namespace) {
		return untouched, err
	}
	c, err := h.chain(ctx, req.Namespace, stamp.OwnerOf(pod.OwnerReferences))
	if err != nil || h.Resolver.Outliving(c.owners) != policy.MayOutlive {
		return untouched, err
	}
	own, _ := stamp.OwnHoldOf(pod) // An unreadable hold is indefinite.
	ofRun := h.Resolver.RunHold(c.owners)
	if !own.Longer(ofRun).Active(h.now()) {
		return untouched, nil
	}
	patch := []jsonpatch.Operation{{Operation: "add", Path: "/metadata/ownerReferences/-", Value: stamp.AnchorTo(namespace)}}
	patch = append(patch, annotateIfRoom(pod, stamp.OutlivesAnnotation, c.owners[0].String())...)
	if ofRun.Active(h.now()) {
		patch = append(patch, annotateIfRoom(pod, stamp.RunHoldAnnotation, ofRun.String())...)
	}
	return answer{result: resultStamped, patch: patch}, nil
}

// noteRunHold lets anchorHeld be called for the new pod of a held run. stamped is what the pod is about to get.
func (h *handler) noteRunHold(pod *metav1.ObjectMeta, stamped marks, chain []policy.Owner) []jsonpatch.Operation {
	if stamped.kind != owners.Pod || !h.Resolver.RunHold(chain).Active(h.now()) || h.Resolver.Outliving(chain) != policy.MayOutlive {
		return nil
	}
	metav1.SetMetaDataAnnotation(pod, stamp.PolicyAnnotation, stamped.annotation.value)
	return annotateIfRoom(pod, stamp.RunIsHeldAnnotation, "true")
}

// annotateIfRoom also changes pod, so that the next operation builds on this one.
func annotateIfRoom(pod *metav1.ObjectMeta, key, value string) []jsonpatch.Operation {
	if !HasRoom(pod.Annotations, key, value) {
		return nil
	}
	patch := mark{value, true}.patch("/metadata/annotations", pod.Annotations, key)
	metav1.SetMetaDataAnnotation(pod, key, value)
	return patch
}

// HasRoom reports whether the API server would accept one more annotation.
func HasRoom(annotations map[string]string, key, value string) bool {
	size := len(key) + len(value)
	for otherKey, otherValue := range annotations {
		if otherKey != key {
			size += len(otherKey) + len(otherValue)
		}
	}
	return size <= apivalidation.TotalAnnotationSizeLimitB
}
