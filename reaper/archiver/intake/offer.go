package intake

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/commit"
)

// endingOf prefers what the archiver has seen to the guess of an agent that was not watching.
func endingOf(d *delivery.Delivery, pod *corev1.Pod, seen Sighting) podstate.Ending {
	ending := podstate.Ending{
		Pod: pod, Waiting: d.Waiting, Interrupted: d.Interrupted || seen.WasInterrupted(), Unseen: d.EndUnseen,
		SeenAt: cmp.Or(d.EndedAt, seen.SeenAt),
	}
	if !d.EndUnseen {
		return ending
	}
	if last := seen.KeptPod(); last != nil {
		ending.Pod = last
		ending.Interrupted = seen.WasInterrupted()
		ending.Unseen = false
	}
	return ending
}

// logsOf returns the delivered logs, and then the containers' last attempts that are not among them, with whyAbsent as their cause.
func logsOf(d *delivery.Delivery, pod *corev1.Pod, texts *stream, whyAbsent string) (logs []commit.Log) {
	statuses := podstate.Statuses(pod)
	lastDelivered := map[string]int32{}
	for _, delivered := range d.Logs {
		log := commit.Log{Log: delivered.Log}
		if log.State != archive.Unavailable {
			log.Body = texts.next(delivered)
		}
		for _, attempt := range podstate.Attempts(podstate.StatusOf(statuses, log.Container)) {
			if log.ExitCode == nil && attempt.Number() == log.Attempt {
				log.SetEnd(attempt.End)
			}
		}
		lastDelivered[log.Container] = max(lastDelivered[log.Container], log.Attempt)
		logs = append(logs, log)
	}
	for _, container := range podstate.Containers(pod) {
		last := absent(d, pod, container, whyAbsent)
		if lastDelivered[container] < max(last.Attempt, 1) {
			logs = append(logs, commit.Log{Log: last})
		}
	}
	return logs
}

// absent describes a container's last attempt by the pod's status alone. It has a number only if that leaves no doubt.
func absent(d *delivery.Delivery, pod *corev1.Pod, container, cause string) archive.Log {
	status := podstate.StatusOf(podstate.Statuses(pod), container)
	log := archive.Log{Container: container, State: archive.Unavailable, Cause: cause}
	log.SetEnd(podstate.LastAttempt(status).End)
	switch attempts := podstate.Attempts(status); {
	case len(attempts) > 0:
		log.Attempt = attempts[len(attempts)-1].Number()
	case d.SawAll || podstate.NeverRan(pod, container):
		log.State = archive.NeverStarted
	}
	return log
}
