package report

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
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
	pods       []pod
}

type workload struct{ namespace, name string }

type pod struct {
	// task is the same for a pod and its retries.
	task                  unique.Handle[string]
	cause                 unique.Handle[string]
	createdAt, finishedAt int64
	result                result
	// restarted says that a container failed, and was started again.
	restarted bool
}

type result uint8

const (
	succeeded result = iota
	failed
	// removed is a failure whose cause may be the run's own.
	removed
	// stopped is a pod that was told to stop, as a daemon step is at its run's end.
	stopped
)

func (r *run) addPod(record *archive.Record) {
	task := stem(record.Name)
	if index := record.Labels["batch.kubernetes.io/job-completion-index"]; index != "" {
		task += index
	}
	r.pods = append(r.pods, pod{
		task: unique.Make(task), cause: unique.Make(record.Why()), createdAt: record.CreatedAt.Unix(), finishedAt: record.FinishedAt.Unix(),
		result: resultOf(record),
		restarted: slices.ContainsFunc(record.AllLogs(), func(log archive.Log) bool {
			return (log.Previous || log.Earlier) && exitedBadly(log) && !wasStopped(log)
		}),
	})
	if r.outcome == "" {
		r.start = min(cmp.Or(r.start, record.CreatedAt.Unix()), record.CreatedAt.Unix())
		r.end = max(r.end, record.FinishedAt.Unix())
	}
}

func exitedBadly(log archive.Log) bool { return log.ExitCode != nil && *log.ExitCode != 0 }

// wasStopped is true of an end by SIGTERM or SIGKILL, and of any end of a sidecar, whose image Tekton swaps to stop it.
func wasStopped(log archive.Log) bool {
	return archive.HasSidecarName(log.Container) || log.Reason != "OOMKilled" && (*log.ExitCode == 143 || *log.ExitCode == 137)
}

func resultOf(record *archive.Record) result {
	bad := slices.DeleteFunc(slices.Clone(record.Logs), func(log archive.Log) bool { return log.Previous || !exitedBadly(log) })
	isSidecar := func(log archive.Log) bool { return archive.HasSidecarName(log.Container) }
	all := func(is func(archive.Log) bool) bool {
		return len(bad) > 0 && !slices.ContainsFunc(bad, func(log archive.Log) bool { return !is(log) })
	}
	byItself := record.Outcome == archive.Failed && record.Reason == "" && cmp.Or(record.EndedBy, archive.ByItself) == archive.ByItself
	switch {
	case record.Outcome == archive.Succeeded, byItself && archive.IsTektonTask(record.Labels) && all(isSidecar):
		return succeeded
	case byItself && all(wasStopped):
		return stopped
	case record.EndedBy == archive.ByOwner || record.EndedBy == archive.ByDelete || record.EndedBy == archive.ByDeadline:
		return removed
	}
	return failed
}

// wasRetried reports whether another pod took up a pod's task after it had ended, and succeeded.
func (r *run) wasRetried(p pod) bool {
	return slices.ContainsFunc(r.pods, func(next pod) bool {
		return next.result == succeeded && next.task == p.task && next.createdAt > p.createdAt && next.createdAt >= p.finishedAt-1
	})
}

// judge goes by the run's own record, and without one by its pods. The cause is that of the last pod that failed for good.
func (r *run) judge() (hasFailed, retried bool, cause string) {
	var last *pod
	onlyStopped := len(r.pods) > 0
	for i, p := range r.pods {
		onlyStopped = onlyStopped && p.result == stopped
		switch {
		case p.result == succeeded || p.result == stopped:
			retried = retried || p.restarted
		case r.wasRetried(p):
			retried = true
		case last == nil || last.result == removed || p.result == failed && p.finishedAt > last.finishedAt:
			last = &r.pods[i]
		}
	}
	if onlyStopped {
		last = &r.pods[0]
	}
	hasFailed = last != nil
	if r.outcome != "" && r.outcome != archive.Ended {
		hasFailed = r.outcome != archive.Succeeded
	}
	switch {
	case !hasFailed:
		return false, retried, ""
	case r.outcome != "" && r.cause.Value() != "" && (last == nil || last.result != failed):
		return true, false, r.cause.Value()
	case last == nil:
		return true, false, ""
	}
	return true, false, last.cause.Value()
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
