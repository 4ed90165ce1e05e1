package stamp

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Kind is a kind with its API group, such as "Job.batch". A kind of the core
// group stands alone, such as "Pod".
type Kind string

// Pod is the one kind with a stamp that is not a run.
const Pod Kind = "Pod"

// Namespace is the kind of an anchor.
const Namespace Kind = "Namespace"

// KindOf returns the Kind of an object with this apiVersion and kind.
func KindOf(apiVersion, kind string) Kind {
	if group, _, ok := strings.Cut(apiVersion, "/"); ok && group != "" {
		return Kind(kind + "." + group)
	}
	return Kind(kind)
}

// GroupKind splits k into its parts.
func (k Kind) GroupKind() schema.GroupKind { return schema.ParseGroupKind(string(k)) }

// Ref identifies an owner in its pod's namespace. The zero Ref is no owner.
type Ref struct {
	Kind Kind      `json:"kind,omitempty"`
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
}

// RefTo converts an owner reference. It returns the zero Ref for nil.
func RefTo(owner *metav1.OwnerReference) Ref {
	if owner == nil {
		return Ref{}
	}
	return Ref{Kind: KindOf(owner.APIVersion, owner.Kind), Name: owner.Name, UID: owner.UID}
}

// Exists reports whether r names an owner.
func (r Ref) Exists() bool { return r != Ref{} }

// String returns "Kind/name", or "none".
func (r Ref) String() string {
	if !r.Exists() {
		return "none"
	}
	return r.Kind.GroupKind().Kind + "/" + r.Name
}

// OwnerOf returns an object's owner: its controller, else the first of its Owners, else nil.
func OwnerOf(references []metav1.OwnerReference) *metav1.OwnerReference {
	references = Owners(references)
	for i := range references {
		if controller := references[i].Controller; controller != nil && *controller {
			return &references[i]
		}
	}
	if len(references) == 0 {
		return nil
	}
	return &references[0]
}

// Owners returns references without the anchor, which is no owner to any rule of ours.
func Owners(references []metav1.OwnerReference) []metav1.OwnerReference {
	if !slices.ContainsFunc(references, IsAnchor) {
		return references
	}
	return slices.DeleteFunc(slices.Clone(references), IsAnchor)
}

// IsAnchor reports whether a reference is the plain one to its Namespace that a held pod gets once
// it has finished. Kubernetes' garbage collector spares an object that still has one living owner.
func IsAnchor(reference metav1.OwnerReference) bool {
	return RefTo(&reference).Kind == Namespace && reference.Controller == nil && reference.BlockOwnerDeletion == nil
}

// AnchorTo returns the anchor for the pods of a namespace.
func AnchorTo(namespace metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: string(Namespace), Name: namespace.GetName(), UID: namespace.GetUID()}
}

// Anchored reports whether a pod has the anchor.
func Anchored(pod metav1.Object) bool { return slices.ContainsFunc(pod.GetOwnerReferences(), IsAnchor) }
