//go:build ui

package page

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestThePageSaysWhatIsSo(t *testing.T) {
	r := newRig(t)

	t.Run("a period is that of the command", func(t *testing.T) {
		s := r.Space(t, "true")
		writer := r.writerFor(t, s.Name)
		for i, ago := range []time.Duration{time.Minute, 23*time.Hour + 55*time.Minute, 24*time.Hour + time.Minute, 25 * time.Hour} {
			pod := endedAgo(ago, failedPod(fmt.Sprint("nightly-", i), "no\n"))
			pod.Owners = []stamp.Ref{{Kind: "Widget.example.com", Name: "nightly"}}
			require.NoError(t, writer.Add(t.Context(), pod))
		}
		b := r.admin(t, "-n", s.Name)
		b.follow("24h")
		assert.Equal(t, "2\n2\n0", b.text("#workloads td[data-unit]"))
		assert.Regexp(t, `Widget/nightly\s+2\s+2\s`, r.offered(b, "report"))
		assert.Regexp(t, `^(\d+[hd] ago\n)+now$`, b.text(".axis span"))
		b.follow("Widget/nightly")
		b.navigate(chromedp.Click(chromedp.CSS("#runs tbody a")))
		b.navigate(chromedp.Click(chromedp.CSS(`header a[href^="/ns/"]`)))
		assert.Equal(t, "/ns/"+s.Name+"?since=24h", b.location(), "the breadcrumb keeps the period")
		b.expect("/ns/"+s.Name+"/gadget/nightly?since=24h", http.StatusNotFound, "Nothing has this name")
	})

	t.Run("what the offered command holds is kept", func(t *testing.T) {
		s := r.Space(t, "true", "failed-delay=1h")
		s.Fail(r.running(s, "flaky", "no\n"))
		b := r.admin(t, "-n", s.Name, "flaky")
		r.offered(b, "hold")
		b.visit("/ns/" + s.Name)
		assert.Regexp(t, `flaky[\s\S]*held`, b.text("#kept"))
		assert.NotRegexp(t, `UTC|\dZ`, b.text("main"), "all times are local")
		assert.Contains(t, r.offered(b, "plan"), "flaky")
		b.follow("flaky")
		r.offered(b, "release")
		b.visit("/ns/" + s.Name)
		assert.Contains(t, b.text("#next"), "flaky")
	})

	t.Run("a failure that is not archived is a failure", func(t *testing.T) {
		s := r.Space(t, "true", "archive=all")
		r.ran(s, archiving.Pod(s.Name, "open"), s.Succeed, "fine\n")
		job := harness.UnmanagedJob(s.Name, "secret", "archive=never")
		s.Apply(job)
		s.Fail(s.Run(s.Create(harness.OwnedBy(job, archiving.Pod(s.Name, "secret-bcdfg")))))
		r.finish(t, job, false)
		b := r.admin(t, "-n", s.Name)
		assert.Regexp(t, `Job/secret[\s\S]*exited with 1`, b.text("#failures"))
		assert.Contains(t, b.text("#unarchived"), "1 failed run in the cluster is not in the archive")
		assert.NotContains(t, b.text("main"), "1 runs")

		passed := endedAgo(time.Hour, failedPod("secret-cdfgh", "fine\n"))
		passed.Owners = []stamp.Ref{{Kind: owners.Job, Name: "secret", UID: uuid.NewUUID()}}
		succeed(passed.Record)
		require.NoError(t, r.writerFor(t, s.Name).Add(t.Context(), passed))
		b.expect("/ns/"+s.Name+"/job/secret?view=runs&outcome=failed", http.StatusOK, "1 failed run in the cluster")
	})

	t.Run("of a workload's older failures, each is listed once, archived or not", func(t *testing.T) {
		s := r.Space(t, "true", "archive=all")
		for i, setting := range []string{"archive=all", "archive=never", "archive=all", "archive=never", "archive=never"} {
			pod := s.Create(archiving.Pod(s.Name, fmt.Sprint("task-", i), setting, "delay=1d"))
			pod = s.Must(kubelet.Fail(t.Context(), s.Client, pod, 1, time.Now().Add(-2*time.Hour)))
			if setting == "archive=all" {
				r.awaitSaved(s, pod)
			}
		}
		writer := r.writerFor(t, s.Name)
		for i := range 25 {
			later := failedPod(fmt.Sprint("task-", 100+i), "fine\n")
			succeed(later.Record)
			require.NoError(t, writer.Add(t.Context(), later))
		}
		assert.Contains(t, r.admin(t, "-n", s.Name).text("#unarchived"), "3 failed runs in the cluster")
	})

	t.Run("a pod that is not archived leads to its workload", func(t *testing.T) {
		s := r.Space(t, "true", "archive=never")
		cronJob := harness.CronJob(s.Name, "nightly")
		s.Apply(cronJob)
		job := harness.RunOf(cronJob, "nightly-1")
		s.Apply(job)
		pod := s.Run(s.Create(harness.OwnedBy(job, archiving.Pod(s.Name, "nightly-1-bcdfg"))))
		r.Logs.Start(pod, "main").Print("only here\n").Exit()
		s.Fail(pod)
		b := r.admin(t, "-n", s.Name, pod.Name)
		b.navigate(chromedp.Click(chromedp.CSS(`header a[href*="/cronjob/nightly"]`)))
		assert.Contains(t, b.text("#runs"), "nightly-1")
		assert.Equal(t, "only here\n", r.offered(b, "logs"))
	})

	t.Run("a namespace that has left says so", func(t *testing.T) {
		left, deleted := r.Space(t, "true"), r.Space(t, "true")
		for _, s := range []*harness.Space{left, deleted} {
			require.NoError(t, r.writerFor(t, s.Name).Add(t.Context(), failedPod("old", "no\n")))
		}
		left.RemoveOptIn()
		namespaces := r.Client.CoreV1().Namespaces()
		require.NoError(t, namespaces.Delete(t.Context(), deleted.Name, metav1.DeleteOptions{}))
		_, err := namespaces.Finalize(t.Context(), r.withoutFinalizers(t, deleted.Name), metav1.UpdateOptions{})
		require.NoError(t, err)
		b := r.admin(t)
		assert.Contains(t, b.text("#namespaces"), left.Name+" opted out")
		assert.Contains(t, b.text("#namespaces"), deleted.Name+" deleted")
		b.expect("/ns/"+deleted.Name, http.StatusOK, "has been deleted.*Pod/old")
	})

	t.Run("a banner says which command deletes", func(t *testing.T) {
		dry, paused, off := r.Space(t, "dry-run"), r.Space(t, "true"), r.Space(t, "true")
		paused.Pause("true")
		off.RemoveOptIn()
		b := r.admin(t)
		assert.NotContains(t, b.text("main"), "paused in ")
		for _, s := range []*harness.Space{paused, dry, off} {
			s.Succeed(s.Pod("done"))
			b.visit("/ns/" + s.Name)
			assert.Regexp(t, `starts real deletes[^\n]*\s+\S+ (\S+ )?(resume|label)`, b.text("#mode"))
			assert.Contains(t, r.offered(b, "plan"), "done")
		}
		b.look("not-opted-in")
	})

	t.Run("what is stuck comes first", func(t *testing.T) {
		s := r.Space(t, "true")
		s.Must(kubelet.ImagePullBackOff(t.Context(), s.Client, s.Create(archiving.Pod(s.Name, "pull")), time.Now().Add(-time.Hour)))
		b := r.admin(t, "-n", s.Name)
		assert.Regexp(t, `pull[\s\S]*could not be pulled`, b.text("#stuck"))
		assert.True(t, b.shows("#stuck h2"))
	})

	t.Run("a log that cannot be read says why", func(t *testing.T) {
		s := r.Space(t, "true")
		here := "/ns/" + s.Name
		damaged := failedPod("damaged", numbered(1, 3000))
		require.NoError(t, r.writerFor(t, s.Name).Add(t.Context(), damaged))
		require.NoError(t, r.ZipsOf(damaged.Object())[0].Damage("logs/main.1.log.gz", 500, 1000))
		b := r.admin(t)
		b.expect(here+"/pod/damaged", http.StatusOK, "Its copy in the archive is damaged")
		assert.NotContains(t, b.text("main"), "Reload in a moment")

		r.running(s, "hung", "one\n")
		r.Logs.Serve(func(_ http.ResponseWriter, request kubelet.LogRequest) { <-request.Done })
		defer r.Logs.Serve(nil)
		b.expect(here+"/pod/hung", http.StatusOK, "Its node does not answer")
	})

	t.Run("health that cannot be checked is not green", func(t *testing.T) {
		s := r.Space(t, "true")
		job := harness.UnmanagedJob(s.Name, "report")
		s.Apply(job)
		s.Fail(s.Run(s.Create(harness.OwnedBy(job, archiving.Pod(s.Name, "report-bcdfg")))))
		member := r.serve(t, s.User("member", "get pods", "list pods", "get namespaces"), r.ReaderArgs("-n", s.Name)...)
		admin := r.admin(t)
		r.archiver.Kill()
		admin.visit("/")
		assert.NotContains(t, admin.text("main"), "No check failed")
		assert.True(t, admin.shows("#verdict, #unchecked"))
		admin.look("unhealthy")

		r.webhook.Kill()
		r.reaper.Kill()
		member.visit("/")
		assert.Contains(t, member.text("#unchecked"), "Could not be checked")
		assert.True(t, member.shows("#unchecked"))
		assert.NotRegexp(t, "No check failed|bad setting", member.text("main"))
	})
}

func (r *rig) withoutFinalizers(t *testing.T, name string) *corev1.Namespace {
	namespace, err := r.Client.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	namespace.Spec.Finalizers = nil
	return namespace
}
