package archiver

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// attempts gathers a pod's logs from a delivery, and from what the bucket had before.
type attempts struct {
	pod      *corev1.Pod
	delivery *delivery.Delivery
	// last is the number of each container's last attempt, by any account.
	last map[string]int32
	logs map[attemptName]archive.Log
}

type attemptName struct {
	container string
	number    int32
}

// newAttempts starts with the stored logs of earlier, which may be nil.
func newAttempts(pod *corev1.Pod, d *delivery.Delivery, earlier *archive.Record) *attempts {
	all := &attempts{pod: pod, delivery: d, last: map[string]int32{}, logs: map[attemptName]archive.Log{}}
	note := func(container string, number int32) { all.last[container] = max(all.last[container], number) }
	for _, status := range podstate.Statuses(pod) {
		for _, attempt := range podstate.Attempts(&status) {
			note(status.Name, attempt.Restart+1)
		}
	}
	for _, log := range d.Logs {
		note(log.Container, log.Attempt)
	}
	if earlier == nil {
		return all
	}
	stored := slices.DeleteFunc(earlier.AllLogs(), func(log archive.Log) bool { return !log.Stored() })
	for _, log := range stored {
		note(log.Container, log.Attempt)
	}
	for _, log := range stored {
		if log.Attempt == 0 && log.Previous {
			log.Attempt = all.last[log.Container] - 1
		} else if log.Attempt == 0 {
			log.Attempt = max(all.last[log.Container], 1)
			note(log.Container, log.Attempt)
		}
		// One that was taken for the last, and was not, has a key that is now another's.
		if placed := all.place(log); log.Attempt > 0 && placed.Previous == log.Previous && placed.Earlier == log.Earlier {
			all.set(placed)
		}
	}
	return all
}

// place says whether a log is the last attempt's, the previous one's or an earlier one's.
func (all *attempts) place(log archive.Log) archive.Log {
	behind := all.last[log.Container] - log.Attempt
	log.Previous = behind == 1
	log.Earlier = behind > 1
	log.MissingAttempts = 0
	return log
}

// at returns what is known of the same attempt as log, or the zero Log.
func (all *attempts) at(log archive.Log) archive.Log {
	return all.logs[attemptName{log.Container, log.Attempt}]
}

func (all *attempts) set(log archive.Log) { all.logs[attemptName{log.Container, log.Attempt}] = log }

// withEnd gives a log the end that the pod's status has, where its agent saw none.
func (all *attempts) withEnd(log archive.Log) archive.Log {
	for _, attempt := range podstate.Attempts(podstate.StatusOf(podstate.Statuses(all.pod), log.Container)) {
		if log.ExitCode == nil && attempt.Restart+1 == log.Attempt {
			log.SetEnd(attempt.End)
		}
	}
	return log
}

// fillIn gives a record its logs. An attempt before the last that has no text is only counted.
func (all *attempts) fillIn(record *archive.Record) handover {
	how := deliveredWhole
	byNumber := slices.SortedFunc(maps.Values(all.logs), func(a, b archive.Log) int { return cmp.Compare(a.Attempt, b.Attempt) })
	for _, container := range podstate.Containers(all.pod) {
		last, known := all.logs[attemptName{container, all.last[container]}]
		if !known {
			last = all.absent(container)
		}
		if last.State == archive.Unavailable && !all.delivery.Gone {
			how = deliveredInPart
		}
		record.Logs = append(record.Logs, last)
		for _, log := range byNumber {
			switch {
			case log.Container != container || !log.Stored():
			case log.Previous:
				record.Logs = append(record.Logs, log)
			case log.Earlier:
				record.EarlierLogs = append(record.EarlierLogs, log)
			}
		}
	}
	record.CountMissingAttempts()
	return how
}

// absent describes a container's last attempt, of which the node had no file.
func (all *attempts) absent(container string) archive.Log {
	log := archive.Log{Container: container, Attempt: all.last[container], State: archive.Unavailable}
	if status := podstate.StatusOf(podstate.Statuses(all.pod), container); status != nil {
		log.SetEnd(endOf(status, false))
	}
	neverRan := slices.ContainsFunc(sourcesOf(all.pod), func(s source) bool { return s.container == container && s.history == neverRan })
	if log.Attempt == 0 && (neverRan || all.delivery.SawAll) {
		log.State = archive.NeverStarted
	} else {
		log.Cause = "its node had removed it before the agent could open it"
	}
	return log
}
