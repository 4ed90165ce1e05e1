// Package report sums records up for each workload. It has no client, no I/O and no clock.
package report

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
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
	// By is empty for the rows of workloads or namespaces.
	By By
	// Quotable has the namespaces whose failing lines may be shown.
	Quotable sets.Set[archive.Namespace]
	// Workload is empty for all. Its case does not matter.
	Workload string
	// Periods is how many equal parts the time has, and Latest how many runs each row names.
	Periods, Latest int
	// LatestFailed names only the runs that failed.
	LatestFailed bool
}

// NeedsRuns reports whether their records make a difference.
func (o Options) NeedsRuns() bool { return o.By != ByNode || o.Workload != "" }

// detailsRuns says that the report lists the runs of one workload.
func (o Options) detailsRuns() bool { return o.Workload != "" && o.Latest > 0 }

// lineOf is a pod's failing line, if that may be shown.
func (o Options) lineOf(pod *archive.Record) *archive.FailingLine {
	if pod.FailingLine == nil || !o.Quotable.Has(pod.Object().In()) {
		return nil
	}
	return pod.FailingLine
}

// By is what a report has a row for, other than a workload.
type By string

// The values of By.
const (
	BySignature By = "signature"
	ByNode      By = "node"
)

// Report has the rows with the most failures first.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// By says which of the lists it has. A report by signature also has Items if it is of one workload, or names the Latest.
	By         By              `json:"by,omitempty"`
	Items      []*Row          `json:"items"`
	Signatures []*SignatureRow `json:"signatures,omitempty"`
	Nodes      []*NodeRow      `json:"nodes,omitempty"`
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
	// RetryCause is what most of those had failed by. Like Latest, it is there only if Options asked for that.
	RetryCause string `json:"retryCause,omitempty"`
	// Cancelled counts the runs that were told to stop. They are among the Runs, and not among the Failures.
	Cancelled int `json:"cancelled"`
	Commonest
	MedianSeconds int64 `json:"medianSeconds"`
	// Periods has the oldest first.
	Periods []Tally `json:"periods"`
	// PeriodSeconds has the median time of the runs in each period, and zero for one with none. Only a report of one workload has it.
	PeriodSeconds []int64 `json:"periodMedianSeconds,omitempty"`
	// Latest has the newest first. Like LastFailure, it is there only if Options asked for it.
	Latest      []Run `json:"latest,omitempty"`
	LastFailure *Run  `json:"lastFailure,omitempty"`
}

// Commonest is the failure that a row has most often, by its signature. CauseCount had that, and the texts are the latest's.
type Commonest struct {
	Cause       string               `json:"cause,omitempty"`
	CauseCount  int                  `json:"causeCount,omitempty"`
	Signature   string               `json:"signature,omitempty"`
	FailingLine *archive.FailingLine `json:"failingLine,omitempty"`
}

func (c Commonest) bytes() int {
	return textBytes(c.Cause) + textBytes(c.Signature) + lineBytes(c.FailingLine)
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
	// FailingLine and RetryCause are only in the Latest of a report of one workload.
	FailingLine *archive.FailingLine `json:"failingLine,omitempty"`
	RetryCause  string               `json:"retryCause,omitempty"`
	// Erased says that it has been, or one of its pods.
	Erased bool `json:"erased,omitempty"`
}

// Tally counts runs.
type Tally struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
}
