package report

import (
	"cmp"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/stamp"
)

// run is what the records have said of one run, or of one pod that is under none. Times are in Unix seconds.
type run struct {
	workload unique.Handle[workload]
	kind     unique.Handle[stamp.Kind]
	name     string
	uid      types.UID
	// outcome is empty unless the run has a record of its own.
	outcome    string
	cause      unique.Handle[string]
	start, end int64
	pods       []diagnose.Suspect
}

type workload struct{ namespace, name string }

func (r *run) addPod(record *archive.Record) {
	r.pods = append(r.pods, diagnose.SuspectOf(record))
	if r.outcome == "" {
		r.start = min(cmp.Or(r.start, record.CreatedAt.Unix()), record.CreatedAt.Unix())
		r.end = max(r.end, record.FinishedAt.Unix())
	}
}

// judge goes by the run's own record, and without one by its pods.
func (r *run) judge() (hasFailed, retried bool, cause string) {
	blame := diagnose.Culprit(r.pods)
	hasFailed = blame.ShowsFailure
	if r.outcome != "" && r.outcome != archive.Ended {
		hasFailed = r.outcome != archive.Succeeded
	}
	hasOwnCause := r.outcome != "" && r.cause.Value() != ""
	switch {
	case !hasFailed:
		return false, blame.Retried, ""
	case hasOwnCause && blame.Result != diagnose.Failed:
		return true, false, r.cause.Value()
	}
	return true, false, blame.Cause
}

func (r *run) describe() Run {
	described := Run{
		Ref:       stamp.Ref{Kind: r.kind.Value(), Name: r.name, UID: r.uid},
		StartedAt: time.Unix(r.start, 0).UTC(), FinishedAt: time.Unix(r.end, 0).UTC(),
	}
	described.Failed, described.PassedOnRetry, described.Cause = r.judge()
	described.Outcome = cmp.Or(r.outcome, archive.Succeeded)
	if described.Failed && r.outcome != archive.Disrupted {
		described.Outcome = archive.Failed
	}
	return described
}
