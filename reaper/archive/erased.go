package archive

import (
	"fmt"
	"strings"
	"time"
)

// Erasure says who erased a pod or run, and when.
type Erasure struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

func (e *Erasure) String() string { return "erased " + e.byWhom() }

func (e *Erasure) byWhom() string { return fmt.Sprintf("by %s at %s", e.By, e.At.Format(time.RFC3339)) }

// engineLabels start the keys of the labels in which controllers name a pod's run and its template.
var engineLabels = []string{"batch.kubernetes.io/", "tekton.dev/", "workflows.argoproj.io/"}

// ErasedCause stands in a tombstone for each cause.
const ErasedCause = "its cause was erased"

// Tombstone returns what is left of a record once it is erased: names, times, outcomes and exit codes, and no text that could
// hold a secret. That is enough for its run's diagnosis to name the same culprit.
func (r *Record) Tombstone(erasure Erasure) *Record {
	tombstone := &Record{
		Version: Version, Kind: r.Kind, Namespace: r.Namespace, NamespaceUID: r.NamespaceUID, Name: r.Name, UID: r.UID,
		Owners: r.Owners, Node: r.Node, Group: r.Group, Outcome: r.Outcome, EndedBy: r.EndedBy,
		CreatedAt: r.CreatedAt, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt,
		Cancelled: r.Cancelled, Stuck: r.Stuck, Task: unlessItHasItem(r.Task), Tolerated: r.Tolerated, Restarts: r.Restarts,
		DefaultContainer: r.DefaultContainer, Logs: erasedLogs(r.Logs, erasure), Erased: &erasure,
	}
	if r.Outcome != Succeeded {
		tombstone.Cause = ErasedCause
	}
	if r.Culprit != nil {
		tombstone.Culprit = new(r.Culprit.withoutArguments())
	}
	if r.Reported != nil {
		tombstone.Reported = r.Reported.erased()
	}
	for key, value := range r.Labels {
		if !isEngineLabel(key) {
			continue
		}
		if tombstone.Labels == nil {
			tombstone.Labels = map[string]string{}
		}
		tombstone.Labels[key] = value
	}
	return tombstone
}

func erasedLogs(logs []Log, erasure Erasure) (erased []Log) {
	for _, log := range logs {
		state := LogErased
		if log.State == NeverStarted {
			state = NeverStarted
		}
		erased = append(erased, Log{
			Container: log.Container, Attempt: log.Attempt, Previous: log.Previous, ExitCode: log.ExitCode, Reason: log.Reason,
			StartedAt: log.StartedAt, FinishedAt: log.FinishedAt, State: state, Cause: erasure.byWhom(),
		})
	}
	return erased
}

// unlessItHasItem drops the name of an Argo task in a loop, which has the item's value after a colon.
func unlessItHasItem(task string) string {
	if strings.Contains(task, ":") {
		return ""
	}
	return task
}

func (c Culprit) withoutArguments() Culprit {
	c.Task = unlessItHasItem(c.Task)
	c.Leg = ""
	return c
}

func (r *Reported) erased() *Reported {
	left := &Reported{
		Cause: ErasedCause, TimedOut: r.TimedOut, Decisive: r.Decisive, Culprit: r.Culprit.withoutArguments(), Tolerated: r.Tolerated,
	}
	if r.Failure != "" {
		left.Failure = ErasedCause
	}
	return left
}

func isEngineLabel(key string) bool {
	for _, prefix := range engineLabels {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}
