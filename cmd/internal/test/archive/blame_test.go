package archive

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/owners"
)

const engineCases = "../../../../reaper/archive/diagnose/testdata/engines/"

type engineCase struct {
	Run, Cause string
	Culprit    *archive.Culprit
}

// answer is what the JSON of explain says, whether of a live pod or run or of one that has gone.
type answer struct {
	Gone      bool
	Cause     string
	Culprit   *archive.Culprit
	LastLines *explain.LastLines
	Remarks   []string
}

func (r *rig) explain(t *testing.T, s *harness.Space, name string) (a answer) {
	result := r.admin(s, "explain", name, "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &a), result.Stderr)
	return a
}

func TestEverythingNamesTheSameCulprit(t *testing.T) {
	t.Parallel()
	var cases map[string]engineCase
	text, err := os.ReadFile(engineCases + "expected.json")
	require.NoError(t, errors.Join(err, json.Unmarshal(text, &cases)))
	r := newRig(t, (*harness.Cluster).InstallEngines)
	r.start()
	saved := r.Space(t, "true", "delay=1d", "archive=finished")
	unsaved := r.Space(t, "")
	for file := range cases {
		r.replay(t, saved, engineCases+file)
		r.replay(t, unsaved, engineCases+file)
	}
	r.awaitRuns(saved, len(cases))
	saved.Await(func() error {
		if have, want := len(records(t, r.typed(saved, "history -o json"))), len(saved.List("")); have != want {
			return fmt.Errorf("%d pods of %d are saved", have, want)
		}
		return nil
	})
	page, browser := r.page(r.Kubeconfig)
	runs := records(t, r.typed(saved, "history --runs -o json"))
	var sums report.Report
	require.NoError(t, json.Unmarshal([]byte(r.typed(saved, "report -o json").Stdout), &sums))

	// check compares what reads the live objects with the run's record.
	check := func(t *testing.T, s *harness.Space, want engineCase, isGone bool) {
		run := recordOf(runs, want.Run)
		got := r.explain(t, s, want.Run)
		assert.Equal(t, isGone, got.Gone)
		assert.Equal(t, run.Cause, got.Cause)
		shown := html.UnescapeString(fetch(t, browser, http.MethodGet, page.Base+"/ns/"+s.Name+"/"+want.Run).body)
		assert.Contains(t, shown, run.Cause)
		assert.Equal(t, run.Culprit != nil, strings.Contains(shown, `id="culprit"`))
		if run.Culprit == nil {
			assert.Nil(t, got.Culprit)
			assert.Nil(t, got.LastLines)
			return
		}
		require.NotNil(t, got.Culprit)
		if s == unsaved {
			got.Culprit.UID = run.Culprit.UID
		}
		assert.Equal(t, run.Culprit, got.Culprit)
		culprit := run.Culprit.Pod + "/" + run.Culprit.Container
		if run.Culprit.Attempt > 0 {
			require.NotNil(t, got.LastLines)
			assert.Equal(t, []string{"this is " + culprit}, got.LastLines.Lines)
			assert.Contains(t, shown, "this is "+culprit)
		}
		if logs := r.admin(s, "logs", want.Run); strings.Contains(logs.Stderr, "==>") {
			assert.Contains(t, logs.Stderr, "is pod/"+culprit+": "+run.Cause+"\n")
		}
	}
	for file, want := range cases {
		t.Run(file+" in the archive", func(t *testing.T) { want.checkRecord(t, recordOf(runs, want.Run), sums) })
		t.Run(file+" live", func(t *testing.T) { check(t, unsaved, want, false) })
	}
	t.Run("live and saved", func(t *testing.T) { check(t, saved, cases["tekton-matrix.yaml"], false) })
	r.removeAll(t, saved)
	for file, want := range cases {
		t.Run(file+" gone", func(t *testing.T) { check(t, saved, want, true) })
	}
}

func recordOf(runs []*archive.Record, name string) *archive.Record {
	return runs[slices.IndexFunc(runs, func(run *archive.Record) bool { return strings.EqualFold(run.Ref().String(), name) })]
}

func (want engineCase) checkRecord(t *testing.T, run *archive.Record, sums report.Report) {
	assert.Regexp(t, cmp.Or(want.Cause, "^$"), run.Cause)
	i := slices.IndexFunc(sums.Items, func(row *report.Row) bool { return row.Workload == report.WorkloadOf(run, owners.Builtin()) })
	require.GreaterOrEqual(t, i, 0)
	row := sums.Items[i]
	assert.Equal(t, 1, row.Runs)
	if want.Culprit == nil {
		assert.Nil(t, run.Culprit)
		assert.Zero(t, row.Failures)
		assert.Equal(t, want.Cause != "", row.Cancelled == 1)
		return
	}
	require.NotNil(t, run.Culprit)
	assert.Equal(t, want.Culprit.Pod, run.Culprit.Pod)
	assert.Equal(t, want.Culprit.Container, run.Culprit.Container)
	assert.Equal(t, run.Cause, row.Cause)
}

func TestAJobIsDiagnosedByItsPods(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "delay=1d", "archive=finished")
	cron := harness.CronJob(s.Name, "nightly")
	s.Apply(cron)
	podOf := func(name string) (*batchv1.Job, *corev1.Pod) {
		job := harness.RunOf(cron, name)
		s.Apply(job)
		return job, harness.OwnedBy(job, archiving.Pod(s.Name, name+"-bcdfg"))
	}

	t.Run("while it is stuck, and once it has ended before its pod", func(t *testing.T) {
		job, pod := podOf("no-image")
		pod = s.Must(kubelet.ImagePullBackOff(t.Context(), s.Client, s.Create(pod), time.Now()))
		stuck := r.explain(t, s, "job/no-image")
		assert.Regexp(t, `^image ".*" could not be pulled$`, stuck.Cause)
		assert.Equal(t, pod.UID, stuck.Culprit.UID)
		assert.Contains(t, r.typed(s, "explain cronjob/nightly").Stdout, stuck.Cause)

		finish(t, s, job, "DeadlineExceeded")
		r.awaitRuns(s, 1)
		forceDelete(t, s, pod.Name)
		r.record(s, pod)
		assert.Equal(t, stuck.Cause+" (DeadlineExceeded)", records(t, r.typed(s, "history --runs -o json"))[0].Cause)
	})

	t.Run("while a quota refuses its pod", func(t *testing.T) {
		job, _ := podOf("no-room")
		warn(s, job, "batch/v1", "Job", "FailedCreate", "exceeded quota")
		assert.Equal(t, "its pod cannot be created: exceeded quota", r.explain(t, s, "job/no-room").Cause)
		assert.Contains(t, r.typed(s, "logs job/no-room").Stderr, "exceeded quota")
	})

	t.Run("whose last attempt printed nothing", func(t *testing.T) {
		job, pod := podOf("quiet")
		pod = s.Run(s.Create(pod))
		r.Logs.Start(pod, "main").Print("no database\n").Exit()
		r.Logs.Start(pod, "main").Exit()
		restarted(t, s, pod, 1)
		finish(t, s, job, "BackoffLimitExceeded")
		r.record(s, pod)
		last := r.explain(t, s, "job/quiet").LastLines
		require.NotNil(t, last)
		assert.Equal(t, []string{"no database"}, last.Lines)
		assert.Equal(t, "the last attempt printed nothing, so these lines are from attempt 1", last.Caveats[0])
	})

	t.Run("which exited with 0 all the same", func(t *testing.T) {
		job, pod := podOf("evicted")
		pod = s.Run(s.Create(pod))
		warn(s, pod, "v1", "Pod", "Evicted", "Usage of EmptyDir exceeds the limit")
		assert.Empty(t, r.explain(t, s, pod.Name).Cause, "it still runs")
		s.Succeed(pod)
		finish(t, s, job, "")
		assert.Equal(t, archive.Disrupted, r.record(s, pod).Outcome)
		assert.Equal(t, []string{"pod evicted-bcdfg: its node evicted it: Usage of EmptyDir exceeds the limit"},
			r.explain(t, s, "job/evicted").Remarks)
	})
}
