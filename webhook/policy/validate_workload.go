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

type place struct {
	path  string
	scope scope
}

// metadataPlaces are where a workload carries labels and annotations, from its
// own down to its pods'. The chart's match conditions list the same paths.
var metadataPlaces = []place{
	{"metadata", onWorkload},
	{"spec.jobTemplate.metadata", onWorkload},
	{"spec.jobTemplate.spec.template.metadata", onPod},
	{"spec.template.metadata", onPod},
	{"spec.podMetadata", onPod},
}

// operatorPlaces are where Argo and Spark take the metadata of what they create from.
var operatorPlaces = []place{
	{"spec.workflowMetadata", onWorkload},
	{"spec.workflowSpec.workflowMetadata", onWorkload},
	{"spec.workflowSpec.podMetadata", onPod},
	{"spec.driver", onPod},
	{"spec.executor", onPod},
	{"spec.template.driver", onPod},
	{"spec.template.executor", onPod},
}

// MetadataPaths lists every path at which a workload's labels and annotations are checked.
func MetadataPaths() (paths []string) {
	for _, p := range slices.Concat(metadataPlaces, operatorPlaces) {
		paths = append(paths, p.path)
	}
	return paths
}

// ValidateOperatorMetadata checks Argo's workflowMetadata and Spark's driver and
// executor, which ValidateWorkload leaves out.
func (r *Resolver) ValidateOperatorMetadata(workload *unstructured.Unstructured, namespace *metav1.ObjectMeta) (all []Finding) {
	for _, p := range operatorPlaces {
		found, _ := r.checkPlace(workload, p, r.levelsAbove(nil, namespace))
		all = append(all, found...)
	}
	return firstFew(all)
}

// checkPlace also returns the place's level, in front of those above it.
func (r *Resolver) checkPlace(workload *unstructured.Unstructured, p place, above []level) ([]Finding, []level) {
	labels, _ := textMap(workload, p.path+".labels")
	annotations, found := textMap(workload, p.path+".annotations")
	if _, ok := labels[stamp.ReapLabel]; ok && p.scope == onPod {
		found = append(found, reservedLabel())
	}
	levels := slices.Insert(above, 0, readLevel(stamp.Source(p.path), p.scope, annotations, r.rules))
	found = append(found, r.check(labels, annotations, levels)...)
	for i := range found {
		if p.path != "metadata" {
			found[i].Field = p.path
		}
	}
	return found, levels
}

var selectorPlaces = []string{"spec.selector", "spec.jobTemplate.spec.selector"}

// ValidatePod checks a pod's settings and hold. old is nil unless this is an update.
func (r *Resolver) ValidatePod(pod, old, namespace *metav1.ObjectMeta) []Finding {
	check := func(pod *metav1.ObjectMeta) []Finding {
		own := readLevel(stamp.SourcePod, onPod, pod.Annotations, r.rules)
		return r.check(pod.Labels, pod.Annotations, append([]level{own}, r.levelsAbove(nil, namespace)...))
	}
	if old == nil {
		return firstFew(check(pod))
	}
	return firstFew(excuse(check(pod), check(old)))
}

// ValidateWorkload checks a workload with its templates and selectors. old is
// nil unless this is an update. A workload that has a controller gets only
// warnings: its controller cannot mend it, and would stop.
func (r *Resolver) ValidateWorkload(workload, old *unstructured.Unstructured, namespace *metav1.ObjectMeta) []Finding {
	found := r.checkWorkload(workload, namespace)
	if metav1.GetControllerOfNoCopy(workload) != nil {
		return firstFew(excuse(found, found))
	}
	if old == nil {
		return firstFew(found)
	}
	found = firstFew(excuse(found, r.checkWorkload(old, namespace)))
	mode, _ := stamp.ModeOf(namespace.Labels)
	if mode != stamp.ModeOn || refuses(found) {
		return found
	}
	return append(found, r.workloadEdit(workload, old, namespace)...)
}

func (r *Resolver) workloadEdit(workload, old *unstructured.Unstructured, namespace *metav1.ObjectMeta) []Finding {
	ref := stamp.Ref{Kind: stamp.KindOf(workload.GetAPIVersion(), workload.GetKind()), Name: workload.GetName()}
	under := func(version *unstructured.Unstructured) Request {
		owner := Owner{Ref: ref, Annotations: version.GetAnnotations(), Labels: version.GetLabels()}
		return Request{Chain: []Owner{owner}, Namespace: namespace}
	}
	// An edit of a run applies to that run at once.
	hasRuns := r.runs && r.rules.Rule(ref.Kind).Schedules()
	return r.warnIfShorter(under(old), under(workload), stamp.Source(ref.String()), hasRuns)
}

func (r *Resolver) checkWorkload(workload *unstructured.Unstructured, namespace *metav1.ObjectMeta) []Finding {
	var all []Finding
	levels := r.levelsAbove(nil, namespace)
	for _, p := range metadataPlaces {
		kind := stamp.KindOf(workload.GetAPIVersion(), workload.GetKind())
		if p.path == "metadata" && r.runs && r.rules.Rule(kind).IsRun() &&
			r.rules.Operator(workload) == "" {
			p.scope = onRun
		}
		var found []Finding
		found, levels = r.checkPlace(workload, p, levels)
		all = append(all, found...)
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
