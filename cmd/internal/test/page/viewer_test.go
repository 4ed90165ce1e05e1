//go:build ui

package page

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

func TestTheLogViewer(t *testing.T) {
	r := newRig(t)
	s := r.Space(t, "true", "archive=all")
	here := "/ns/" + s.Name + "/pod/"
	writer := r.writerFor(t, s.Name)
	const coloured = "\x1b[32mneed\x1b[1mle\x1b[0m in colours\n"
	require.NoError(t, writer.Add(t.Context(), failedPod("long", "a needle\n"+numbered(2, 9)+coloured+numbered(11, 1999)+"the last NEEDLE\n")))

	t.Run("the log has the window", func(t *testing.T) {
		b := r.admin(t, "-n", s.Name, "long")
		assert.Greater(t, evaluate[int](b, `document.querySelector(".pane").clientWidth`), wide*9/10)
		assert.GreaterOrEqual(t, evaluate[int](b, `Math.floor(pane.clientHeight / pane.querySelector(".line").clientHeight)`), 32)
		assert.True(t, b.shows(line(2000)))
		assert.Regexp(t, `^[A-Z][a-z]{2} \d+, \d\d:\d\d:\d\d$`, b.text(line(2000)+" time"))
	})

	t.Run("find marks what is seen, in place", func(t *testing.T) {
		b := r.admin(t, "-n", s.Name, "long")
		b.submit("#log [name=q]", "needle")
		at := func(ordinal int, text string) {
			t.Helper()
			b.awaitText("#found", fmt.Sprint(ordinal, " of 3 lines"))
			b.awaitText(".marked .text", text)
			assert.True(t, b.shows(".marked"))
		}
		at(1, "a needle")
		assert.Equal(t, 500, b.count(".line"))
		b.click("#next-match")
		at(2, "needle in colours")
		assert.Equal(t, "need\nle", b.text(".marked mark"))
		b.look("find")
		b.navigate(chromedp.Click(chromedp.CSS("#next-match")))
		at(3, "the last NEEDLE")
		b.navigate(chromedp.KeyEvent(kb.Enter))
		at(1, "a needle")
		b.navigate(chromedp.Click(chromedp.CSS("#previous-match")))
		at(3, "the last NEEDLE")
		b.expect(here+"long?q=32m", http.StatusOK, "No line has this text")
	})

	t.Run("a range can be linked, and back keeps the place", func(t *testing.T) {
		b := r.admin(t, "-n", s.Name, "long")
		b.click(line(1995) + " .number")
		evaluate[bool](b, `document.querySelector(%q).dispatchEvent(new MouseEvent("click", {shiftKey: true, bubbles: true, cancelable: true}))`,
			line(1990)+" .number")
		assert.Contains(t, b.location(), "line=1990-1995")
		colleague := r.admin(t)
		colleague.visit(b.location())
		assert.Equal(t, strings.TrimSpace(numbered(1990, 1995)), colleague.text(".marked .text"))

		b = r.admin(t, "-n", s.Name, "long")
		b.click(".more")
		b.await(".line", 999)
		evaluate[bool](b, `document.querySelector(%q).scrollIntoView(), true`, line(1200))
		run(b, chromedp.Poll[bool](`Math.abs(history.state?.number - 1200) < 2`))
		b.visit("/")
		b.back()
		b.awaitText(".pane", "step 1201 is")
		assert.True(t, b.shows(line(1202)))
	})

	t.Run("a line can be read in each way", func(t *testing.T) {
		const object = `{"id":12345678901234567890,"note":"a, b: <i>","empty":{}}`
		text := object + "\nsee \x1b]8;;javascript:alert(1)\athe report\x1b]8;;\a at http://example.com/a\n" +
			strings.Repeat("wide ", 8000) + "the error at its end\n" + strings.Repeat("12%\r", 8000) + "the error after the bar\n"
		require.NoError(t, writer.Add(t.Context(), failedPod("shapes", text)))
		b := r.admin(t, "-n", s.Name, "shapes")
		assert.Equal(t, "see the report at http://example.com/a", b.text(line(2)+" .text"))
		assert.Zero(t, b.count(".text a"))
		assert.Contains(t, b.text(line(3)), "the error at its end")
		assert.Equal(t, "the error after the bar", b.text(line(4)+" .text"))
		b.click(".open")
		rows := func() []string { return strings.Split(b.text(line(1)+" .text"), "\n") }
		assert.Equal(t, []string{"{", `  "id": 12345678901234567890,`, `  "note": "a, b: <i>",`, `  "empty": {}`, "}"}, rows())
		b.click(".open")
		assert.Equal(t, []string{object}, rows())

		const scrollsSideways, showsTimes = `pane.scrollWidth > pane.clientWidth`, `pane.querySelector("time").checkVisibility()`
		assert.False(t, evaluate[bool](b, scrollsSideways))
		assert.True(t, evaluate[bool](b, showsTimes))
		b.click("#wrap")
		b.click("#times")
		b.visit(b.location())
		assert.True(t, evaluate[bool](b, scrollsSideways))
		assert.False(t, evaluate[bool](b, showsTimes))
	})

	t.Run("a link to a line outlasts rotation and saving", func(t *testing.T) {
		pod := s.Run(s.Create(archiving.Pod(s.Name, "rotating")))
		log := r.Logs.Start(pod, "main").Print(numbered(1, 3000)).Rotate().Pass(time.Second).Print(numbered(3001, 3010))
		b := r.admin(t, "-n", s.Name, "rotating")
		b.click(line(5) + " .number")
		assert.Equal(t, "step 3005 is done", b.text(".marked .text"))
		link := b.location()
		log.Rotate().Pass(time.Second).Print(numbered(3011, 3020))
		b.expect(link, http.StatusOK, "is no longer in the file that its node serves")
		assert.Zero(t, b.count(".marked"))

		r.Logs.Serve(func(w http.ResponseWriter, request kubelet.LogRequest) { request.Answer(w, log.Written()) })
		defer r.Logs.Serve(nil)
		r.awaitSaved(s, s.Succeed(pod))
		b.visit(link)
		assert.Equal(t, "3005", b.text(".marked .number"))
		assert.Equal(t, "step 3005 is done", b.text(".marked .text"))
	})

	t.Run("a log follows its pod from the start, through a restart", func(t *testing.T) {
		pod := archiving.Pod(s.Name, "server")
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		pod = s.Create(pod)
		b := r.admin(t, "-n", s.Name, "server")
		assert.Contains(t, b.text("#log"), "has not started yet")
		assert.Zero(t, b.count("#log .warn"))
		first := r.Logs.Start(pod, "main").Print("listening\n")
		pod = s.Run(pod)
		b.awaitText(".pane", "listening")
		first.Print(numbered(2, 300), "\x1b[31m<b>crashing\x1b[0m\n")
		b.awaitText(line(301), "<b>crashing")
		assert.Equal(t, "listening\n"+numbered(2, 300)+"<b>crashing", b.text(".pane .text"))
		assert.True(t, b.shows(line(301)))

		reader := r.admin(t)
		reader.visit(here + "server?attempt=1&line=7")
		first.Exit()
		r.Logs.Start(pod, "main").Print("listening again\n")
		// The script connects again while the node has the next attempt, and the pod does not say so yet.
		time.Sleep(6 * time.Second)
		s.Must(kubelet.Restart(t.Context(), s.Client, pod, 1, time.Now()))
		b.awaitText(".pane", "listening again")
		reader.awaitText("#follow", "This attempt has ended")
		assert.True(t, reader.shows(".marked"), "a reader keeps their line")
		assert.NotContains(t, reader.text(".pane"), "listening again")
		reader.follow("Reload at the end")
		assert.Equal(t, "listening again", reader.text(".pane .text"))
		reader.follow("attempt 1")
		assert.Equal(t, "listening\n"+numbered(2, 300)+"\x1b[31m<b>crashing\x1b[0m\n", r.offered(reader, "logs"))
	})

	t.Run("a followed log stays true when its node rotates it, and when its pod goes", func(t *testing.T) {
		unsaved := r.Space(t, "true")
		pod := unsaved.Run(unsaved.Create(archiving.Pod(unsaved.Name, "worker", "archive=never")))
		log := r.Logs.Start(pod, "main").Print(numbered(1, 700))
		b := r.admin(t)
		b.expect("/ns/"+unsaved.Name+"/pod/worker?q=needle&end=1", http.StatusOK, "No line has this text")
		log.Print("a needle\n")
		b.awaitText("#found", "1 line")
		log.Rotate().Pass(time.Second).Print(numbered(701, 1400))
		b.awaitText(".pane", "step 1400 is done")
		b.click(".more")
		b.awaitText(".missing", "has rotated the log since")
		assert.Equal(t, numbered(201, 700)+"a needle\n"+numbered(701, 1400), b.text(".pane .text")+"\n")

		pods := r.Client.CoreV1().Pods(unsaved.Name)
		require.NoError(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
		log.Exit()
		b.awaitText("#follow", "This pod has gone")
		assert.Contains(t, b.text(".pane"), "step 1400 is done")
	})

	t.Run("the failing line's link leads to its attempt", func(t *testing.T) {
		crashed := failedPod("crashed", "starting again\n")
		first := crashed.Logs[0]
		first.Previous = true
		crashed.Logs[0].Attempt = 2
		crashed.Logs = append(crashed.Logs, first)
		crashed.Texts = append(crashed.Texts, "starting\nerror: no such table\n")
		crashed.Culprit = &archive.Culprit{Container: "main", Attempt: 1}
		require.NoError(t, writer.Add(t.Context(), crashed))
		b := r.admin(t, "-n", s.Name, "crashed")
		b.follow("Line 2")
		assert.Equal(t, "error: no such table", b.text(".marked.failing .text"))
	})

	t.Run("a cut log shows where", func(t *testing.T) {
		r.archiver.Stop()
		_, err := r.StartArchiver(t.Context(), "--max-log-bytes=1048576")
		require.NoError(t, err)
		r.ran(s, archiving.Pod(s.Name, "chatty"), s.Succeed, numbered(1, 60_000))
		b := r.admin(t, "-n", s.Name, "chatty")
		b.follow("The gap")
		assert.Regexp(t, `^\d+ bytes are missing here$`, b.text(".missing"))
		assert.True(t, b.shows(".missing"))
		var before, after int
		_, err = fmt.Sscanf(b.text(".line:has(+ .missing) .text, .missing + .line .text"), "step %d is done\nstep %d", &before, &after)
		require.NoError(t, err)
		assert.Greater(t, after, before+1000)
		b.look("gap")
	})
}
