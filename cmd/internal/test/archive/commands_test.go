package archive

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

func TestWhatAUserDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.Space(t, "true", "delay=0", "archive=failed")
	cron := harness.CronJob(s.Name, "nightly")
	s.Apply(cron)
	job := harness.RunOf(cron, "nightly-1")
	s.Apply(job)
	first, second := harness.OwnedBy(job, archiving.Pod(s.Name, "try-1")), harness.OwnedBy(job, archiving.Pod(s.Name, "try-2"))
	first.Labels, first.Annotations[corev1.LastAppliedConfigAnnotation] = map[string]string{"team": "a"}, "hunter2"
	first.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: "i", Env: []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}}}
	first, second = s.Fail(s.Create(first)), s.Fail(s.Create(second))

	t.Run("a failed pod waits for the archiver, and no other does", func(t *testing.T) {
		forged := s.Must(s.Annotate(second, "archived="+string(first.UID)))
		s.AwaitGone(s.Succeed(s.Create(archiving.Pod(s.Name, "fine"))))
		s.Stay(first, forged)
		assert.Contains(t, r.Podlapse("plan", "-n", s.Name).Stdout, "the archiver has not saved its logs yet")
		assert.Contains(t, r.Podlapse("prune", "pods", "-n", s.Name, "--keep-younger-than=0", "--keep-failed=0", "--confirm").Stderr, "has not been archived yet")
		assert.Equal(t, "starting main\nthis is try-1\ndone\n", r.Podlapse("logs", "try-1", "-n", s.Name).Stdout, "a live pod needs no archiver")
	})
	t.Run("past its timeout it goes, and is counted", func(t *testing.T) {
		s.AwaitGone(s.Fail(s.Create(archiving.Pod(s.Name, "impatient", "archive-timeout=1s"))))
		s.Await(func() error {
			if n, err := r.reaper.Metric("podlapse_unsaved_deletes_total"); n != 1 {
				return errors.Join(errors.New("not counted"), err)
			}
			return nil
		})
		assert.Contains(t, r.reaper.Log(), `"unsaved":true`)
	})

	r.start()
	s.AwaitGone(first)
	s.AwaitGone(second)
	require.NoError(t, s.Client.BatchV1().Jobs(s.Name).Delete(t.Context(), job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))

	t.Run("logs", func(t *testing.T) {
		for args, want := range map[string]string{
			"try-1":                           "starting main\nthis is try-1\ndone\n",
			"pod/try-1 -c setup --timestamps": kubelet.UsualLog("try-1", "setup"),
			"try-1 --all-containers --prefix --tail=1": "[pod/try-1/setup] done\n[pod/try-1/main] done\n",
			"job/nightly-1 --tail=2":                   "this is try-1\ndone\nthis is try-2\ndone\n",
			"cronjobs.batch/nightly --tail=1":          "done\ndone\n",
		} {
			assert.Equal(t, want, r.typed(s, "logs "+args).Stdout, args)
		}
		const headings = "==> pod/try-1/main <==\n==> pod/try-2/main <==\n"
		// Its Job's record, from which the culprit follows, may not have been saved yet.
		assert.Regexp(t, "^"+headings+"(the culprit of Job/nightly-1 is pod/try-./main: .*\n)?$", r.typed(s, "logs job/nightly-1").Stderr)
		assert.Empty(t, r.typed(s, "logs try-1").Stderr)
		for args, want := range map[string]string{"fine": "live or archived", "job/other": "has no pod", "try-1 -c other": "it has setup, main", "try-1 -p": "no such attempt"} {
			result := r.admin(s, append([]string{"logs"}, strings.Fields(args)...)...)
			assert.Equal(t, 1, result.Code, args)
			assert.Contains(t, result.Stderr, want)
		}
	})
	t.Run("history and explain", func(t *testing.T) {
		time.Sleep(time.Second)
		r.record(s, s.Succeed(s.Create(archiving.Pod(s.Name, "kept", "archive=all", "strategy=Never"))))
		all := namesIn(t, r.admin(s, "history", "-o", "json", "--since=1h"))
		assert.ElementsMatch(t, []string{"kept", "try-1", "try-2"}, all)
		assert.Equal(t, "kept", all[0])
		assert.ElementsMatch(t, all[1:], namesIn(t, r.admin(s, "history", "-A", "-o", "json", "--outcome=failed")))
		assert.Equal(t, []string{"try-1"}, namesIn(t, r.admin(s, "history", "-o", "json", "-l", "team=a")))
		assert.Contains(t, r.admin(s, "history", "--limit=1").Stderr, "there may be more")
		assert.Regexp(t, `try-1 +Failed .* Job/nightly-1 +saved +in \d+d +container main exited with 1`, r.admin(s, "history").Stdout)
		assert.Regexp(t, `(?s)^Pod/try-1 failed .*main +1 +Error +saved.*has gone`, r.admin(s, "explain", "try-1").Stdout)
		manifest := r.admin(s, "history", "try-1", "--manifest").Stdout
		assert.Contains(t, manifest, "name: TOKEN")
		assert.NotRegexp(t, "hunter2|managedFields", manifest)
	})
	t.Run("a name that is used again gives the newest pod, or the one of --uid", func(t *testing.T) {
		r.answer("try-1", func(w http.ResponseWriter, r kubelet.LogRequest, _ int32) {
			r.Answer(w, kubelet.Timestamped("again\n"))
		})
		s.AwaitGone(s.Fail(s.Create(archiving.Pod(s.Name, "try-1"))))
		assert.Equal(t, "again\n", r.admin(s, "logs", "try-1").Stdout)
		assert.Contains(t, r.admin(s, "logs", "try-1", "--uid", string(first.UID)).Stdout, "this is try-1")

		assert.Contains(t, r.admin(s, "explain", "try-1").Stdout, "1  again")
		live := s.Create(archiving.Pod(s.Name, "try-1"))
		assert.Regexp(t, `(?s)^Pod/try-1 failed .*\d  this is try-1.*has gone`, r.admin(s, "explain", "try-1", "--uid", string(first.UID)).Stdout)
		assert.Regexp(t, `^Pod/try-1 is pending`, r.admin(s, "explain", "try-1", "--uid", string(live.UID)).Stdout)
		assert.Regexp(t, `has the UID "other" .*history try-1 -o wide`, r.admin(s, "explain", "try-1", "--uid", "other").Stderr)
	})
	t.Run("a copy can be read with zip and gzip alone", func(t *testing.T) { testReadingWithNoPodlapse(t, r, s) })
	t.Run("a dry run is saved too, and a pod's text stays text", func(t *testing.T) {
		dry := r.Space(t, "dry-run", "archive=all")
		pod := dry.Create(archiving.Pod(dry.Name, "odd"))
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "a\x1b[2J"}
		r.record(dry, dry.Must(dry.Pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})))
		assert.Contains(t, r.admin(dry, "history").Stdout, `a\x1b[2J`)
	})
}
