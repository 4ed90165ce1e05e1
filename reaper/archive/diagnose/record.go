package diagnose

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// reasonDeleted is the reason of a pod that went before it was seen to finish.
const reasonDeleted = "Deleted"

// PodRecord makes the record of a pod, to be stored or shown. That of one which still runs has no outcome.
// Its logs are the attempts that the status names, with no state.
func PodRecord(p Pod) *archive.Record {
	why := OfPod(p)
	record := &archive.Record{
		Version: archive.Version, Namespace: p.Namespace, Name: p.Name, UID: p.UID,
		Labels: p.Labels, Owners: podstate.Owners(p.Pod), Node: p.Spec.NodeName, CreatedAt: p.CreationTimestamp.UTC(),
		Reason: p.Status.Reason, Message: archive.Clip(p.Status.Message), Waiting: podstate.LastWaits(p.Waiting, p.Pod),
		Cause: why.Text, EndedBy: why.By,
		DefaultContainer: podstate.DefaultContainer(p.Pod), Logs: logsOf(p.Pod, podstate.Containers(p.Pod)),
	}
	for _, status := range podstate.Statuses(p.Pod) {
		record.Restarts += podstate.Restarts(&status)
	}
	if start := p.Status.StartTime; start != nil {
		record.StartedAt = start.UTC()
	}
	setOutcome(record, p.Ending)
	return record
}

func setOutcome(record *archive.Record, ending podstate.Ending) {
	outcome := ending.Outcome()
	if outcome == verdict.Unfinished {
		return
	}
	finish, _ := verdict.Observe(owners.Pod, ending.Pod, owners.Builtin()).FinishTime(ending.SeenAt)
	record.Outcome = outcome.String()
	record.FinishedAt = cmp.Or(finish, ending.SeenAt).UTC().Truncate(time.Second)
	switch {
	case outcome != verdict.Disrupted || record.Reason != "":
	case ending.Unseen:
		record.Reason = reasonDeleted
		record.Message = "the pod was deleted, and its end was not seen"
	case ending.Interrupted:
		record.Reason = reasonDeleted
		record.Message = "the pod was deleted before it finished"
	}
}

// logsOf gives each container's last attempt, and then the one before it.
func logsOf(pod *corev1.Pod, containers []string) (logs []archive.Log) {
	statuses := podstate.Statuses(pod)
	for _, container := range containers {
		attempts := podstate.Attempts(podstate.StatusOf(statuses, container))
		for i, attempt := range slices.Backward(attempts) {
			log := archive.Log{Container: container, Attempt: attempt.Number(), Previous: i < len(attempts)-1}
			if attempt.End == nil {
				log.StartedAt = attempt.StartedAt.UTC()
			}
			log.SetEnd(attempt.End)
			logs = append(logs, log)
		}
	}
	return logs
}

// Run is all that is known of one.
type Run struct {
	Kind   stamp.Kind
	Object *unstructured.Unstructured
	// Events are in the order of their first times.
	Events []archive.Event
	// SeenAt stands in for a finish that the status lacks. It is zero for a run that is only being looked at.
	SeenAt time.Time
}

// RunRecord is PodRecord for a run. One that was seen to end, and has not finished, was deleted.
func RunRecord(r Run, rules *owners.Table) *archive.Record {
	record := &archive.Record{
		Version: archive.Version, Kind: r.Kind, Namespace: r.Object.GetNamespace(), Name: r.Object.GetName(), UID: r.Object.GetUID(),
		Labels: r.Object.GetLabels(), CreatedAt: r.Object.GetCreationTimestamp().UTC(),
	}
	if owner := stamp.RefTo(stamp.OwnerOf(r.Object.GetOwnerReferences())); owner.Exists() {
		record.Owners = []stamp.Ref{owner}
	}
	status := verdict.OwnerStatus(rules.Rule(r.Kind), r.Object)
	if r.SeenAt.IsZero() && !status.State.Finished() {
		return record
	}
	record.Conditions = conditionsOf(r.Object)
	record.FinishedAt = cmp.Or(status.FinishedAt, r.SeenAt).UTC().Truncate(time.Second)
	switch status.State {
	case owners.Succeeded:
		record.Outcome = archive.Succeeded
	case owners.Ended:
		record.Outcome = archive.Ended
	case owners.Failed:
		record.Outcome = archive.Failed
		record.Cause = OfRun(r.Object, r.Events)
	default:
		record.Outcome = archive.Disrupted
		record.Cause = "it was deleted before it finished"
		record.EndedBy = archive.ByDelete
	}
	return record
}
