// Package merge makes one record of several copies of a pod or a run, for writers and readers alike.
// It has no client, no I/O and no clock.
package merge

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// Copy is what is stored of a pod or a run, as far as choosing takes it.
type Copy struct {
	Record *archive.Record
	End    End
}

// End is how much a copy knows of its pod's end.
type End struct {
	// Finished and ResourceVersion are those of its manifest.
	Finished        bool   `json:"finished,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Unseen says that the record's account is a guess.
	Unseen bool `json:"unseen,omitempty"`
}

// EndOf describes a copy that has this manifest.
func EndOf(pod *corev1.Pod, unseen bool) End {
	return End{Finished: podstate.HasFinished(pod), ResourceVersion: pod.ResourceVersion, Unseen: unseen}
}

// Merged is the best of some copies.
type Merged struct {
	Copy
	// Manifest and Events index the copy that has each.
	Manifest, Events int
}

// Merge takes the later account of the end, the most Events, and the better log of each attempt.
// It gets the copies in the order in which they were made, and changes none.
func Merge(copies ...Copy) Merged {
	var merged Merged
	var logs []archive.Log
	for i, c := range copies {
		if c.knowsMoreThan(copies[merged.Manifest]) {
			merged.Manifest = i
		}
		if c.Record.EventCount > copies[merged.Events].Record.EventCount {
			merged.Events = i
		}
		logs = append(logs, LogsOf(c.Record)...)
	}
	best := copies[merged.Manifest]
	merged.End = best.End
	merged.Record = best.Record.WithoutLogs()
	merged.Record.EventCount = copies[merged.Events].Record.EventCount
	fillIn(merged.Record, best.End, copies)
	byAttempt := map[Attempt]archive.Log{}
	for _, log := range Place(logs) {
		if other, known := byAttempt[AttemptOf(log)]; known {
			log = mergeLogs(other, log)
		}
		byAttempt[AttemptOf(log)] = log
	}
	setLogs(merged.Record, byAttempt, best.Record.Containers())
	return merged
}

func fillIn(record *archive.Record, end End, copies []Copy) {
	if !end.Finished && !record.IsRun() {
		// Each is only a guess, and the first was the nearest.
		record.FinishedAt = copies[0].Record.FinishedAt
	}
	for _, c := range copies {
		// Earlier releases wrote no cause.
		if record.Cause == "" && c.Record.Outcome == record.Outcome {
			record.Cause = c.Record.Cause
			record.EndedBy = c.Record.EndedBy
		}
	}
}

// knowsMoreThan compares two accounts of an end. Nothing adds to a pod's finish, but a run can be retried and finish again.
func (c Copy) knowsMoreThan(other Copy) bool {
	switch {
	case c.Record.IsRun():
		return c.Record.FinishedAt.After(other.Record.FinishedAt)
	case other.End.Finished:
		return false
	case c.End.Finished:
		return true
	case c.End.Unseen != other.End.Unseen:
		return other.End.Unseen
	}
	order, err := resourceversion.CompareResourceVersion(c.End.ResourceVersion, other.End.ResourceVersion)
	if err != nil {
		// The outline of a pod that was never read has no version.
		return c.End.ResourceVersion != ""
	}
	return order > 0
}

// LogsOf returns all of a record's logs, also of one that lists them in no order.
func LogsOf(record *archive.Record) []archive.Log {
	return slices.Concat(record.EarlierLogs, record.Logs)
}

// setLogs follows the order of the containers. An attempt before the last that has no text is only counted.
func setLogs(record *archive.Record, logs map[Attempt]archive.Log, containers []string) {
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
