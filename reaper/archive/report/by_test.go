package report

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var ci = archive.Namespace{Name: "ci", UID: "0"}

// quoting gives a pod that has failed a line, which names the pod, and the signature of its exit code.
func quoting(pod *archive.Record) *archive.Record {
	if pod.Outcome == archive.Failed {
		pod.Signature = fmt.Sprint("signature", *pod.Logs[0].ExitCode)
		pod.FailingLine = &archive.FailingLine{Line: archive.Line{Number: 1, Text: "error in " + pod.Name}}
	}
	return pod
}

func TestFailuresWithOneCauseAreToldApartByTheirSignatures(t *testing.T) {
	weekly := stamp.Ref{Kind: owners.CronJob, Name: "weekly"}
	var records []*archive.Record
	for n, exitCode := range []int32{1, 2, 0, 2, 2} {
		pod := quoting(podOf(fmt.Sprint("pod", n), n, exitCode, job(n), nightly))
		pod.Cause = "container main exited with 1"
		records = append(records, pod)
	}
	records[1].Owners[1] = weekly
	line := records[4].FailingLine

	rows := reportWith(Options{By: BySignature, Quotable: sets.New(ci)}, records...).Signatures
	require.Len(t, rows, 2)
	assert.Equal(t, Seen{Count: 3, FirstAt: records[1].FinishedAt, LastAt: records[4].FinishedAt}, rows[0].Seen)
	assert.Equal(t, []string{"CronJob/nightly", "CronJob/weekly"}, rows[0].Workloads)
	assert.Equal(t, job(4), rows[0].Latest.Ref)
	assert.Equal(t, line, rows[0].FailingLine)

	want := Commonest{Cause: "container main exited with 1", CauseCount: 2, Signature: "signature2", FailingLine: line}
	assert.Equal(t, want, sumWith(Options{Quotable: sets.New(ci)}, records...)[0].Commonest)
	want.FailingLine = nil
	assert.Equal(t, want, sumWith(Options{Quotable: sets.New(archive.Namespace{Name: "ci", UID: "later"})}, records...)[0].Commonest)
}

func TestANodeAnswersForAFailureThatWasRetriedAndNotForAStop(t *testing.T) {
	flow := stamp.Ref{Kind: "Workflow.argoproj.io", Name: "build", UID: "w"}
	on := func(node string, pod *archive.Record) *archive.Record {
		pod.Node = node
		return pod
	}
	records := []*archive.Record{
		on("bad", quoting(podOf("first", 0, 1, job(1), nightly))), on("good", podOf("second", 2, 0, job(1), nightly)),
		on("good", podOf("stopped", 0, 143, flow)), on("good", podOf("main", 0, 0, flow)),
	}
	failure := Commonest{Cause: "exit 1", CauseCount: 1, Signature: "signature1"}
	bad := &NodeRow{Node: "bad", Pods: 1, Failures: 1, Commonest: failure}
	assert.Equal(t, []*NodeRow{bad, {Node: "good", Pods: 3}}, reportWith(Options{By: ByNode}, records...).Nodes)
	assert.Equal(t, []*NodeRow{bad, {Node: "good", Pods: 1}}, reportWith(Options{By: ByNode, Workload: "CronJob/nightly"}, records...).Nodes)
}

func TestOneWorkloadHasAMedianForEachPeriod(t *testing.T) {
	var records []*archive.Record
	for n, minutes := range []int{1, 9, 2, 30} {
		pod := podOf("a", n/3*24*60+n, 0, job(n), nightly)
		pod.FinishedAt = pod.CreatedAt.Add(time.Duration(minutes) * time.Minute)
		records = append(records, pod)
	}
	want := make([]int64, UsualPeriods)
	want[0] = 120
	want[2] = 1800
	assert.Equal(t, want, sumWith(Options{Workload: "CronJob/nightly"}, records...)[0].PeriodSeconds)
}

// drawRecords returns the records of some Jobs, of which a few have none, and then those of their pods.
func drawRecords(t *rapid.T) (runs, pods []*archive.Record) {
	for n := range rapid.IntRange(0, 20).Draw(t, "runs") {
		above := rapid.SampledFrom([][]stamp.Ref{nil, {nightly}, {{Kind: owners.CronJob, Name: "weekly"}}}).Draw(t, "above")
		for i, exitCode := range rapid.SliceOfN(rapid.SampledFrom([]int32{0, 0, 1, 2, 143}), 0, 3).Draw(t, "exit codes") {
			pod := podOf(fmt.Sprint("pod", n, "x", i), n+2*i, exitCode, append([]stamp.Ref{job(n)}, above...)...)
			pod.Node = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "node")
			pods = append(pods, quoting(pod))
		}
		outcome := rapid.SampledFrom([]string{"", archive.Succeeded, archive.Failed, archive.Ended}).Draw(t, "outcome")
		if outcome != "" {
			runs = append(runs, runOf(job(n), outcome, rapid.SampledFrom([]string{"", "quota"}).Draw(t, "cause"), above...))
		}
	}
	return runs, pods
}

func TestEveryReportCountsTheSameFailures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs, pods := drawRecords(t)
		records := slices.Concat(runs, pods)
		ofWorkloads := map[string]int{}
		failures := 0
		for _, row := range sum(false, records...) {
			failures += row.Failures
			one := reportWith(Options{By: BySignature, Workload: row.Workload}, records...)
			require.Len(t, one.Items, 1)
			assert.Equal(t, row.Tally, one.Items[0].Tally)
			assert.Equal(t, row.Failures, countOf(one.Signatures))
			for _, like := range one.Signatures {
				ofWorkloads[like.Signature] += like.Count
			}
		}
		all := reportWith(Options{By: BySignature}, records...).Signatures
		assert.Equal(t, failures, countOf(all))
		for _, like := range all {
			assert.Equal(t, ofWorkloads[like.Signature], like.Count)
			assert.Nil(t, like.FailingLine, "no namespace is quotable")
		}
		onNodes := 0
		for _, row := range reportWith(Options{By: ByNode}, records...).Nodes {
			onNodes += row.Pods
			assert.Nil(t, row.FailingLine)
		}
		assert.Equal(t, len(pods), onNodes)
	})
}

func countOf(rows []*SignatureRow) (runs int) {
	for _, row := range rows {
		runs += row.Count
	}
	return runs
}
