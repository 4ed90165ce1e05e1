package diagnose

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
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
		Labels: p.Labels, Owners: OwnersOf(p.Pod), Node: p.Spec.NodeName, CreatedAt: p.CreationTimestamp.UTC(),
		Reason: p.Status.Reason, Message: archive.Clip(p.Status.Message), Waiting: podstate.LastWaits(p.Waiting, p.Pod),
		Cause: why.Text, EndedBy: why.By, Stuck: why.stuck, Cancelled: why.isCancelled,
		DefaultContainer: podstate.DefaultContainer(p.Pod), Logs: logsOf(p.Pod, podstate.Containers(p.Pod)),
	}
	record.Group = groupOfPod(p.Pod)
	record.Service = podstate.IsService(p.Pod)
	if asking := podstate.AskingStamp(p.Pod); asking != nil {
		record.OnlyFailures = !asking.Archive.Covers(true)
	}
	noteAnnotations(record, p.Annotations)
	for _, status := range podstate.Statuses(p.Pod) {
		record.Restarts += podstate.Restarts(&status)
	}
	if start := p.Status.StartTime; start != nil {
		record.StartedAt = start.UTC()
	}
	setOutcome(record, p.Ending)
	if p.silentEviction() != "" {
		record.Outcome = archive.Disrupted
	}
	if why.Text != "" && !why.isBlameless && !why.isCancelled {
		record.Culprit = p.culprit(record, why)
	}
	return record
}

// noteAnnotations keeps what a run's diagnosis needs of them.
func noteAnnotations(pod *archive.Record, annotations map[string]string) {
	pod.Task = archive.Clip(annotations[nodeNameAnnotation])
	pod.Tolerated = isToleratedTask(annotations)
}

// culprit names the container that was at work, where the cause names none.
func (p Pod) culprit(record *archive.Record, why Cause) *archive.Culprit {
	if why.container != "" || why.stuck != "" {
		return culpritIn(record, archive.Log{Container: why.container, Attempt: why.attempt})
	}
	attempt := interrupted(record, lastAttempts(logsOf(p.Pod, p.workers())))
	if attempt.Container == "" {
		// A native sidecar that never gets ready keeps the others from starting.
		attempt = interrupted(record, lastAttempts(record.Logs))
	}
	return culpritIn(record, attempt)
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
