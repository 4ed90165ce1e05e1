package archive

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

func warn(s *harness.Space, about harness.Object, apiVersion, kind, reason, message string) {
	s.Apply(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: about.GetName() + "." + strings.ToLower(reason)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: apiVersion, Kind: kind, Namespace: s.Name, Name: about.GetName(), UID: about.GetUID(),
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	})
}

// ran makes a pod that prints some text, and ends.
func (r *rig) ran(s *harness.Space, pod *corev1.Pod, exitCode int32, text string) *corev1.Pod {
	pod = s.Run(s.Create(pod))
	for _, container := range pod.Spec.Containers {
		r.Logs.Start(pod, container.Name).Print(strings.ReplaceAll(text, "CONTAINER", container.Name)).Exit()
	}
	if exitCode == 0 {
		return s.Succeed(pod)
	}
	return s.Must(kubelet.Fail(r.t.Context(), s.Client, pod, exitCode, time.Now()))
}

func finish(t *testing.T, s *harness.Space, job *batchv1.Job, reason string) {
	job = harness.FinishedJob(job, reason == "", time.Now())
	for i := range job.Status.Conditions {
		job.Status.Conditions[i].Reason = reason
	}
	job.ResourceVersion = ""
	_, err := s.Client.BatchV1().Jobs(s.Name).UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func remove(t *testing.T, s *harness.Space, job *batchv1.Job) {
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	require.NoError(t, s.Client.BatchV1().Jobs(s.Name).Delete(t.Context(), job.Name, background))
}

func (r *rig) awaitRuns(s *harness.Space, n int) {
	s.Await(func() error {
		if saved := r.typed(s, "history --runs -o name"); strings.Count(saved.Stdout, "\n") != n {
			return errors.New(saved.Stdout + saved.Stderr)
		}
		return nil
	})
}

// lastNight has a CronJob's run that passed on a retry, and one that failed. Both have gone, with their pods.
func (r *rig) lastNight(t *testing.T) *harness.Space {
	s := r.Space(t, "true", "delay=0", "archive=finished")
	cron := harness.CronJob(s.Name, "nightly", "failed-delay=1s")
	s.Apply(cron)
	flaky, overdue := harness.RunOf(cron, "nightly-1"), harness.RunOf(cron, "nightly-2")
	overdue.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}
	s.Apply(flaky, overdue)
	warn(s, overdue, "batch/v1", "Job", "DeadlineExceeded", "too \x1b[2Jlong")
	for _, try := range []struct {
		job      *batchv1.Job
		suffix   string
		exitCode int32
		text     string
	}{
		{flaky, "-bcdfg", 1, "dialing\nConnection Refused\n"},
		{flaky, "-hjklm", 0, "dialing\nok\n"},
		{overdue, "-npqrs", 7, "dialing\nconnection refused \x1b]0;x\a\ngiving up\n"},
	} {
		pod := harness.OwnedBy(try.job, archiving.Pod(s.Name, try.job.Name+try.suffix))
		pod.Labels = map[string]string{"app": "nightly"}
		s.AwaitGone(r.ran(s, pod, try.exitCode, try.text))
		time.Sleep(time.Second) // So that the pods' order shows in their times.
	}
	finish(t, s, flaky, "")
	finish(t, s, overdue, "DeadlineExceeded")
	remove(t, s, flaky)
	remove(t, s, overdue)
	r.awaitRuns(s, 2)
	return s
}

func TestWhatFailedLastNight(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.lastNight(t)

	t.Run("history", func(t *testing.T) {
		assert.Regexp(t, `Job/nightly-2 +Failed .* CronJob/nightly +in \d+d +container main exited with 7 .DeadlineExceeded.`,
			r.typed(s, "history --runs").Stdout)
		for line, want := range map[string]string{
			"--runs cronjob/nightly -o name --sort-by .name":  "job.batch/nightly-1\njob.batch/nightly-2\n",
			"--runs job/nightly-1 -o jsonpath={..outcome}":    "Succeeded",
			"--outcome failed,disrupted -o name":              "pod/nightly-2-npqrs\npod/nightly-1-bcdfg\n",
			"--until 1h -o name":                              "",
			"--limit 1 --no-headers -o custom-columns=A:name": "nightly-2-npqrs\n",
		} {
			assert.Equal(t, want, r.typed(s, "history "+line).Stdout, line)
		}
		manifest := r.typed(s, "history --runs job/nightly-2 --manifest").Stdout
		assert.Contains(t, manifest, "name: TOKEN")
		assert.NotContains(t, manifest, "hunter2")
	})
	t.Run("explain", func(t *testing.T) {
		said := r.typed(s, "explain job/nightly-2").Stdout
		t.Log(said)
		assert.Regexp(t, `(?s)^Job/nightly-2 failed [^\n]*DeadlineExceeded.*> 2  connection refused\n  3  giving up.*Timeline`, said)
		assert.Regexp(t, `(?s)Timeline.*too \\x1b\[2Jlong.*npqrs +Failed .*exited with 7.*has gone`, said)
		assert.NotContains(t, said, "\x1b")
		said = r.typed(s, "explain cronjob/nightly").Stdout
		t.Log(said)
		assert.Regexp(t, `(?s)Job/nightly-2 +Failed.*Job/nightly-1 +Succeeded.*failed-delay +1s +CronJob/nightly`, said)
	})
	t.Run("report", func(t *testing.T) {
		assert.Regexp(t, `CronJob/nightly +2 +1 +1 +\S+ +▄ +connection refused`, r.typed(s, "report").Stdout)
		assert.Regexp(t, `NAMESPACE.*\n`+s.Name+` +2 +1 +1 `, r.typed(s, "report -A").Stdout)
	})
	t.Run("logs", func(t *testing.T) {
		for line, want := range map[string]string{
			"cronjob/nightly --last --tail 1":   "giving up\n",
			"job/nightly-1 --last -f":           "dialing\nok\n",
			"-l app=nightly --tail 1":           "Connection Refused\nok\ngiving up\n",
			"job/nightly-1 --all-pods --tail 1": "[pod/nightly-1-bcdfg/main] Connection Refused\n[pod/nightly-1-hjklm/main] ok\n",
			"nightly-1-hjklm --since 1h":        "dialing\nok\n",
			"nightly-1-hjklm --since 0s":        "",
		} {
			assert.Equal(t, want, r.typed(s, "logs "+line).Stdout, line)
		}
		assert.Contains(t, r.typed(s, "logs job/nightly").Stderr, "did you mean cronjob/nightly?")
	})
	t.Run("grep", func(t *testing.T) {
		for line, want := range map[string]harness.Result{
			"Refused":                         {Stdout: "nightly-1-bcdfg/main:Connection Refused\n"},
			"-i refused --count":              {Stdout: "nightly-2-npqrs/main:1\nnightly-1-bcdfg/main:1\n"},
			"^ok$ job/nightly-1 -C 1":         {Stdout: "nightly-1-hjklm/main-dialing\nnightly-1-hjklm/main:ok\n"},
			"-F ^ok$":                         {Code: 1},
			"Refused --outcome succeeded":     {Code: 1},
			"Refused nightly-1-bcdfg --count": {Stdout: "nightly-1-bcdfg/main:1\n"},
		} {
			assert.Equal(t, want, r.typed(s, "grep "+line), line)
		}
		short := r.typed(s, "grep Refused --limit 1")
		assert.Equal(t, 2, short.Code, "a search that stopped short does not say that there is no match")
		assert.Contains(t, short.Stderr, "stopped after 1 pod")
		assert.Contains(t, short.Stderr, "go on with --until 20")
	})
	t.Run("bad input is named", func(t *testing.T) {
		for line, want := range map[string]string{
			"grep a(":                           `"a(" is not RE2`,
			"grep " + strings.Repeat("a", 1001): "may have 1000",
			"grep a -l a=b=c":                   "--selector",
			"history --until 2030-13-01":        "--until",
			"report --since 1h --until 2h":      "is not after --since",
			"history --outcome failed,broken":   `"broken" is not an outcome`,
			"history --runs nightly":            "is not KIND/NAME",
			"logs a --since-time yesterday":     "--since-time",
		} {
			result := r.typed(s, line)
			assert.Equal(t, 2, result.Code, line)
			assert.Contains(t, result.Stderr, want)
		}
	})
	t.Run("each shows only what the caller could read one by one", func(t *testing.T) { testReaders(t, r, s) })
	t.Run("a damaged log hides no other", func(t *testing.T) {
		record := records(t, r.typed(s, "history nightly-2-npqrs -o json"))[0]
		file := r.zipOf(t, record)
		require.NoError(t, file.Damage(firstLog, 12, 16))
		result := r.typed(s, "grep -i refused --count")
		assert.Equal(t, "nightly-1-bcdfg/main:1\n", result.Stdout)
		assert.Contains(t, result.Stderr, "nightly-2-npqrs/main was not searched to its end")

		require.NoError(t, os.Remove(string(file)))
		result = r.typed(s, "logs cronjob/nightly --tail 1")
		assert.Equal(t, "Connection Refused\nok\n", result.Stdout)
		assert.Equal(t, 1, result.Code, "one of the logs could not be read")

		require.NoError(t, os.WriteFile(string(file), []byte("PK"), 0o600))
		assert.Len(t, records(t, r.typed(s, "history --limit 1 -o json")), 1)
	})
}

func testReaders(t *testing.T, r *rig, s *harness.Space) {
	other := r.Space(t, "true", "delay=0", "archive=finished")
	other.AwaitGone(r.ran(other, archiving.Pod(other.Name, "theirs"), 1, "Refused\n"))
	viewer := s.User("viewer", "list pods", "get pods/log", "list jobs.batch", "get jobs.batch", "list events")
	noLogs := s.User("no-logs", "list pods", "get jobs.batch")
	as := func(user, line string) harness.Result {
		return r.Read(user, append(strings.Fields(line), "-n", s.Name)...)
	}

	assert.Equal(t, harness.Result{Stdout: s.Name + "/nightly-1-bcdfg/main:1\n"}, as(viewer, "grep Refused -A --count"))
	assert.Equal(t, "namespace/"+s.Name+"\n", as(viewer, "report -A -o name").Stdout)
	assert.Len(t, records(t, as(viewer, "history -A --runs -o json")), 2)
	assert.Contains(t, as(viewer, "explain job/nightly-2").Stdout, "2Jlong")
	for _, line := range []string{"grep Refused", "report", "history --runs"} {
		assert.Contains(t, r.Read(viewer, append(strings.Fields(line), "-n", other.Name)...).Stderr, "may not", line)
	}

	for _, line := range []string{"grep Refused", "grep Refused -A", "grep Refused nightly-1-bcdfg"} {
		refused := as(noLogs, line)
		assert.Equal(t, 2, refused.Code, line)
		assert.Contains(t, refused.Stderr, "may not", line)
		assert.Empty(t, refused.Stdout, line)
	}
	code, _ := r.get(noLogs, "", "/v1/namespaces/"+s.Name+"/report?name=nightly-2")
	assert.Equal(t, http.StatusBadRequest, code)
	assert.Empty(t, records(t, as(noLogs, "history --runs -o json")), "a listing takes the right to list Jobs")
	said := as(noLogs, "explain job/nightly-2").Stdout
	assert.Regexp(t, `(?s)^Job/nightly-2 failed [^\n]*DeadlineExceeded.*may not list events.*may not get pods/log`, said)
	assert.NotRegexp(t, "2Jlong|giving up", said)
}

func TestWhyAPodNeverStarted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "archive=finished")
	pod := s.Must(kubelet.ImagePullBackOff(t.Context(), s.Client, s.Create(archiving.Pod(s.Name, "image")), time.Now()))
	volume := s.Create(archiving.Pod(s.Name, "volume"))
	warn(s, volume, "v1", "Pod", "FailedMount", `MountVolume.SetUp failed for volume "db" : secret "db-password" not found`)
	causes := map[string]string{pod.Name: "could not be pulled", volume.Name: `secret "db-password" not found`}
	check := func(when string) {
		for name, want := range causes {
			assert.Regexp(t, "^Pod/"+name+" .*"+want, r.admin(s, "explain", name).Stdout, when)
			result := r.admin(s, "logs", name)
			assert.Equal(t, 1, result.Code, when)
			assert.Contains(t, result.Stderr, want, when)
		}
	}
	check("while it is there")
	for _, stuck := range []*corev1.Pod{pod, volume} {
		terminate(t, s, stuck)
		// A kubelet wipes the reason.
		stuck = s.Get(stuck)
		stuck.ResourceVersion = ""
		stuck.Status.Phase = corev1.PodFailed
		stuck.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"},
		}}}
		s.Must(s.Pods.UpdateStatus(t.Context(), stuck, metav1.UpdateOptions{}))
		forceDelete(t, s, stuck.Name)
		r.record(s, stuck)
	}
	require.NoError(t, s.Client.CoreV1().Events(s.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	check("once it and its Events have gone")
}

func TestAJobsDeadlineIsTheCauseBeforeItsEventComes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "archive=finished")
	job := harness.Job(s.Name, "overdue")
	s.Apply(job)
	pod := s.Run(s.Create(harness.OwnedBy(job, archiving.Pod(s.Name, "overdue-bcdfg"))))
	log := r.Logs.Start(pod, "main").Print("working\n")
	job.ResourceVersion = ""
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Reason: "DeadlineExceeded"}}
	_, err := s.Client.BatchV1().Jobs(s.Name).UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	require.NoError(t, err)
	terminate(t, s, pod)
	awaitServed(s, log, 1)
	stop(t, s, pod, log)
	assert.Equal(t, "Job/overdue ran past its activeDeadlineSeconds", r.record(s, pod).Cause)
}

func TestLogsOfStepsAndOfRunsThatShareAName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "delay=0", "archive=finished")
	var first *batchv1.Job
	for n := range 2 {
		job := harness.Job(s.Name, "ci")
		s.Apply(job)
		pod := harness.OwnedBy(job, archiving.Pod(s.Name, fmt.Sprint("task-", n)))
		pod.Labels = map[string]string{"tekton.dev/taskRun": "task"}
		pod.Spec.Containers = []corev1.Container{{Name: "step-b", Image: "i"}, {Name: "step-a", Image: "i"}, {Name: "sidecar-db", Image: "i"}}
		s.AwaitGone(r.ran(s, pod, 1, fmt.Sprint("CONTAINER of run ", n, "\n")))
		remove(t, s, job)
		first = cmp.Or(first, job)
	}
	assert.Equal(t, harness.Result{
		Stdout: "step-b of run 1\nstep-a of run 1\n",
		Stderr: "left out 1 pod of an earlier Job/ci; --all-pods shows all\n==> pod/task-1/step-b <==\n==> pod/task-1/step-a <==\n",
	}, r.typed(s, "logs job/ci"))
	assert.Equal(t, "step-a of run 0\n", r.typed(s, "logs job/ci -c step-a --uid "+string(first.UID)).Stdout)

	t.Run("-f goes on until the container ends", func(t *testing.T) {
		pod, log := r.running(s, "slow")
		log.Print("one\n")
		followed := make(chan harness.Result)
		go func() { followed <- r.typed(s, "logs -f --request-timeout=2s "+pod.Name) }()
		awaitServed(s, log, 1)
		time.Sleep(3 * time.Second)
		log.Print("two\n").Exit()
		assert.Equal(t, harness.Result{Stdout: "one\ntwo\n"}, <-followed)
	})
}

func TestARunGoesOnlyOnceItIsSaved(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).EnableRuns)
	s := r.Space(t, "true", "run-delay=0", "archive=failed")
	failed, fine := harness.Job(s.Name, "failed"), harness.Job(s.Name, "fine")
	later := harness.Job(s.Name, "later")
	s.Apply(failed, fine, later)
	finish(t, s, failed, "BackoffLimitExceeded")
	finish(t, s, fine, "")
	awaitLeft := func(want string) {
		s.Await(func() error {
			if left := r.Podlapse("plan", "--runs", "-n", s.Name, "-o", "jsonpath={.items[*]['name','reason']}").Stdout; left != want {
				return errors.New(left)
			}
			return nil
		})
	}
	awaitLeft("failed later Unarchived NotFinished")
	// The edit reaches a run that has its stamp already.
	require.NoError(t, s.Configure("archive=finished"))
	finish(t, s, later, "")
	awaitLeft("failed later Unarchived Unarchived")
	assert.Regexp(t, "^Job/failed failed .*BackoffLimitExceeded", r.Podlapse("explain", "job/failed", "-n", s.Name).Stdout)
	r.start()
	awaitLeft("")
	assert.Equal(t, "job.batch/failed\njob.batch/later\n", r.typed(s, "history --runs -o name --sort-by .name").Stdout)
}

func TestWhichRunsAreSavedAndReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "delay=0", "archive=failed")
	job := harness.Job(s.Name, "migrate")
	s.Apply(job)
	warn(s, job, "batch/v1", "Job", "FailedCreate", "exceeded quota")
	s.AwaitGone(r.ran(s, harness.OwnedBy(job, archiving.Pod(s.Name, "migrate-bcdfg")), 1, "no luck\n"))
	s.Await(func() error {
		if report := r.typed(s, "report"); report.Code != 0 || report.Stdout != "" {
			return fmt.Errorf("a run that is still trying has not failed: %+v", report)
		}
		return nil
	})

	finish(t, s, job, "")
	r.awaitRuns(s, 1)
	assert.Equal(t, "1 0", r.typed(s, "report -o jsonpath={.items[0]['runs','failures']}").Stdout)
	require.NoError(t, s.Client.CoreV1().Events(s.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	assert.Contains(t, r.typed(s, "explain job/migrate").Stdout, "exceeded quota", "the run is live, and its Events have expired")
	for _, reason := range []string{"Late", "Later"} {
		warn(s, job, "batch/v1", "Job", reason, "after the save")
	}
	story := r.typed(s, "explain job/migrate").Stdout
	assert.Contains(t, story, "exceeded quota", "as many others have come since")
	assert.Equal(t, 2, strings.Count(story, "after the save"))

	remove(t, s, job)
	time.Sleep(2 * time.Second)
	private, canary := harness.Job(s.Name, "migrate", "archive=never"), harness.Job(s.Name, "canary")
	for _, next := range []*batchv1.Job{private, canary} {
		s.Apply(next)
		s.AwaitGone(r.ran(s, harness.OwnedBy(next, archiving.Pod(s.Name, next.Name+"-hjklm")), 1, "no luck\n"))
		finish(t, s, next, "BackoffLimitExceeded")
	}
	r.awaitRuns(s, 2)
	assert.Regexp(t, `^Job/migrate failed`, r.typed(s, "explain job/migrate").Stdout)
	assert.Regexp(t, `(?s)^Job/migrate succeeded.*has gone`, r.typed(s, "explain job/migrate --uid "+string(job.UID)).Stdout)
	assert.Equal(t, "canary", r.typed(s, "history --runs --outcome failed -o jsonpath={.items[*].name}").Stdout)
}
