// Package archive is the stored format of a saved pod: its record, and the keys
// in the bucket. It has no client, no I/O and no clock.
package archive

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
)

// Version is that of the records which this release writes. Both formats of the bucket hold records of version 1.
const Version = 1

// The outcomes. Only a run can have Ended, which says neither.
const (
	Succeeded = "Succeeded"
	Failed    = "Failed"
	Disrupted = "Disrupted"
	Ended     = "Ended"
)

// Record says how a pod or a run ended, and which of a pod's logs were saved.
type Record struct {
	Version int `json:"v"`
	// Kind is empty for a pod.
	Kind         stamp.Kind        `json:"kind,omitempty"`
	Namespace    string            `json:"namespace"`
	NamespaceUID types.UID         `json:"namespaceUID"`
	Name         string            `json:"name"`
	UID          types.UID         `json:"uid"`
	Labels       map[string]string `json:"labels,omitempty"`
	// Owners is nearest first.
	Owners []stamp.Ref `json:"owners,omitempty"`
	Node   string      `json:"node,omitempty"`
	// Group is the label that group-by names, as "key=value". It is empty without either.
	Group string `json:"group,omitempty"`
	// Reason and Message are the pod's own.
	Outcome    string    `json:"outcome"`
	Reason     string    `json:"reason,omitempty"`
	Message    string    `json:"message,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt"`
	// Cause is one line on why it did not succeed. Earlier releases wrote none.
	Cause   string  `json:"cause,omitempty"`
	EndedBy EndedBy `json:"endedBy,omitempty"`
	// Culprit is what the cause is about. A run's is complete only once a reader has added what its pods show.
	Culprit *Culprit `json:"culprit,omitempty"`
	// FailingLine is nil if no line stands out, or the reader may not read logs. A run's comes from its culprit, as its Signature does.
	FailingLine *FailingLine `json:"failingLine,omitempty"`
	// Signature is shared by failures that are the same.
	Signature string `json:"signature,omitempty"`
	// Cancelled says that it was told to stop. It then has no culprit.
	Cancelled bool `json:"cancelled,omitempty"`
	// Abandoned says that a run was deleted while nothing was wrong with it. Like its Culprit, that takes its pods. It is not stored.
	Abandoned bool `json:"-"`
	// Reported is only for a run that has not succeeded. Earlier releases wrote none.
	Reported *Reported `json:"reported,omitempty"`
	// Stuck, Task and Tolerated are what a run's diagnosis needs of a pod, beside its labels. Task is the name of its Argo node.
	Stuck     Stuck  `json:"stuck,omitempty"`
	Task      string `json:"task,omitempty"`
	Tolerated bool   `json:"tolerated,omitempty"`
	// OnlyFailures says that the pod or run would not have been saved, had it succeeded.
	OnlyFailures bool `json:"onlyFailures,omitempty"`
	// Service says that the pod was to run until its owner replaced it.
	Service bool `json:"service,omitempty"`
	// Restarts counts those of all of a pod's containers.
	Restarts   int32       `json:"restarts,omitempty"`
	Waiting    []Waiting   `json:"waiting,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	// EventCount is how many Events are stored beside the record, since they take another right to read.
	EventCount int `json:"eventCount,omitempty"`
	// DefaultContainer is the one that "kubectl logs" would pick.
	DefaultContainer string `json:"defaultContainer,omitempty"`
	// Logs has each container's last attempt, and then the one before it. EarlierLogs has the others, in their order.
	Logs        []Log `json:"logs,omitzero"`
	EarlierLogs []Log `json:"earlierLogs,omitempty"`
	// Erased makes the record a tombstone.
	Erased *Erasure `json:"erased,omitempty"`
	// Expiry is only in an answer to a reader who has asked for it.
	Expiry *Expiry `json:"expiry,omitempty"`
}

// IsRun reports whether the record is a run's, and not a pod's.
func (r *Record) IsRun() bool { return r.Kind != "" }

// HasFailed goes by the outcome alone, and so is also true of most that were cancelled.
func (r *Record) HasFailed() bool { return r.Outcome == Failed || r.Outcome == Disrupted }

// Ref names the pod or run.
func (r *Record) Ref() stamp.Ref {
	return stamp.Ref{Kind: cmp.Or(r.Kind, stamp.Pod), Name: r.Name, UID: r.UID}
}

// Containers names a pod's, in their order.
func (r *Record) Containers() (names []string) {
	for _, log := range r.Logs {
		names = append(names, log.Container)
	}
	return slices.Compact(names)
}

// Log is one attempt of one container.
type Log struct {
	Container string `json:"container"`
	// Attempt counts from 1. Earlier releases did not number them.
	Attempt  int32 `json:"attempt,omitempty"`
	Previous bool  `json:"previous,omitempty"`
	// Earlier is set for an attempt before the previous one.
	Earlier bool `json:"earlier,omitempty"`
	// ExitCode and Reason are those of the attempt, if it is known to have ended.
	ExitCode *int32 `json:"exitCode,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Message is its termination message.
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	State      State     `json:"state"`
	// Cause says why a log is not Saved.
	Cause string `json:"cause,omitempty"`
	// Size and Digest are those of the text, timestamps included, before gzip.
	Size   int64  `json:"size"`
	Digest string `json:"digest,omitempty"`
	// Omitted is how many bytes were cut out of the middle. Earlier releases cut the end off, and have none.
	Omitted int64 `json:"omitted,omitempty"`
	// ResumesAt is the time of the first line after those bytes. Earlier releases wrote none.
	ResumesAt time.Time `json:"resumesAt,omitzero"`
	// Until is set for a log whose end never came from its node. It has what was printed up to then.
	Until time.Time `json:"until,omitzero"`
	// OtherLoss says what such a log is known to lack besides. Its Cause also has what it only may lack.
	OtherLoss string `json:"otherLoss,omitempty"`
	// MissingAttempts, on a container's last attempt, counts the earlier ones that have no log here.
	MissingAttempts int32 `json:"missingAttempts,omitempty"`
}

// State says what became of a log.
type State string

// The states.
const (
	// Saved means whole.
	Saved State = "saved"
	// Unverified is all that the node served, which nothing shows to be all that was printed.
	Unverified State = "unverified"
	// Partial means that something is known to be missing.
	Partial State = "partial"
	// Cut means that the log was longer than the limit.
	Cut          State = "cut"
	NeverStarted State = "never-started"
	// Unavailable means that the node will never serve the log.
	Unavailable State = "unavailable"
	// LogErased is only in a tombstone.
	LogErased State = "erased"
)

// States lists every State that a save can give.
func States() []State { return []State{Saved, Unverified, Partial, Cut, NeverStarted, Unavailable} }

// SetEnd takes what a status says of the attempt's end. end may be nil.
func (l *Log) SetEnd(end *corev1.ContainerStateTerminated) {
	if end == nil {
		return
	}
	l.ExitCode = new(end.ExitCode)
	l.Reason = Clip(end.Reason)
	l.Message = Clip(end.Message)
	// A container that could not start has the start of 1970.
	if end.StartedAt.Unix() > 0 {
		l.StartedAt = end.StartedAt.UTC()
	}
	if end.FinishedAt.Unix() > 0 {
		l.FinishedAt = end.FinishedAt.UTC()
	}
}

// Stored reports whether the bucket has text for the log.
func (l Log) Stored() bool { return l.Digest != "" }

// Log returns the record's entry for an attempt.
func (r *Record) Log(container string, previous bool) (Log, bool) {
	for _, log := range r.Logs {
		if log.Container == container && log.Previous == previous {
			return log, true
		}
	}
	return Log{}, false
}

// Attempt returns the record's entry for an attempt by its number.
func (r *Record) Attempt(container string, attempt int32) (Log, bool) {
	for _, log := range r.AllLogs() {
		if log.Container == container && log.Attempt == attempt {
			return log, true
		}
	}
	return Log{}, false
}

// AllLogs returns the attempts of each container in their order.
func (r *Record) AllLogs() (all []Log) {
	for _, last := range r.Logs {
		if last.Previous {
			continue
		}
		for _, log := range slices.Concat(r.EarlierLogs, r.Logs) {
			if log.Container == last.Container && (log.Earlier || log.Previous) {
				all = append(all, log)
			}
		}
		all = append(all, last)
	}
	return all
}

// WithoutLogs returns a copy that says the same of how the pod ended.
func (r *Record) WithoutLogs() *Record {
	bare := *r
	bare.Logs = nil
	bare.EarlierLogs = nil
	return &bare
}

// CountMissingAttempts sets MissingAttempts on each last attempt that has a number.
func (r *Record) CountMissingAttempts() {
	stored := map[string]int32{}
	for _, log := range slices.Concat(r.EarlierLogs, r.Logs) {
		if log.Stored() && (log.Earlier || log.Previous) {
			stored[log.Container]++
		}
	}
	for i, log := range r.Logs {
		if !log.Previous && log.Attempt > 0 {
			r.Logs[i].MissingAttempts = max(log.Attempt-1-stored[log.Container], 0)
		}
	}
}

// ErrLaterFormat marks a record that a later release wrote.
var ErrLaterFormat = errors.New("the record is of a later format")

// Decode reads a stored record. It passes over fields that it does not know.
func Decode(data []byte) (*Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	if err != nil {
		// A later format may give its fields other types.
		_ = json.Unmarshal(data, &struct{ V *int }{V: &r.Version})
	}
	switch {
	case r.Version > Version:
		return nil, fmt.Errorf("%w: it has version %d, and this release reads %d", ErrLaterFormat, r.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("the record is malformed: %w", err)
	case r.Version < Version:
		return nil, errors.New("the record has no version")
	}
	return &r, nil
}

// MaxAttempts is how many logs are kept of one container: its first attempt, and the latest of the others.
const MaxAttempts = 10
