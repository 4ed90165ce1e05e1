package diagnose

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Run is all that is known of one. Any part but the first two may be missing.
type Run struct {
	Kind   stamp.Kind
	Object *unstructured.Unstructured
	// Events are in the order of their first times.
	Events []archive.Event
	// Children are those that Source.Children finds, and Pods the records of all the pods under it.
	Children []Run
	Pods     []*archive.Record
	// PodsGroupBy is the setting group-by of its newest pod, for a caller who has no Pods.
	PodsGroupBy string
	// OnlyFailures is for its record.
	OnlyFailures bool
	// SeenAt stands in for a finish that the status lacks. It is zero for a run that is only being looked at.
	SeenAt time.Time
}

const wasDeleted = "it was deleted before it finished"

// RunRecord is PodRecord for a run. One that was seen to end, and has not finished, was deleted.
func RunRecord(r Run, rules *owners.Table) *archive.Record {
	record := &archive.Record{
		Version: archive.Version, Kind: r.Kind, Namespace: r.Object.GetNamespace(), Name: r.Object.GetName(), UID: r.Object.GetUID(),
		Labels: r.Object.GetLabels(), CreatedAt: r.Object.GetCreationTimestamp().UTC(), Group: r.group(), OnlyFailures: r.OnlyFailures,
	}
	if owner := stamp.RefTo(stamp.OwnerOf(r.Object.GetOwnerReferences())); owner.Exists() {
		record.Owners = []stamp.Ref{owner}
	}
	status := verdict.OwnerStatus(rules.Rule(r.Kind), r.Object)
	if !r.SeenAt.IsZero() || status.State.Finished() {
		record.Conditions = conditionsOf(r.Object)
		record.FinishedAt = cmp.Or(status.FinishedAt, r.SeenAt).UTC().Truncate(time.Second)
		record.Outcome = outcomeOf(status.State)
	}
	if record.Outcome == archive.Disrupted {
		record.EndedBy = archive.ByDelete
	}
	if record.Outcome != archive.Succeeded {
		r.report(record)
		Complete(record, r.Pods)
	}
	return record
}

func outcomeOf(state owners.State) string {
	switch state {
	case owners.Succeeded:
		return archive.Succeeded
	case owners.Ended:
		return archive.Ended
	case owners.Failed:
		return archive.Failed
	}
	return archive.Disrupted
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
