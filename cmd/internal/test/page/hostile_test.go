//go:build ui

package page

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/week"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// markup would make an element in text, in an attribute, in a title or in a picture.
const markup = `"'></title></svg></a><img class=injected src=x onerror=alert(1)><script class=injected>alert(1)</script>{{.}}`

func hostile(field string) string {
	return field + markup + "\u202e\x1b[2J\x1b]8;;javascript:alert(1)\a"
}

func TestUsersTextStaysText(t *testing.T) {
	r := newRig(t)
	s := r.Space(t, "true")
	here := "/ns/" + s.Name
	writer := r.writerFor(t, s.Name)
	workload := stamp.Ref{Kind: "Widget.example.com", Name: hostile("owner")}
	job := stamp.Ref{Kind: owners.Job, Name: "run", UID: uuid.NewUUID()}
	events := []archive.Event{{Reason: hostile("reason"), Message: hostile("event"), FirstAt: time.Now()}}
	pod := failedPod("pod", "\x1b[8;30;40m"+hostile("line")+"\n\xff\x00 overwritten\rshown\n"+strings.Repeat("long", 10_000)+"\n")
	pod.Owners = []stamp.Ref{job, workload}
	pod.Cause = hostile("cause")
	pod.Node = hostile("node")
	pod.Events = events
	pod.Logs[0].Reason = hostile("exit")
	pod.Logs[0].State = archive.Partial
	pod.Logs[0].Cause = hostile("caveat")
	require.NoError(t, writer.Add(t.Context(), pod))
	require.NoError(t, writer.Add(t.Context(), week.Entry{Events: events, Record: &archive.Record{
		Kind: job.Kind, Name: job.Name, UID: job.UID, Owners: []stamp.Ref{workload}, Outcome: archive.Failed, Cause: hostile("failure"),
		CreatedAt: pod.CreatedAt, FinishedAt: pod.FinishedAt,
		Conditions: []archive.Condition{{Type: hostile("condition"), At: pod.FinishedAt},
			{Type: "Failed", Status: "True", Reason: hostile("failure")}},
	}}))
	live := archiving.Pod(s.Name, "live")
	live.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: hostile("verdict"), UID: "1"}}
	s.Fail(s.Create(live))

	b := r.admin(t, "-n", s.Name)
	check := func(fields ...string) {
		t.Helper()
		shown := evaluate[string](b, `document.body.textContent + [...document.querySelectorAll("input")].map((e) => e.value)`)
		for _, field := range fields {
			assert.Contains(t, shown, field+markup[:20], b.location())
		}
		assert.Zero(t, b.count(".injected"), b.location())
		assert.Zero(t, b.count(`a:not([href^="/"], [href^="#"])`), b.location())
		assert.False(t, strings.ContainsAny(shown, "\u202e\x1b\a"), b.location())
	}
	check("owner", "cause")
	b.look("hostile-namespace")
	b.follow("Widget/owner")
	assert.Equal(t, http.StatusOK, b.status)
	check("owner", "cause")
	b.navigate(chromedp.Click(chromedp.CSS("#runs tbody a")))
	check("owner", "failure", "reason", "event", "condition", "cause", "line", "caveat")
	b.follow("Open the log")
	check("owner", "cause", "node", "reason", "event", "exit", "line", "caveat")
	assert.Contains(t, b.text(".pane"), "shown")
	assert.NotContains(t, b.text(".pane"), "overwritten")
	assert.Contains(t, b.text(".omitted"), "more bytes")
	b.look("hostile-pod")
	b.submit("#log [name=q]", "line"+markup)
	assert.Equal(t, "line"+markup, b.text("mark"))
	b.visit("/")
	check("cause")
	b.visit(here + "/pod/live")
	check("verdict")

	typed := url.QueryEscape("typed" + markup)
	b.visit(here + "/search?F=1&q=" + url.QueryEscape("line"+markup))
	check("line")
	assert.Contains(t, b.text(".command"), `-- 'line"'\''></title>`, "a command is safe to paste")
	for _, path := range []string{
		here + "?name=" + typed, here + "/widget/" + url.PathEscape("typed"+markup), here + "/pod/pod?q=" + typed,
		here + "/search?q=x&of=" + typed, here + "/search?q=x&container=" + typed, here + "/search?q=x&selector=" + typed,
	} {
		b.visit(path)
		check("typed")
	}
	for _, path := range []string{
		"/ns/" + typed, here + "?since=" + typed, here + "/pod/pod?container=" + typed, here + "/pod/pod?uid=" + typed,
	} {
		b.visit(path)
		assert.NotEqual(t, http.StatusOK, b.status, path)
		check()
	}
}
