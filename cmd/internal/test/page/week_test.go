//go:build ui

package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/cmd/internal/testenv/week"
)

const lastLine = ".pane .line:last-of-type"

// fillCI makes the namespace ci, with a week in its archive and a few live pods.
func (r *rig) fillCI(t *testing.T) {
	ctx := t.Context()
	require.NoError(t, r.Apply(ctx, harness.Namespace("ci", "true", "failed-delay=2d"), harness.Namespace("staging", "dry-run")))
	require.NoError(t, r.writerFor(t, "ci").Fill(ctx, time.Now()))
	for name, settings := range map[string][]string{"lint-4kq2x": nil, "debug-refunds": {"hold=true"}, "load-test": nil} {
		pod := archiving.Pod("ci", name, settings...)
		require.NoError(t, r.Apply(ctx, pod))
		pod, err := kubelet.Run(ctx, r.Client, pod, time.Now())
		require.NoError(t, err)
		r.Logs.Start(pod, "main").Print("starting\n")
		if name != "load-test" {
			_, err = kubelet.Fail(ctx, r.Client, pod, 1, time.Now())
			require.NoError(t, err)
		}
	}
}

func TestAWeekOfRuns(t *testing.T) {
	r := newRig(t)
	r.fillCI(t)

	t.Run("last night's failing line is two clicks away", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		assert.Equal(t, "/ns/ci", b.location(), "the secret has left the address")
		b.look("namespace")
		b.follow(week.LastNight)
		assert.Regexp(t, week.LastNight+`.*Failed`, b.text("h1"))
		assert.Contains(t, b.text(".cause"), "BackoffLimitExceeded")
		assert.Contains(t, b.text("#last-lines"), week.FailingLine)
		assert.Equal(t, 2, b.count("#pods svg rect.failed"))
		assert.Regexp(t, `backup:1.4.*backup:1.5`, b.text("#history"))
		b.look("run")
		b.follow("Open the log")
		assert.Equal(t, week.FailingLine, b.text(lastLine+" .text"))
		assert.True(t, b.shows(lastLine), "the log opens at its end")
		assert.Equal(t, week.FailingLine, b.text(".fg1.bold"))
		assert.Contains(t, b.text("#log .facts"), "The whole log")
		assert.Contains(t, b.text(".timeline"), "container backup ended with Error (exit 1)")
		b.look("pod")
	})

	t.Run("the page says what the commands say", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		report := r.Read(r.Kubeconfig, "report", "-n", "ci", "--no-headers", "-o", "custom-columns=A:workload,B:runs,C:failures").Stdout
		shown := b.text(`#workloads tbody th, #workloads td[data-unit]:not([data-unit$=retry])`)
		assert.ElementsMatch(t, slices.Collect(slices.Chunk(strings.Fields(report), 3)), slices.Collect(slices.Chunk(strings.Fields(shown), 3)))
		assert.Equal(t, 5, b.count(".strip"))
		assert.Regexp(t, `lint-4kq2x.*\sin (47h|2d)\s.*failed-delay 48h, from Namespace/ci`, b.text("#next"))
		assert.Regexp(t, `debug-refunds[\s\S]*held`, b.text("#kept"))
		assert.Contains(t, b.text("#unfinished"), "load-test")
		b.follow("debug-refunds")
		assert.Regexp(t, `podlapse release debug-refunds --uid \S+ -n ci`, b.text(".command"))

		b.visit("/")
		assert.Regexp(t, `ci\s+172\s+\d+[\s\S]*staging dry run`, b.text("#namespaces"))
		assert.Regexp(t, `ok\s+webhook`, b.text("#health"))
		b.look("home")
	})

	t.Run("filters are in the address, and the back button undoes them", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		b.submit("[name=name]", "SYNC")
		assert.Equal(t, "CronJob/sync-inventory", b.text("#workloads tbody th"))
		b.follow("CronJob/sync-inventory")
		assert.Equal(t, 84, b.count("#runs tbody tr"))
		b.look("workload")
		b.navigate(chromedp.Click(chromedp.CSS("[aria-label=Outcome] a:last-child")))
		assert.Equal(t, "/ns/ci/cronjob/sync-inventory?outcome=failed", b.location())
		assert.Equal(t, 6, b.count("#runs tbody tr"))
		b.follow("24h")
		assert.Contains(t, b.text("#runs"), "no such run")
		b.back()
		b.back()
		assert.Equal(t, 84, b.count("#runs tbody tr"))

		b.visit(b.location())
		const bar = ".chart a:nth-of-type(3)"
		hover := evaluate[string](b, `document.querySelector(%q).textContent`, bar+" title")
		b.navigate(chromedp.Click(chromedp.CSS(bar + " .all")))
		assert.Regexp(t, fmt.Sprintf(`^%d runs, \d failed, in the 6h`, b.count("#runs tbody tr")), hover, "a bar leads to its runs")
	})

	t.Run("each kind of workload has its page", func(t *testing.T) {
		b := r.admin(t)
		for path, runs := range map[string]int{"pipeline/shop-ci": 56, "job/db-migrate-*": 4, "CronWorkflow/etl": 21, "cj/nightly-backup": 7} {
			b.visit("/ns/ci/" + path)
			assert.Equal(t, runs, b.count("#runs tbody tr"), path)
		}
		b.visit("/ns/ci/pipeline/shop-ci?outcome=failed")
		b.navigate(chromedp.Click(chromedp.CSS("#runs tbody a")))
		assert.Contains(t, r.offered(b, "explain"), "TestRefundKeepsTheTax", "the cluster does not serve this kind")
		b.look("pipelinerun")
		b.follow("-test-pod")
		assert.Equal(t, "✕ step-test", b.text("[aria-label=Container] [aria-current]"), "the step that failed comes first")
		b.look("steps")
		b.follow("step-build")
		assert.Contains(t, b.location(), "container=step-build")
		assert.Equal(t, "built 3 programs", b.text(".pane .text"))
		b.navigate(chromedp.Click(chromedp.CSS("header nav a:last-child")))
		assert.Contains(t, b.text(".facts"), "Known only by its pods", "a TaskRun under a PipelineRun has no record")
		assert.Equal(t, 1, b.count("a.lane"))
	})

	t.Run("a search leads to its line, and a line's link can be sent", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		// A real browser would not type the slash too.
		run(b, chromedp.KeyEvent("/"+kb.Backspace))
		b.navigate(chromedp.KeyEvent("[Cc]onnection refused\r"))
		assert.Contains(t, b.text("mark"), "Connection refused")
		assert.Contains(t, b.text("mark"), "connection refused")
		b.look("search")
		b.visit("/ns/ci/search?q=_P0300&i=1&C=1&of=job/" + week.LastNight)
		assert.Contains(t, b.text("#summary"), "Found in 2 logs")
		assert.Equal(t, 6, b.count(".line"))
		b.navigate(chromedp.Click(chromedp.CSS(".line:has(mark) .number")))
		assert.Regexp(t, `^302\s.*\sok dumped \w+_p0300`, b.text(".marked"))
		assert.True(t, b.shows(".marked"))

		run(b, chromedp.Click(linkWith("304")))
		colleague := r.admin(t)
		colleague.visit(b.location())
		assert.Contains(t, colleague.text(".marked"), "_p0302")
	})

	t.Run("a log is loaded in pieces, and can be searched", func(t *testing.T) {
		b := r.admin(t, "-n", "ci", "job/"+week.LastNight)
		b.follow("Open the log")
		assert.Equal(t, 500, b.count(".line"))
		for _, lines := range []int{999, 1203} {
			run(b, chromedp.Click(chromedp.CSS(".more")))
			b.await(".line", lines)
		}
		assert.Zero(t, b.count(".more"))
		assert.True(t, evaluate[bool](b, `[...document.querySelectorAll(".number")].every((e, i) => e.textContent == i + 1)`))
		assert.True(t, b.shows(".line:nth-of-type(205)"), "the reader has kept their place")
		b.submit("#log [name=q]", "WARNING:")
		assert.Equal(t, "warning:", b.text("mark"))
		assert.Contains(t, b.text(".marked"), "the server closed the connection")
	})

	t.Run("the keyboard alone leads to a line", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		tabTo := func(selector string) {
			for i := 0; !evaluate[bool](b, `document.activeElement.matches(%q)`, selector); i++ {
				require.Less(t, i, 15, "tab stops before %s", selector)
				run(b, chromedp.KeyEvent(kb.Tab))
			}
		}
		tabTo(`.failure[href*="` + week.LastNight + `"]`)
		b.navigate(chromedp.KeyEvent(kb.Enter))
		tabTo(".number")
		b.navigate(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
		assert.Contains(t, b.location(), "line=1195")
	})

	t.Run("times are local, with the exact one on hover", func(t *testing.T) {
		b := r.admin(t, "-n", "ci")
		const lastNight = `.failure[href*="` + week.LastNight + `"] time`
		exact, err := time.Parse(time.RFC3339, evaluate[string](b, `document.querySelector(%q).title`, lastNight))
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now().Add(-75*time.Minute), exact, 15*time.Minute)
		assert.Contains(t, b.text(lastNight), exact.Add(5*time.Hour+45*time.Minute).Format("Jan 2, 15:04"))
	})

	t.Run("another site can link to a page, and cannot read one", func(t *testing.T) {
		b := r.admin(t)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`<!doctype html><main><a href="` + b.base + `/ns/ci/Job/` + week.LastNight + `">logs</a></main>`))
		}))
		defer site.Close()
		other, _ := chromedp.NewContext(r.browser)
		defer func() { assert.NoError(t, chromedp.Cancel(other)) }()
		require.NoError(t, chromedp.Do(other))
		elsewhere := &tab{t: t, ctx: other}
		elsewhere.visit(strings.Replace(site.URL, "127.0.0.1", "localhost", 1))
		read := `fetch("` + b.base + `/ns/ci", {credentials: "include"}).then((r) => r.text(), () => "refused")`
		assert.Equal(t, "refused", run(elsewhere, chromedp.Evaluate[string](read, chromedp.EvalAwaitPromise)))
		elsewhere.follow("logs")
		assert.Contains(t, elsewhere.text("#last-lines"), week.FailingLine)
	})
}
