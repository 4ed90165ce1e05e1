package archive

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxConditions bounds a record, since some kinds add one for each step.
const maxConditions = 20

// Conditions returns the latest of a run's. It passes over what has another shape.
func Conditions(run *unstructured.Unstructured) (conditions []Condition) {
	field, _, _ := unstructured.NestedFieldNoCopy(run.Object, "status", "conditions")
	all, _ := field.([]any)
	for _, one := range all[max(len(all)-maxConditions, 0):] {
		fields, _ := one.(map[string]any)
		text := func(key string) string {
			value, _ := fields[key].(string)
			return Clip(value)
		}
		at, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
		if text("type") != "" {
			conditions = append(conditions, Condition{text("type"), text("status"), text("reason"), text("message"), at.UTC()})
		}
	}
	return conditions
}
