package webhook

import (
	"cmp"
	"context"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

func (h *handler) validate(ctx context.Context, req *admission.Request) (answer, error) {
	kind, updating := kindOf(req), req.Operation == admissionv1.Update
	// A new pod is never denied; the stamp entry warns about it.
	if !updating && (req.Operation != admissionv1.Create || kind == owners.Pod) {
		return answer{result: resultAllowed}, nil
	}
	object, old := &unstructured.Unstructured{}, (*unstructured.Unstructured)(nil)
	if err := decodeInto(req.Object.Raw, &object.Object); err != nil {
		return answer{}, err
	}
	if updating {
		old = &unstructured.Unstructured{}
		if err := decodeInto(req.OldObject.Raw, &old.Object); err != nil {
			return answer{}, err
		}
	}
	namespace := h.limitsOf(ctx, kind, req.Namespace)
	found := h.check(kind, object, old, namespace)
	if kind != stamp.Namespace && kind != owners.Pod {
		// Another project's controller updates its own objects, and hangs if it is refused.
		if updating && !owners.IsKubernetes(kind) || h.Mode(namespace) == stamp.ModeOff || h.Resolver.Rules().Rule(kind).WarnsOnly() {
			found = asWarnings(found)
		}
		found = append(found, asWarnings(h.Resolver.ValidateOperatorMetadata(object, namespace))...)
	}
	cache, cached := h.Lookup.(Cache)
	found = slices.DeleteFunc(found, func(f policy.Finding) bool {
		return f.OnlyIfStamped && cached && cache.LacksStamps(ctx, cmp.Or(object.GetNamespace(), object.GetName()), h.Resolver.Runs())
	})
	a := answerTo(found)
	if cached && updating && a.denial == "" && (req.DryRun == nil || !*req.DryRun) {
		cache.Editing(kind, object.GetNamespace(), object.GetName(), object.GetUID())
	}
	return a, nil
}

// asWarnings admits what is wrong. The bad setting then keeps the pods.
func asWarnings(found []policy.Finding) []policy.Finding {
	for i := range found {
		found[i].Severity = policy.Warning
	}
	return found
}

// limitsOf does without a namespace that it cannot read. A workload there gets
// warnings only, and none about the limits.
func (h *handler) limitsOf(ctx context.Context, kind stamp.Kind, name string) *metav1.ObjectMeta {
	if kind != stamp.Namespace && name != "" {
		if namespace, err := h.Lookup.Namespace(ctx, name, false); err == nil {
			return namespace
		}
	}
	return &metav1.ObjectMeta{Name: name}
}

// Validate runs the validating webhook's checks on a new namespace, workload or
// pod. namespace is the one that a workload or pod is in, for its limits. Each
// bad setting is an error here, also where admission would only warn.
func (s *Stamper) Validate(object *unstructured.Unstructured, namespace *metav1.ObjectMeta) []policy.Finding {
	found := s.check(stamp.KindOf(object.GetAPIVersion(), object.GetKind()), object, nil, namespace)
	return append(found, s.Resolver.ValidateOperatorMetadata(object, namespace)...)
}

func (s *Stamper) check(kind stamp.Kind, object, old *unstructured.Unstructured, namespace *metav1.ObjectMeta) []policy.Finding {
	switch kind {
	case stamp.Namespace:
		return s.Resolver.ValidateNamespace(metaOf(object), metaOf(old), s.excludes(object.GetName()))
	case owners.Pod:
		return s.Resolver.ValidatePod(metaOf(object), metaOf(old), namespace)
	default:
		return s.Resolver.ValidateWorkload(object, old, namespace)
	}
}

func metaOf(object *unstructured.Unstructured) *metav1.ObjectMeta {
	if object == nil {
		return nil
	}
	return &metav1.ObjectMeta{Name: object.GetName(), Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
}
