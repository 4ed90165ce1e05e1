package commit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// Copy is all that is stored of a pod, apart from the text of its logs. The zero Copy is none.
type Copy struct {
	Record *archive.Record
	// Pod is the manifest.
	Pod    *corev1.Pod
	Events []archive.Event
	// EndUnseen says that the record's account of the end is a guess.
	EndUnseen bool
}

// Merge returns the copy that has the best of two: the later account of the pod's end, and the better log of each attempt.
// It changes neither, and has no client, no I/O and no clock.
func Merge(stored, offered Copy) Copy {
	merged := mergeEndings(stored, offered)
	merged.Events = offered.Events
	if len(stored.Events) > len(offered.Events) {
		merged.Events = stored.Events
	}
	storedLogs, offeredLogs := place(stored.logs(), offered.logs())
	best := map[attempt]archive.Log{}
	for _, log := range slices.Concat(storedLogs, offeredLogs) {
		if other, known := best[attemptOf(log)]; known {
			log = mergeLogs(other, log)
		}
		best[attemptOf(log)] = log
	}
	setLogs(merged.Record, best, podstate.Containers(merged.Pod))
	return merged
}

// mergeEndings returns a copy with a record of its own, which has no logs yet.
func mergeEndings(stored, offered Copy) Copy {
	if stored.Record == nil {
		offered.Record = offered.Record.WithoutLogs()
		return offered
	}
	if offered.knowsMoreThan(stored) {
		offered.Record = offered.Record.WithoutLogs()
		if !podstate.HasFinished(offered.Pod) {
			// It is only a guess, and is in the keys of the indexes.
			offered.Record.FinishedAt = stored.Record.FinishedAt
		}
		return offered
	}
	stored.Record = stored.Record.WithoutLogs()
	// Earlier releases wrote no cause.
	if stored.Record.Cause == "" && stored.Record.Outcome == offered.Record.Outcome {
		stored.Record.Cause = offered.Record.Cause
		stored.Record.EndedBy = offered.Record.EndedBy
	}
	return stored
}

// knowsMoreThan compares two accounts of a pod's end. Nothing adds to a finish, and a guess adds to nothing.
func (c Copy) knowsMoreThan(other Copy) bool {
	switch {
	case podstate.HasFinished(other.Pod), c.EndUnseen:
		return false
	case podstate.HasFinished(c.Pod):
		return true
	}
	order, err := resourceversion.CompareResourceVersion(c.Pod.ResourceVersion, other.Pod.ResourceVersion)
	if err != nil {
		// The outline of a pod that was never read has no version.
		return c.Pod.ResourceVersion != ""
	}
	return order > 0
}

func (c Copy) logs() []archive.Log {
	if c.Record == nil {
		return nil
	}
	return slices.Concat(c.Record.EarlierLogs, c.Record.Logs)
}

// withLogs takes them in any order.
func (c Copy) withLogs(logs []archive.Log) Copy {
	if c.Record != nil {
		c.Record = c.Record.WithoutLogs()
		c.Record.Logs = logs
	}
	return c
}

// setLogs follows the order of the containers. An attempt before the last that has no text is only counted.
func setLogs(record *archive.Record, logs map[attempt]archive.Log, containers []string) {
	position := func(log archive.Log) uint { return uint(slices.Index(containers, log.Container)) } // One that is unknown comes last.
	sorted := slices.SortedFunc(maps.Values(logs), func(a, b archive.Log) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Attempt, b.Attempt))
	})
	var previous []archive.Log
	for _, log := range sorted {
		if log.State == archive.NeverStarted {
			// It has nothing else to show.
			log.Cause = record.Cause
		}
		switch {
		case !log.Previous && !log.Earlier:
			record.Logs = append(record.Logs, log)
			record.Logs = append(record.Logs, previous...)
			previous = nil
		case !log.Stored():
		case log.Previous:
			previous = []archive.Log{log}
		default:
			record.EarlierLogs = append(record.EarlierLogs, log)
		}
	}
	record.CountMissingAttempts()
}
