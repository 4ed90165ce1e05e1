package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// MayKeepLessThan reports whether the cluster defaults and profiles of r could remove something that those of other keep.
// A profile that only other has makes no difference, since r keeps whatever is under a name that it does not know.
func (r *Resolver) MayKeepLessThan(other *Resolver) bool {
	if r.mayKeepLessIn(&metav1.ObjectMeta{}, other) {
		return true
	}
	return slices.ContainsFunc(r.ProfileNames(), func(name string) bool {
		namespace := &metav1.ObjectMeta{Annotations: map[string]string{stamp.ProfileAnnotation: name}}
		return other.CheckProfileName(name) != nil || r.mayKeepLessIn(namespace, other)
	})
}

func (r *Resolver) mayKeepLessIn(namespace *metav1.ObjectMeta, other *Resolver) bool {
	// The effect of these depends on the owners and overrides that a pod has.
	for _, key := range []stamp.Key{stamp.KeyOwners, stamp.KeyRunKinds, stamp.KeyLocked, stamp.KeyGroupBy, stamp.KeyArchiveTimeout} {
		if r.writtenFor(namespace, key) != other.writtenFor(namespace, key) {
			return true
		}
	}
	return slices.ContainsFunc([]stamp.Kind{owners.Pod, owners.Job}, func(kind stamp.Kind) bool {
		request := Request{Namespace: namespace}.about(kind)
		request.Prior = other.Resolve(request).Stamp
		request.KeepLonger = true
		return r.Resolve(request).Stamp.Shorter != ""
	})
}

// writtenFor returns the text that a namespace has or inherits for a key.
func (r *Resolver) writtenFor(namespace *metav1.ObjectMeta, key stamp.Key) string {
	for _, l := range r.levelsAbove(nil, namespace) {
		if text, isSet := l.written[key]; isSet {
			return text
		}
	}
	return ""
}
