package podstate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Slim takes out of a pod what often holds secrets, and the bulk of managedFields, whose times may still give the finish.
// Each env value gives way to its hash, which is not fit to be stored.
func Slim(pod *corev1.Pod) *corev1.Pod {
	for i := range pod.ManagedFields {
		pod.ManagedFields[i].FieldsV1 = nil
	}
	for _, key := range appliedCopies {
		delete(pod.Annotations, key)
	}
	for _, variable := range variables(pod) {
		variable.Value = hashValue(variable.Value)
	}
	return pod
}

// ManifestOf returns a copy of a pod that is fit to be stored.
func ManifestOf(pod *corev1.Pod) *corev1.Pod {
	manifest := Slim(pod.DeepCopy())
	manifest.APIVersion = "v1"
	manifest.Kind = "Pod"
	manifest.ManagedFields = nil
	for _, variable := range variables(manifest) {
		variable.Value = ""
	}
	return manifest
}

// SlimRun takes out of a run what often holds secrets, wherever its kind keeps containers.
func SlimRun(run *unstructured.Unstructured) {
	run.SetManagedFields(nil)
	for _, key := range appliedCopies {
		unstructured.RemoveNestedField(run.Object, "metadata", "annotations", key)
	}
	removeEnvValues(run.Object)
}

// appliedCopies are the annotations in which kubectl and kapp keep a whole manifest.
var appliedCopies = []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original"}

func removeEnvValues(value any) {
	switch typed := value.(type) {
	case []any:
		for _, item := range typed {
			removeEnvValues(item)
		}
	case map[string]any:
		for key, field := range typed {
			if key == "env" || key == "envVars" {
				blankVariables(field)
			}
			removeEnvValues(field)
		}
	}
}

// blankVariables takes a list of variables or, as Spark has it, a map.
func blankVariables(variables any) {
	switch typed := variables.(type) {
	case []any:
		for _, variable := range typed {
			fields, _ := variable.(map[string]any)
			delete(fields, "value")
		}
	case map[string]any:
		for name, value := range typed {
			if _, literal := value.(string); literal {
				typed[name] = ""
			}
		}
	}
}
