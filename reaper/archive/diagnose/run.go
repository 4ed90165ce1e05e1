package diagnose

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// messageFields are where the kinds that have no telling condition say what went wrong.
var messageFields = []string{"status.message", "status.applicationState.errorMessage", "status.state.message", "status.error.message"}

// OfRun is for a run that has failed. events are in the order of their first times.
func OfRun(run *unstructured.Unstructured, events []archive.Event) string {
	var text string
	for _, c := range archive.Conditions(run) {
		if c.Type == "Failed" && c.Status == "True" || c.Type == "Succeeded" && c.Status == "False" {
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

// DescribeRun fills in the record of a run that has ended, or was deleted. seenAt stands in for a finish that its status lacks.
func DescribeRun(record *archive.Record, run *unstructured.Unstructured, rules *owners.Table, events []archive.Event, seenAt time.Time) {
	status := rules.Rule(record.Kind).Read(run)
	record.Labels = run.GetLabels()
	record.Conditions = archive.Conditions(run)
	record.CreatedAt = run.GetCreationTimestamp().UTC()
	record.FinishedAt = cmp.Or(status.FinishedAt, seenAt).UTC().Truncate(time.Second)
	if owner := stamp.RefTo(stamp.OwnerOf(run.GetOwnerReferences())); owner.Exists() {
		record.Owners = []stamp.Ref{owner}
	}
	switch status.State {
	case owners.Succeeded:
		record.Outcome = archive.Succeeded
	case owners.Ended:
		record.Outcome = archive.Ended
	case owners.Failed:
		record.Outcome = archive.Failed
		record.Cause = OfRun(run, events)
	default:
		record.Outcome = archive.Disrupted
		record.Cause = "it was deleted before it finished"
		record.EndedBy = archive.ByDelete
	}
}
