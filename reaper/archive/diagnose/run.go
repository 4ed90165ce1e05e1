package diagnose

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
)

// messageFields are where the kinds that have no telling condition say what went wrong.
var messageFields = []string{"status.message", "status.applicationState.errorMessage", "status.state.message", "status.error.message"}

// OfRun is for a run that has failed. events are in the order of their first times.
func OfRun(run *unstructured.Unstructured, events []archive.Event) string {
	var text string
	for _, c := range conditionsOf(run) {
		hasFailed := c.Type == "Failed" && c.Status == "True"
		hasNotSucceeded := c.Type == "Succeeded" && c.Status == "False"
		if hasFailed || hasNotSucceeded {
			text = strings.TrimPrefix(withDetail(c.Reason, c.Message), ": ")
		}
	}
	for _, field := range messageFields {
		message, _, _ := unstructured.NestedString(run.Object, strings.Split(field, ".")...) // Another type is no message.
		text = cmp.Or(text, message)
	}
	text = cmp.Or(text, "it failed, and its status does not say why")
	// A run whose pods were refused can only say that it ran out of time.
	if refusal := lastEvent(events, "FailedCreate", "SuccessfulCreate"); refusal.Reason == "FailedCreate" {
		text += "; " + refusal.Message
	}
	return oneLine(text)
}

// maxConditions bounds a record, since some kinds add one for each step.
const maxConditions = 20

// conditionsOf returns the latest of a run's. It passes over what has another shape.
func conditionsOf(run *unstructured.Unstructured) (conditions []archive.Condition) {
	field, _, _ := unstructured.NestedFieldNoCopy(run.Object, "status", "conditions")
	all, _ := field.([]any)
	for _, one := range all[max(len(all)-maxConditions, 0):] {
		fields, _ := one.(map[string]any)
		text := func(key string) string {
			value, _ := fields[key].(string)
			return archive.Clip(value)
		}
		at, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
		if text("type") != "" {
			conditions = append(conditions, archive.Condition{
				Type: text("type"), Status: text("status"), Reason: text("reason"), Message: text("message"), At: at.UTC(),
			})
		}
	}
	return conditions
}
