package webhook

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

var errNoRoom = errors.New("the pod's annotations leave no room for a stamp within Kubernetes' 256 KiB; shorten them")

const runHasNoRoom = "the run is kept: its annotations leave no room for a stamp within Kubernetes' 256 KiB"

const runArrivesHeld = "the new run is held, so it and its pods stay; if " + stamp.HoldAnnotation +
	" was copied from another run, remove it"

func (h *handler) stampNew(ctx context.Context, req *admission.Request) (answer, error) {
	return h.admitNew(ctx, req, true)
}

func (h *handler) unstampNew(ctx context.Context, req *admission.Request) (answer, error) {
	return h.admitNew(ctx, req, false)
}

// admitNew never denies. optedIn is what the API server's selector found.
func (h *handler) admitNew(ctx context.Context, req *admission.Request, optedIn bool) (answer, error) {
	if req.Operation != admissionv1.Create || !h.isPodOrRun(req) {
		return answer{result: resultAllowed}, nil
	}
	kind := kindOf(req)
	object, err := decodeMeta(req.Object.Raw)
	if err != nil {
		return answer{}, err
	}
	namespace, err := h.namespace(ctx, req.Namespace, optedIn)
	if err != nil {
		return answer{}, err
	}
	if h.getsStamp(kind, object, namespace) {
		return h.firstStamp(ctx, kind, object, namespace)
	}
	a := answer{result: resultUnstamped, patch: withoutStamp(kind, object).patch(object)}
	if _, err := stamp.ModeOf(namespace.Labels); err != nil && kind == owners.Pod {
		a.warnings = []string{"the pod is kept: on its namespace, " + err.Error()}
	}
	return a, nil
}

func (h *handler) isPodOrRun(req *admission.Request) bool {
	kind := kindOf(req)
	return kind == owners.Pod || h.Resolver.Runs() && req.Namespace != "" && h.Resolver.Rules().Rule(kind).IsRun()
}

func (s *Stamper) getsStamp(kind stamp.Kind, object, namespace *metav1.ObjectMeta) bool {
	return s.Mode(namespace) != stamp.ModeOff && !s.Resolver.Rules().Exempt(kind, object)
}

// namespace reads live if the cache lags behind what the API server found.
func (h *handler) namespace(ctx context.Context, name string, optedIn bool) (*metav1.ObjectMeta, error) {
	namespace, err := h.Lookup.Namespace(ctx, name, false)
	if err == nil && optedIn != (h.Mode(namespace) != stamp.ModeOff) {
		namespace, err = h.Lookup.Namespace(ctx, name, true)
	}
	if err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	return namespace, nil
}

func (h *handler) firstStamp(ctx context.Context, kind stamp.Kind, object, namespace *metav1.ObjectMeta) (answer, error) {
	ref := stamp.OwnerOf(object.OwnerReferences)
	if ref != nil && (ref.Kind == "" || ref.Name == "" || ref.UID == "") {
		return answer{result: resultAllowed}, nil // the API server is about to refuse it, and says why
	}
	c, err := h.chain(ctx, namespace.Name, ref)
	if err != nil {
		return answer{}, err
	}
	object.UID = "" // That of the original, in a copy.
	resolution := h.Resolver.Resolve(policy.Request{Kind: kind, Object: object, Chain: c.owners, Namespace: namespace})
	if kind != owners.Pod {
		resolution.Stamp.Subject.AdmittedAt = nextSecond(h.now())
	}
	want, err := marksFor(resolution.Stamp)
	switch {
	case err != nil:
		return answer{}, err
	case !want.fits(object) && kind == owners.Pod:
		return answer{}, errNoRoom
	case !want.fits(object):
		return answer{result: resultUnstamped, warnings: []string{runHasNoRoom}, patch: marks{kind: kind}.patch(object)}, nil
	}
	a := answer{result: stampResult(resolution.Stamp), warnings: resolution.Warnings}
	if hold, _ := stamp.HoldOf(object); kind != owners.Pod && hold.Active(h.now()) {
		a.warnings = append(a.warnings, runArrivesHeld)
	}
	// A controller that selects on a label which we rewrite creates pods without end.
	have := marksOn(kind, object).label
	if isControlledPod(kind, object) && (have.present || c.selectsOnLabel) && have != want.label {
		want.label = have
		const left = "the label " + stamp.ReapLabel + " is left as the pod's controller set it; remove it from the template and selector"
		a.warnings = append(a.warnings, left)
	}
	a.patch = want.patch(object)
	a.patch = append(a.patch, h.noteRunHold(object, want, c.owners)...)
	return a, nil
}

// withoutStamp leaves the label on a pod whose controller may select on it.
func withoutStamp(kind stamp.Kind, object *metav1.ObjectMeta) marks {
	if isControlledPod(kind, object) {
		return marks{kind: kind, label: marksOn(kind, object).label}
	}
	return marks{kind: kind}
}

func stampResult(s *stamp.Stamp) result {
	if s.Invalid != "" {
		return resultInvalid
	}
	return resultStamped
}
