package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

// ValidateNamespace checks a namespace. old is nil unless this is an update,
// and excluded says that podlapse never acts there.
func (r *Resolver) ValidateNamespace(namespace, old *metav1.ObjectMeta, excluded bool) []Finding {
	found := r.checkNamespace(namespace)
	if old != nil {
		found = excuse(found, r.checkNamespace(old))
	}
	found = firstFew(found)
	if mode, _ := stamp.ModeOf(namespace.Labels); excluded && mode != stamp.ModeOff {
		return append(found, warningf("podlapse always leaves namespace %s alone; %s has no effect here", namespace.Name, stamp.EnabledLabel))
	}
	if old == nil || excluded || refuses(found) {
		return found
	}
	return slices.Concat(found, r.namespaceEdit(namespace, old), r.warnIfRetentionShorter(namespace, old))
}

func (r *Resolver) checkNamespace(namespace *metav1.ObjectMeta) []Finding {
	var found []Finding
	if _, err := stamp.ModeOf(namespace.Labels); err != nil {
		found = append(found, Finding{Severity: Error, Text: err.Error(), value: namespace.Labels[stamp.EnabledLabel]})
	}
	return append(found, r.check(namespace.Labels, namespace.Annotations, r.levelsAbove(nil, namespace))...)
}

func (r *Resolver) namespaceEdit(namespace, old *metav1.ObjectMeta) []Finding {
	mode, _ := stamp.ModeOf(namespace.Labels)
	was, _ := stamp.ModeOf(old.Labels)
	if was != stamp.ModeOn || mode == stamp.ModeOff {
		return nil
	}
	return r.warnIfShorter(Request{Namespace: old}, Request{Namespace: namespace}, namespaceSource(namespace.Name), r.runs)
}
