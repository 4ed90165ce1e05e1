package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// signed is a pod of a Job that has printed an error.
func signed(t *testing.T, cause string, exitCode int32, culprit archive.Culprit) *archive.Record {
	culprit.Container = "main"
	culprit.Attempt = 1
	pod := &archive.Record{
		Name: "p", UID: "1", Owners: []stamp.Ref{{Kind: owners.Job, Name: "j"}}, Outcome: archive.Failed, Cause: cause, Culprit: &culprit,
		Logs: []archive.Log{{Container: "main", Attempt: 1, ExitCode: &exitCode, State: archive.Saved, Size: 1, Digest: "d"}},
	}
	found, err := failing.Find(strings.NewReader("starting\nerror: connection refused\n"))
	require.NoError(t, err)
	diagnose.Quote(pod, pod.Logs[0], found)
	return pod
}

const exited = "container main exited with 1"

func TestOnlyAContainerThatEndedItselfIsQuoted(t *testing.T) {
	for cause, test := range map[string]struct {
		exitCode int32
		isQuoted bool
	}{
		exited:                             {1, true},
		exited + ", in a crash loop":       {1, true},
		"container main exited with 139":   {139, true},
		"container main exited with 137":   {exitCode: 137},
		"container main ran out of memory": {exitCode: 137},
		"container main was killed after its liveness probe failed": {exitCode: 1},
		"its node evicted it: low on memory":                        {exitCode: 1},
		"it ran past its deadline":                                  {exitCode: 1},
	} {
		pod := signed(t, cause, test.exitCode, archive.Culprit{})
		assert.Equal(t, test.isQuoted, pod.FailingLine != nil, cause)
		assert.Len(t, pod.Signature, failing.SignatureLength, cause)
		assert.Equal(t, test.isQuoted, pod.Signature == signed(t, exited, 1, archive.Culprit{}).Signature, cause)
	}
}

func TestASignatureHasTheStepAndNotItsLegOrIndex(t *testing.T) {
	of := func(culprit archive.Culprit) string { return signed(t, exited, 1, culprit).Signature }
	unit := of(archive.Culprit{Task: "test", Step: "unit"})
	assert.Equal(t, unit, of(archive.Culprit{Task: "test", Step: "unit", Leg: "os=mac"}))
	assert.NotEqual(t, unit, of(archive.Culprit{Task: "test", Step: "lint"}))
	assert.NotEqual(t, unit, of(archive.Culprit{Task: "build", Step: "unit"}))
	assert.Equal(t, of(archive.Culprit{Task: "load(0:eu)"}), of(archive.Culprit{Task: "load(1:us)"}))
	assert.Equal(t, of(archive.Culprit{}), of(archive.Culprit{Index: "3"}))
}

func TestARunHasTheLineAndTheSignatureOfItsCulprit(t *testing.T) {
	run := func(pods ...*archive.Record) *archive.Record {
		record := &archive.Record{Kind: owners.Job, Name: "j", Outcome: archive.Failed, Reported: &archive.Reported{Cause: "it has no pod"}}
		diagnose.Complete(record, pods)
		return record
	}
	outOfMemory := signed(t, "container main ran out of memory", 137, archive.Culprit{})
	for _, pod := range []*archive.Record{signed(t, exited, 1, archive.Culprit{}), outOfMemory} {
		assert.Equal(t, pod.FailingLine, run(pod).FailingLine)
		assert.Equal(t, pod.Signature, run(pod).Signature)
		pod.Signature = ""
		pod.FailingLine = nil
		assert.Equal(t, diagnose.SignatureOf(pod), run(pod).Signature, "as for an imported pod with no log")
	}
	assert.Len(t, run().Signature, failing.SignatureLength)
}

func TestTheCounterpartDidTheSameWork(t *testing.T) {
	pod := func(name, outcome string, labels ...string) *archive.Record {
		record := &archive.Record{
			Name: name, Outcome: outcome, Owners: []stamp.Ref{{Kind: owners.Job}}, Labels: map[string]string{},
			Logs: []archive.Log{{Container: "main"}}, FinishedAt: time.Unix(int64(len(name)), 0),
		}
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			record.Labels[key] = value
		}
		return record
	}
	const index, taskRun, task = "batch.kubernetes.io/job-completion-index=", "tekton.dev/taskRun=t", "tekton.dev/pipelineTask="
	indexed := []*archive.Record{
		pod("j-0", archive.Succeeded, index+"0"), pod("j-1", archive.Failed, index+"1"), pod("j-1", archive.Succeeded, index+"1"),
		pod("j-22", archive.Succeeded, index+"22"),
	}
	assert.Same(t, indexed[2], diagnose.Counterpart(pod("j-1", archive.Failed, index+"1"), "main", indexed))
	assert.Nil(t, diagnose.Counterpart(pod("j-1", archive.Failed, index+"1"), "other", indexed))
	tasks := []*archive.Record{pod("a", archive.Succeeded, taskRun, task+"test"), pod("bb", archive.Succeeded, taskRun, task+"build")}
	assert.Same(t, tasks[0], diagnose.Counterpart(pod("c", archive.Failed, taskRun, task+"test"), "main", tasks))
	assert.Nil(t, diagnose.Counterpart(pod("c", archive.Failed, taskRun, task+"deploy"), "main", tasks))
}
