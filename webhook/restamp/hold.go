package restamp

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// holdPlan is what a pod needs in order to outlive its owners for just as long as it is held.
type holdPlan struct {
	// patch is a strategic merge patch, or nil.
	patch []byte
	// ends is when to look again, in Unix seconds, or zero.
	ends int64
}

// metadataPatch names the pod's UID, which is immutable, to protect a new pod of the same name.
type metadataPatch struct {
	UID             types.UID          `json:"uid"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	OwnerReferences []referencePatch   `json:"ownerReferences,omitempty"`
}

type referencePatch struct {
	APIVersion string    `json:"apiVersion,omitempty"`
	Kind       string    `json:"kind,omitempty"`
	Name       string    `json:"name,omitempty"`
	UID        types.UID `json:"uid"`
	Directive  string    `json:"$patch,omitempty"`
}

// planHold adds nothing in a namespace that is off, but takes back there too what a hold no longer calls for.
func planHold(pod metav1.Object, finished bool, found webhook.Review, mode stamp.Mode, now time.Time) (plan holdPlan) {
	copied, hasCopy := pod.GetAnnotations()[stamp.RunHoldAnnotation]
	ofRun := found.RunHold
	if hasCopy && found.RunLost {
		ofRun, _ = stamp.ParseHold(copied) // An unreadable hold is indefinite.
	}
	own, _ := stamp.OwnHoldOf(pod)
	hold := own.Longer(ofRun)
	if hold.Active(now) && !hold.Indefinite {
		plan.ends = hold.Until.Unix() + 1
	}

	change := metadataPatch{UID: pod.GetUID(), Annotations: map[string]*string{}}
	switch {
	case finished && ofRun.Active(now) && copied != ofRun.String() && mode != stamp.ModeOff:
		change.annotate(pod, stamp.RunHoldAnnotation, ofRun.String())
	case !ofRun.Active(now) && hasCopy:
		change.Annotations[stamp.RunHoldAnnotation] = nil
	}
	_, hasNote := pod.GetAnnotations()[stamp.RunIsHeldAnnotation]
	switch needsNote := !finished && ofRun.Active(now) && found.Outliving == policy.MayOutlive && mode != stamp.ModeOff; {
	case needsNote && !hasNote:
		change.annotate(pod, stamp.RunIsHeldAnnotation, "true")
	case !needsNote && hasNote:
		change.Annotations[stamp.RunIsHeldAnnotation] = nil
	}
	switch {
	case !hold.Active(now) || found.Outliving == policy.GoesWithOwner:
		change.removeAnchor(pod, found.Namespace)
	case finished && found.Outliving == policy.MayOutlive:
		change.addAnchor(pod, found.Namespace, mode)
	}
	if len(change.Annotations) > 0 || change.OwnerReferences != nil {
		plan.patch, _ = json.Marshal(map[string]metadataPatch{"metadata": change}) // It holds nothing but strings.
	}
	return plan
}

func (p *metadataPatch) annotate(pod metav1.Object, key, value string) {
	if webhook.HasRoom(pod.GetAnnotations(), key, value) {
		p.Annotations[key] = &value
	}
}

// addAnchor also vouches for one that an earlier release added, while the owner can still be read.
func (p *metadataPatch) addAnchor(pod metav1.Object, namespace *metav1.ObjectMeta, mode stamp.Mode) {
	adds := !isAnchoredTo(pod, namespace) && mode != stamp.ModeOff
	if adds {
		anchor := stamp.AnchorTo(namespace)
		p.OwnerReferences = []referencePatch{{APIVersion: anchor.APIVersion, Kind: anchor.Kind, Name: anchor.Name, UID: anchor.UID}}
	}
	owner := stamp.RefTo(stamp.OwnerOf(pod.GetOwnerReferences())).String()
	if (adds || hasOurAnchor(pod, namespace)) && pod.GetAnnotations()[stamp.OutlivesAnnotation] != owner {
		p.annotate(pod, stamp.OutlivesAnnotation, owner)
	}
}

func (p *metadataPatch) removeAnchor(pod metav1.Object, namespace *metav1.ObjectMeta) {
	if !hasOurAnchor(pod, namespace) {
		return
	}
	p.OwnerReferences = []referencePatch{{UID: namespace.UID, Directive: "delete"}}
	if _, vouched := pod.GetAnnotations()[stamp.OutlivesAnnotation]; vouched {
		p.Annotations[stamp.OutlivesAnnotation] = nil
	}
	// The resourceVersion lets a hold written after our last event win the race.
	p.ResourceVersion = pod.GetResourceVersion()
}

func isAnchoredTo(pod metav1.Object, namespace *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(pod.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
		return stamp.IsAnchor(reference) && reference.UID == namespace.UID
	})
}

// hasOurAnchor is false for a reference to the Namespace that another has written. One from admission has no field manager.
func hasOurAnchor(pod metav1.Object, namespace *metav1.ObjectMeta) bool {
	if !isAnchoredTo(pod, namespace) {
		return false
	}
	_, vouched := pod.GetAnnotations()[stamp.OutlivesAnnotation]
	return vouched || slices.ContainsFunc(pod.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		isOurs := entry.Manager == kube.FieldManager && entry.FieldsV1 != nil
		return isOurs && strings.Contains(entry.FieldsV1.GetRawString(), string(namespace.UID))
	})
}
