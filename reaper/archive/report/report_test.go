package report

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var (
	monday  = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	nightly = stamp.Ref{Kind: owners.CronJob, Name: "nightly"}
)

func job(n int) stamp.Ref {
	return stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("nightly-", n), UID: types.UID(fmt.Sprint(n))}
}

// podOf starts at a minute of the week, and takes one.
func podOf(name string, minute int, exitCode int32, chain ...stamp.Ref) *archive.Record {
	start := monday.Add(time.Duration(minute) * time.Minute)
	r := &archive.Record{
		Namespace: "ci", NamespaceUID: "0", Name: name, UID: types.UID(fmt.Sprint(name, minute)), Owners: chain, Outcome: archive.Succeeded,
		CreatedAt: start, FinishedAt: start.Add(time.Minute), Logs: []archive.Log{{Container: "main", ExitCode: &exitCode}},
	}
	if exitCode != 0 {
		r.Outcome = archive.Failed
		r.Cause = fmt.Sprint("exit ", exitCode)
	}
	return r
}

func runOf(ref stamp.Ref, outcome, cause string, above ...stamp.Ref) *archive.Record {
	return &archive.Record{
		Kind: ref.Kind, Namespace: "ci", NamespaceUID: "0", Name: ref.Name, UID: ref.UID, Owners: above,
		Outcome: outcome, Cause: cause, CreatedAt: monday, FinishedAt: monday.Add(time.Hour),
	}
}

func sum(byNamespace bool, records ...*archive.Record) []*Row {
	return sumWith(Options{ByNamespace: byNamespace}, records...)
}

func sumWith(o Options, records ...*archive.Record) []*Row { return reportWith(o, records...).Items }

func reportWith(o Options, records ...*archive.Record) *Report {
	o.Since = monday
	o.Until = monday.Add(7 * 24 * time.Hour)
	o.Periods = UsualPeriods
	builder := NewBuilder(owners.Builtin(), o)
	for _, r := range records {
		builder.Add(r)
	}
	return builder.Report(func(uid types.UID) bool { return uid == "running" })
}

func TestARowNamesItsLatestRunsAndItsLastFailure(t *testing.T) {
	records := []*archive.Record{podOf("other", 0, 0)}
	for n, exitCode := range []int32{1, 2, 0, 0, 0} {
		records = append(records, podOf("a", 10*n, exitCode, job(n), nightly))
	}
	rows := sumWith(Options{Workload: "cronjob/nightly", Latest: 2}, records...)
	require.Len(t, rows, 1)
	require.Len(t, rows[0].Latest, 2)
	assert.Equal(t, []stamp.Ref{job(4), job(3)}, []stamp.Ref{rows[0].Latest[0].Ref, rows[0].Latest[1].Ref})
	start := monday.Add(10 * time.Minute)
	want := &Run{Ref: job(1), Outcome: "Failed", Failed: true, Cause: "exit 2", StartedAt: start, FinishedAt: start.Add(time.Minute)}
	want.Signature = diagnose.SignatureOf(records[2])
	assert.Equal(t, want, rows[0].LastFailure)
	assert.Nil(t, sum(false, records...)[0].LastFailure)
	for _, outcome := range []string{archive.Ended, archive.Disrupted} {
		assert.Equal(t, outcome, sumWith(Options{Latest: 1}, runOf(job(1), outcome, ""))[0].Latest[0].Outcome)
	}
}

func TestOneRun(t *testing.T) {
	flow := stamp.Ref{Kind: "Workflow.argoproj.io", Name: "build-x7k2p", UID: "w"}
	task := stamp.Ref{Kind: "TaskRun.tekton.dev", Name: "test", UID: "t"}
	withSidecar := podOf("test-pod", 0, 2, task)
	withSidecar.Labels = map[string]string{"tekton.dev/taskRun": "test"}
	withSidecar.Logs[0].Container = "sidecar-db"
	restarted := podOf("a", 0, 0, job(1), nightly)
	restarted.Logs = append(restarted.Logs, archive.Log{Container: "main", Previous: true, ExitCode: new(int32(1))})
	cutShort := podOf("a", 0, 143, job(1), nightly)
	cutShort.EndedBy = archive.ByDeadline
	overdue := runOf(job(1), archive.Failed, "DeadlineExceeded", nightly)
	overdue.Conditions = []archive.Condition{{Type: "Failed", Status: "True", Reason: "DeadlineExceeded"}}

	for name, c := range map[string]struct {
		records []*archive.Record
		want    string
	}{
		"a retry that passed": {
			[]*archive.Record{podOf("nightly-1-bcdfg", 0, 1, job(1), nightly), podOf("nightly-1-hjklm", 2, 0, job(1), nightly)},
			"CronJob/nightly 0 1 ",
		},
		"a restart that passed": {[]*archive.Record{restarted}, "CronJob/nightly 0 1 "},
		"retries that all failed": {
			[]*archive.Record{
				runOf(job(1), archive.Failed, "BackoffLimitExceeded", nightly),
				podOf("nightly-1-bcdfg", 0, 1, job(1), nightly), podOf("nightly-1-hjklm", 2, 2, job(1), nightly),
			},
			"CronJob/nightly 1 0 exit 2",
		},
		"a deadline":    {[]*archive.Record{overdue, cutShort}, "CronJob/nightly 1 0 container main had not finished in time (DeadlineExceeded)"},
		"no pod at all": {[]*archive.Record{runOf(job(1), archive.Failed, "quota")}, "Job/nightly-* 1 0 quota"},
		"a daemon step that its controller stopped": {
			[]*archive.Record{runOf(flow, archive.Succeeded, ""), podOf("build-db-1", 0, 143, flow), podOf("build-test-2", 0, 0, flow)},
			"Workflow/build-* 0 0 ",
		},
		"the same, with no record of the run": {
			[]*archive.Record{podOf("build-db-1", 0, 137, flow), podOf("build-test-2", 0, 0, flow)}, "Workflow/build-* 0 0 ",
		},
		"a sidecar that Tekton stopped": {[]*archive.Record{withSidecar}, "TaskRun/test 0 0 "},
		"a lone pod that was killed":    {[]*archive.Record{podOf("debug", 0, 137)}, "Pod/debug 1 0 exit 137"},
	} {
		rows := sum(false, c.records...)
		require.Len(t, rows, 1, name)
		assert.Equal(t, 1, rows[0].Runs, name)
		assert.Equal(t, c.want, fmt.Sprintf("%s %d %d %s", rows[0].Workload, rows[0].Failures, rows[0].PassedOnRetry, rows[0].Cause), name)
	}
}

func TestACancelledRunIsCountedApart(t *testing.T) {
	stopped := runOf(stamp.Ref{Kind: "Workflow.argoproj.io", Name: "w", UID: "w"}, archive.Failed, "Stopped with strategy 'Stop'")
	unrecorded := podOf("b", 0, 255, job(2))
	unrecorded.Cancelled = true
	row := sumWith(Options{ByNamespace: true, Latest: 2}, stopped, podOf("a", 0, 143, stopped.Ref()), unrecorded)[0]
	assert.Equal(t, Tally{Runs: 2}, row.Tally)
	assert.Equal(t, 2, row.Cancelled)
	assert.Empty(t, row.Cause)
	assert.Nil(t, row.LastFailure)
	assert.True(t, row.Latest[0].Cancelled)
}

func TestAWeek(t *testing.T) {
	records := []*archive.Record{podOf("debug", 0, 0)}
	for day, exitCode := range []int32{0, 1, 2, 2, 0, 0, 0} {
		records = append(records, podOf("a", day*24*60, exitCode, job(day), nightly))
	}
	rows := sum(false, records...)
	require.Len(t, rows, 2)
	want := &Row{Namespace: "ci", Workload: "CronJob/nightly", Tally: Tally{7, 3}, MedianSeconds: 60}
	want.Commonest = Commonest{Cause: "exit 2", CauseCount: 2, Signature: diagnose.SignatureOf(records[3])}
	want.Periods = make([]Tally, UsualPeriods)
	for day, failures := range []int{0, 1, 1, 1, 0, 0, 0} {
		want.Periods[2*day] = Tally{1, failures}
	}
	assert.Equal(t, want, rows[0])

	whole := sum(true, records...)
	require.Len(t, whole, 1)
	assert.Equal(t, Tally{8, 3}, whole[0].Tally)
}

func TestRunsOfOneNameAreCountedApart(t *testing.T) {
	again := job(1)
	again.UID = "again"
	assert.Equal(t, Tally{2, 1}, sum(false, podOf("a", 0, 1, job(1)), podOf("a", 5, 0, again))[0].Tally)
}

func TestOnlyARunsLastEndCounts(t *testing.T) {
	retried, late, running := runOf(job(1), archive.Succeeded, ""), runOf(job(2), archive.Failed, ""), job(3)
	retried.FinishedAt = monday.Add(9 * time.Hour)
	late.FinishedAt = monday.Add(8 * 24 * time.Hour)
	running.UID = "running"
	rows := sum(true, late, retried, runOf(job(1), archive.Failed, "at first"), podOf("a", 0, 1, job(2)), podOf("b", 0, 1, running))
	assert.Equal(t, Tally{Runs: 1}, rows[0].Tally)
}
