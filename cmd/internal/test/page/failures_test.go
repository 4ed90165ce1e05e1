//go:build ui

package page

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestThePageExplainsFailures(t *testing.T) {
	r := newRig(t)
	const failingLine = "error: the table orders does not exist"

	t.Run("a failure has its line, and what is new about it", func(t *testing.T) {
		s := r.Space(t, "true", "archive=all", "delay=0")
		cronJob := harness.CronJob(s.Name, "nightly")
		s.Apply(cronJob)
		runOf := func(name, image string, passes bool, text string) {
			job := harness.RunOf(cronJob, name)
			s.Apply(job)
			pod := harness.OwnedBy(job, archiving.Pod(s.Name, name+"-bcdfg"))
			pod.Spec.Containers[0].Image = image
			end := s.Fail
			if passes {
				end = s.Succeed
			}
			pod = r.ran(s, pod, end, text)
			r.finish(t, job, passes)
			r.awaitSaved(s, job, "--runs")
			s.AwaitGone(pod)
		}
		runOf("nightly-1", "backup:1", true, numbered(1, 900))
		time.Sleep(time.Second) // The archive has whole seconds.
		for _, name := range []string{"nightly-2", "nightly-3"} {
			runOf(name, "backup:2", false, numbered(1, 700)+failingLine+"\n"+numbered(701, 760))
		}
		b := r.admin(t, "-n", s.Name)
		b.awaitText("#failures .badge", "new")
		assert.Equal(t, 1, b.count(".failure"))
		assert.Regexp(t, `2 times[\s\S]*`+failingLine, b.text("#failures"))
		assert.Contains(t, b.text("#workloads"), failingLine)
		b.follow("CronJob/nightly")
		assert.Equal(t, 2, strings.Count(b.text("#runs"), failingLine))

		b.visit("/ns/" + s.Name + "/pod/nightly-3-bcdfg")
		assert.Contains(t, b.text(".failing"), failingLine)
		assert.True(t, b.shows(".failing"), "the log opens at the failing line")
		assert.Regexp(t, `(?s)New.*nightly-1.*backup:1.*backup:2`, b.text("#history"))
		assert.Contains(t, b.text("#expiry h2"), "Its copy expires in")
		assert.Contains(t, r.offered(b, "explain"), failingLine)
		b.look("failing-line")
		b.follow("New since the last success")
		assert.Equal(t, failingLine, b.text(".pane .text"))
		assert.Equal(t, failingLine+"\n", r.offered(b, "logs"))
	})

	t.Run("a name that is used again leads to each of its runs", func(t *testing.T) {
		s := r.Space(t, "true")
		writer := r.writerFor(t, s.Name)
		for i, text := range []string{"the first fails\n", "the second passes\n"} {
			pod := endedAgo(time.Duration(2-i)*time.Hour, failedPod(fmt.Sprint("migrate-bcdf", i), text))
			pod.Owners = []stamp.Ref{{Kind: owners.Job, Name: "migrate", UID: uuid.NewUUID()}}
			if i == 1 {
				succeed(pod.Record)
			}
			require.NoError(t, writer.Add(t.Context(), pod))
		}
		b := r.admin(t, "-n", s.Name)
		b.navigate(chromedp.Click(chromedp.CSS("#workloads tbody th a")))
		assert.Equal(t, 2, b.count("#runs tbody tr"))
		b.back()
		run(b, chromedp.Focus(chromedp.CSS(`.strip a[tabindex="0"]`)))
		b.navigate(chromedp.KeyEvent(kb.ArrowLeft + kb.Enter))
		assert.Contains(t, b.text("#last-lines"), "the first fails")
		assert.Regexp(t, `\d\d:\d\d:\d\d to .*\d\d:\d\d:\d\d`, b.text(".lane"))
		assert.Contains(t, r.offered(b, "explain"), "the first fails")
		assert.Equal(t, "the first fails\n", r.offered(b, "logs"))
	})

	t.Run("a workload that needs retries comes first, with the cause", func(t *testing.T) {
		s := r.Space(t, "true")
		writer := r.writerFor(t, s.Name)
		add := func(workload string, run stamp.Ref, ago time.Duration, passes bool) {
			pod := endedAgo(ago, failedPod(fmt.Sprint(run.Name, "-", int(ago.Minutes())), "text\n"))
			pod.Owners = []stamp.Ref{run, {Kind: "CronJob.batch", Name: workload}}
			if passes {
				succeed(pod.Record)
			}
			require.NoError(t, writer.Add(t.Context(), pod))
		}
		for i := 1; i <= 3; i++ {
			ago := time.Duration(i) * time.Hour
			add("calm", stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("calm-", i), UID: uuid.NewUUID()}, ago, true)
			run := stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("shaky-", i), UID: uuid.NewUUID()}
			add("shaky", run, ago+10*time.Minute, false)
			add("shaky", run, ago, true)
		}
		b := r.admin(t, "-n", s.Name)
		run(b, chromedp.EmulateViewport(900, tall))
		assert.Regexp(t, `(?s)^CronJob/shaky.*Before the retry: container main exited with 1`, b.text("#workloads tbody tr:first-child"))
		assert.Equal(t, 3, b.count(".strip .warn"))
		b.look("retries")
	})

	t.Run("a search shows its matches, or says why it has none", func(t *testing.T) {
		s := r.Space(t, "true")
		search := "/ns/" + s.Name + "/search?q="
		require.NoError(t, r.writerFor(t, s.Name).Add(t.Context(), failedPod("long", numbered(1, 700))))
		b := r.admin(t)
		b.visit(search + "step+300+&C=20")
		assert.Equal(t, 1, b.count("mark"))
		assert.Equal(t, 41, b.count(".line"))
		assert.Contains(t, b.text(".command"), "grep")
		b.visit(search + "step+.*0+is")
		b.follow("Show all 70 matching lines")
		assert.Equal(t, 70, b.count(".pane mark"))
		for filter, hint := range map[string]string{
			"of=job/lung": "has the name or the owner", "selector=a%3Db": "has the labels", "container=mian": "of a container",
			"outcome=succeeded": "has the outcome",
		} {
			b.visit(search + "step&" + filter)
			assert.Contains(t, b.text("#hint"), hint)
			b.follow("Search without that filter")
			assert.Contains(t, b.text("#summary"), "Found in 1 log")
		}
	})
}

func succeed(pod *archive.Record) {
	pod.Outcome = archive.Succeeded
	pod.Cause = ""
	pod.Logs[0].ExitCode = new(int32(0))
	pod.Logs[0].Reason = "Completed"
}
