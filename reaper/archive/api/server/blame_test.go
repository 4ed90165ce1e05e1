package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// failedJob is saved a minute before its pod.
func (r *rig) failedJob(name, cause string) (run, pod *archive.Record) {
	run = r.save(&archive.Record{
		Kind: owners.Job, Namespace: "ci", Name: name, Outcome: archive.Failed, Cause: "Limit: too many",
		Conditions: []archive.Condition{{Type: "Failed", Status: "True", Reason: "Limit", Message: "too many"}},
	})
	pod = r.save(&archive.Record{Namespace: "ci", Name: name + "-pod", Owners: []stamp.Ref{run.Ref()}, Outcome: archive.Failed,
		Cause: cause}, "a")
	return run, pod
}

func TestARunIsDiagnosedByThePodsThatTheCallerMayList(t *testing.T) {
	r := newRig(t)
	_, first := r.failedJob("same", "first")
	run, second := r.failedJob("same", "second")
	for _, q := range []api.Query{{Namespace: "ci"}, {}, {Namespace: "ci", Kind: "Job", Name: "same"}} {
		found, err := r.as("viewer").SearchRuns(t.Context(), q)
		require.NoError(t, err)
		for i, pod := range []*archive.Record{second, first} {
			assert.Equal(t, pod.Cause+" (Limit)", found.Items[i].Cause)
			assert.Equal(t, pod.UID, found.Items[i].Culprit.UID)
			assert.NotEmpty(t, found.Items[i].Signature)
		}
		found, err = r.as("only-jobs").SearchRuns(t.Context(), q)
		require.NoError(t, err)
		assert.Equal(t, run.Cause, found.Items[0].Cause)
		assert.Nil(t, found.Items[0].Culprit)
		assert.Empty(t, found.Items[0].Signature, "that of its own cause is not the one that others see")
	}
}

func TestRunsWhosePodsNeedMoreRoomAreTakenInParts(t *testing.T) {
	r := newRig(t)
	var runs []*archive.Record
	for n := range 5 {
		run, _ := r.failedJob(fmt.Sprint("job-", n), fmt.Sprint("cause ", n))
		runs = append(runs, run)
	}
	scan := lineupScan{store: r.config.Store, namespaces: []archive.Namespace{runs[0].Object().In()}, room: 1}
	require.NoError(t, scan.complete(t.Context(), runs))
	for n, run := range runs {
		assert.Equal(t, fmt.Sprintf("cause %d (Limit)", n), run.Cause)
	}
}

func TestAReportFindsACulpritOutsideItsTime(t *testing.T) {
	r := newRig(t)
	early := r.save(&archive.Record{
		Namespace: "ci", Name: "early-pod", Owners: []stamp.Ref{{Kind: owners.Job, Name: "early"}}, Outcome: archive.Failed, Cause: "before",
	})
	r.save(&archive.Record{Kind: owners.Job, Namespace: "ci", Name: "early", Outcome: archive.Failed, Cause: "Limit"})
	late, _ := r.failedJob("late", "after")
	r.failedJob("later", "not in the report")
	sums, err := r.as("viewer").Report(t.Context(),
		api.Query{Namespace: "ci", Since: early.FinishedAt.Add(time.Second), Until: late.FinishedAt})
	require.NoError(t, err)
	causes := map[string]string{}
	for _, row := range sums.Items {
		causes[row.Workload] = row.Cause
	}
	assert.Equal(t, "before", causes["Job/early"])
	assert.Equal(t, "after (Limit)", causes["Job/late"])
	assert.NotContains(t, causes, "Job/later")
}
