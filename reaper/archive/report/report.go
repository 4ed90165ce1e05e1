// Package report sums records up for each workload. It has no client, no I/O and no clock.
package report

import (
	"time"

	"podlapse.io/podlapse/reaper/stamp"
)

// The usual number of a report's periods, and the bounds of its Options.
const (
	UsualPeriods = 14
	MaxPeriods   = 100
	MaxLatest    = 500
)

// Options shape a report.
type Options struct {
	Since, Until time.Time
	// ByNamespace gives a row to each namespace, and not to each workload.
	ByNamespace bool
	// Workload is empty for all. Its case does not matter.
	Workload string
	// Periods is how many equal parts the time has, and Latest how many runs each row names.
	Periods, Latest int
	// LatestFailed names only the runs that failed.
	LatestFailed bool
}

// Report has the rows with the most failures first.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Items []*Row    `json:"items"`
	// StoppedShort says why the oldest pods were left out, and Unreadable counts the records that were passed over.
	StoppedShort string `json:"stoppedShort,omitempty"`
	Unreadable   int    `json:"unreadable,omitempty"`
}

// Row is one workload, or one namespace if Workload is empty.
type Row struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload,omitempty"`
	Tally
	// PassedOnRetry counts the runs that succeeded after a pod or container of theirs had failed.
	PassedOnRetry int `json:"passedOnRetry"`
	// Cancelled counts the runs that were told to stop. They are among the Runs, and not among the Failures.
	Cancelled int `json:"cancelled"`
	// Cause is the commonest among the failures, of which CauseCount had it.
	Cause         string `json:"cause,omitempty"`
	CauseCount    int    `json:"causeCount,omitempty"`
	MedianSeconds int64  `json:"medianSeconds"`
	// Periods has the oldest first.
	Periods []Tally `json:"periods"`
	// Latest has the newest first. Like LastFailure, it is there only if Options asked for it.
	Latest      []Run `json:"latest,omitempty"`
	LastFailure *Run  `json:"lastFailure,omitempty"`
}

// Run is a run as a report judges it, or a pod that is under none.
type Run struct {
	stamp.Ref
	// Outcome is the run's own, or else what its pods show.
	Outcome       string    `json:"outcome"`
	Failed        bool      `json:"failed,omitempty"`
	Cancelled     bool      `json:"cancelled,omitempty"`
	PassedOnRetry bool      `json:"passedOnRetry,omitempty"`
	Cause         string    `json:"cause,omitempty"`
	Signature     string    `json:"signature,omitempty"`
	StartedAt     time.Time `json:"startedAt"`
	FinishedAt    time.Time `json:"finishedAt"`
	// Erased says that it has been, or one of its pods.
	Erased bool `json:"erased,omitempty"`
}

// Tally counts runs.
type Tally struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
}
