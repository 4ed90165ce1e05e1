package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/stamp"
)

// metadataPlaces are where a workload carries labels and annotations, from its
// own down to its pods'. The chart's match conditions list the same paths.
var metadataPlaces = []struct {
	path  string
	scope scope
}{
	{"metadata", onWorkload},
	{"spec.jobTemplate.metadata", onWorkload},
	{"spec.jobTemplate.spec.template.metadata", onPod},
	{"spec.template.metadata", onPod},
	{"spec.podMetadata", onPod},
}

var selectorPlaces = []string{"spec.selector", "spec.jobTemplate.spec.selector"}

// ValidatePod checks a pod's settings and hold. old is nil unless this is an update.
func (r *Resolver) ValidatePod(pod, old, namespace *metav1.ObjectMeta) []Finding {
	check := func(pod *metav1.ObjectMeta) []Finding {
		own := readLevel(stamp.SourcePod, onPod, pod.Annotations, r.rules)
		return r.check(pod.Labels, pod.Annotations, append([]level{own}, r.levelsAbove(nil, namespace)...))
	}
	if old == nil {
		return check(pod)
	}
	return excuse(check(pod), check(old))
}

// ValidateWorkload checks a workload with its templates and selectors. old is
// nil unless this is an update. A workload that has a controller gets only
// warnings: its controller cannot mend it, and would stop.
func (r *Resolver) ValidateWorkload(workload, old *unstructured.Unstructured, namespace *metav1.ObjectMeta) []Finding {
	found := r.checkWorkload(workload, namespace)
	if metav1.GetControllerOfNoCopy(workload) != nil {
		return excuse(found, slices.Clone(found))
	}
	if old == nil {
		return found
	}
	found = excuse(found, r.checkWorkload(old, namespace))
	if mode, _ := ModeOf(namespace.Labels); mode != Off && !refuses(found) && !SameSettings(workload.GetAnnotations(), old.GetAnnotations()) {
		found = append(found, editWarning(namespace.Name))
	}
	return found
}

func (r *Resolver) checkWorkload(workload *unstructured.Unstructured, namespace *metav1.ObjectMeta) []Finding {
	var all []Finding
	levels := r.levelsAbove(nil, namespace)
	for _, place := range metadataPlaces {
		labels, _ := textMap(workload, place.path+".labels")
		annotations, found := textMap(workload, place.path+".annotations")
		if _, ok := labels[stamp.ReapLabel]; ok && place.scope == onPod {
			found = append(found, reservedLabel())
		}
		levels = slices.Insert(levels, 0, readLevel(stamp.Source(place.path), place.scope, annotations, r.rules))
		for _, f := range append(found, r.check(labels, annotations, levels)...) {
			if place.path != "metadata" {
				f.Field = place.path
			}
			all = append(all, f)
		}
	}
	for _, path := range selectorPlaces {
		if selectsOnOurLabel(workload, path) {
			f := reservedLabel()
			f.Field = path
			all = append(all, f)
		}
	}
	return all
}

func reservedLabel() Finding {
	return Finding{Severity: Error, Text: fmt.Sprintf("the label %s is podlapse's to set; remove it, and use %s or %s",
		stamp.ReapLabel, stamp.KeyStrategy.Annotation(), stamp.KeyDelay.Annotation())}
}

// textMap reads our keys from a map that, in a custom resource, the API server
// may not have checked.
func textMap(object *unstructured.Unstructured, path string) (map[string]string, []Finding) {
	entries, _ := nested(object, path).(map[string]any)
	texts := map[string]string{}
	var found []Finding
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !IsOurs(key) {
			continue
		}
		if text, ok := entries[key].(string); ok {
			texts[key] = text
			continue
		}
		value := fmt.Sprint(entries[key])
		found = append(found, Finding{Severity: Error, value: value,
			Text: fmt.Sprintf("%s: the value is not a string; write it in quotes, as %s", showKey(key), stamp.Quote(value))})
	}
	return texts, found
}

func selectsOnOurLabel(object *unstructured.Unstructured, path string) bool {
	// A ReplicationController's selector is a plain map.
	for _, mapPath := range []string{path, path + ".matchLabels"} {
		entries, _ := nested(object, mapPath).(map[string]any)
		if _, ok := entries[stamp.ReapLabel]; ok {
			return true
		}
	}
	expressions, _ := nested(object, path+".matchExpressions").([]any)
	return slices.ContainsFunc(expressions, func(item any) bool {
		expression, _ := item.(map[string]any)
		return expression["key"] == stamp.ReapLabel
	})
}

func nested(object *unstructured.Unstructured, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	return value
}
