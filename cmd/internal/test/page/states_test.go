//go:build ui

package page

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

func (b *tab) expect(path string, status int, pattern string) {
	b.t.Helper()
	b.visit(path)
	assert.Equal(b.t, status, b.status, path)
	assert.Regexp(b.t, "(?s)"+pattern, b.text("main"), path)
}

func TestEveryStateHasItsPage(t *testing.T) {
	r := newRig(t)

	t.Run("nothing has opted in", func(t *testing.T) {
		b := r.admin(t)
		assert.Contains(t, b.text("#opt-in code"), "kubectl label namespace default podlapse.io/enabled=true")
		b.look("nothing-opted-in")
		b.submit("[name=name]", " Default ")
		assert.Contains(t, b.text("#mode"), "has not opted in")
		b.expect("/ns/kube-system", http.StatusOK, "cannot opt in")
	})

	s := r.Space(t, "true")
	here := "/ns/" + s.Name
	writer := r.writerFor(t, s.Name)
	r.running(s, "server", "listening\n\x1b[32mready\x1b[0m\n")
	require.NoError(t, writer.Add(t.Context(), failedPod("gone", "the end\n")))

	t.Run("a browser that has not opened the link", func(t *testing.T) {
		b := r.admin(t)
		b.expect(strings.Replace(b.base, "127.0.0.1", "localhost", 1)+here, http.StatusUnauthorized, "Open the link from your terminal")
		b.look("locked")
	})

	t.Run("no archive", func(t *testing.T) {
		job := harness.UnmanagedJob(s.Name, "report")
		s.Apply(job)
		pod := s.Run(s.Create(harness.OwnedBy(job, archiving.Pod(s.Name, "report-bcdfg"))))
		r.Logs.Start(pod, "main").Print("no such table\n").Exit()
		s.Fail(pod)
		r.finish(t, job, false)
		b := r.serve(t, s.User("no-jobs", "get pods", "list pods", "get namespaces"), "-n", s.Name)
		assert.Contains(t, b.text("#failures"), "Pod/report-bcdfg", "it stands in for its Job")
		b = r.serve(t, r.Kubeconfig)
		b.expect("/", http.StatusOK, "There is no archive.*"+s.Name)
		b.expect(here, http.StatusOK, "There is no archive.*Latest failures.*Job/report.*goes next.*report-bcdfg.*server")
		b.look("no-archive")
		b.expect(here+"/job/report", http.StatusOK, "no such table.*1 pod")
		b.expect(here+"/pod/gone", http.StatusNotFound, "There is no archive.*is not live")
		b.expect(here+"/search?q=x", http.StatusNotFound, "There is no archive")
	})

	t.Run("an archiver that is down", func(t *testing.T) {
		nowhere, err := harness.FreeAddress()
		require.NoError(t, err)
		b := r.serve(t, r.Kubeconfig, "--archive-url=https://"+nowhere)
		b.expect(here+"/job/report", http.StatusOK, "some pods may be missing.*1 pod.*--archive-url=https://"+nowhere)
		for _, path := range []string{here + "/pod/gone", "/ns/deleted"} {
			b.expect(path, http.StatusBadGateway, "The archive cannot be read now")
		}
	})

	t.Run("a pod that is still running", func(t *testing.T) {
		b := r.admin(t)
		b.expect(here+"/pod/server", http.StatusOK, "Not finished.*listening.*ready.*From its node.*logs server [^\n]* -f")
		assert.Equal(t, "ready", b.text(".fg2"))
		b.look("running")
		b.submit("#log [name=q]", "ready")
		assert.Equal(t, "ready", b.text(".pane .marked .text"))
	})

	t.Run("a pod that cannot start", func(t *testing.T) {
		s.Must(kubelet.ImagePullBackOff(t.Context(), s.Client, s.Create(archiving.Pod(s.Name, "stuck")), time.Now()))
		b := r.admin(t)
		b.expect(here+"/pod/stuck", http.StatusOK, "image.*has not started, so it has no log")
		b.look("never-started")
	})

	t.Run("no rights", func(t *testing.T) {
		b := r.serve(t, s.User("stranger"), r.ReaderArgs()...)
		for _, path := range []string{"", "/pod/server", "/pod/gone", "/job/report", "/cronjob/x", "/search?q=x"} {
			b.expect(here+path, http.StatusForbidden, "You may not read this")
		}
		b.look("no-rights")
		b.expect("/", http.StatusOK, "You may not read this")
		assert.Equal(t, 1, b.count("#namespaces input"))
		assert.Zero(t, b.count("#opt-in"))
		b = r.serve(t, s.User("only-logs", "get pods/log"), r.ReaderArgs()...)
		b.expect(here+"/pod/gone", http.StatusOK, "the end")
		assert.NotContains(t, b.text("main"), "Gone from the cluster", "they cannot know that")
		b = r.serve(t, s.User("no-logs", "get pods", "list pods"), r.ReaderArgs("-n", s.Name)...)
		assert.Contains(t, b.text("#failures"), "Pod/gone")
		b.expect("/", http.StatusOK, s.Name)
		for _, name := range []string{"server", "gone"} {
			b.expect(here+"/pod/"+name, http.StatusOK, "You may not read this.*pods/log")
			assert.Zero(t, b.count(".line"))
		}
	})

	t.Run("a name that never existed", func(t *testing.T) {
		b := r.admin(t)
		for _, path := range []string{
			"/nowhere", "/ns/nowhere", here + "/job/nope", here + "/cronjob/nope", here + "/widget/nope", here + "/pod/gone?container=nope",
			here + "/pod/gone?uid=" + string(uuid.NewUUID()), here + "/pod/nope",
		} {
			b.expect(path, http.StatusNotFound, "Nothing has this name")
		}
		b.look("not-found")
		for _, path := range []string{"/ns/No_", here + "?since=300", here + "?until=soon", here + "/pod/gone?line=-1", here + "/search?q=("} {
			b.expect(path, http.StatusBadRequest, "This request is not valid")
		}
	})

	t.Run("a log that is not whole", func(t *testing.T) {
		crashed := failedPod("crashed", "the last attempt\n")
		last := crashed.Logs[0]
		first, second := last, last
		last.Attempt = 3
		last.State = archive.Partial
		last.Cause = "its node removed a rotated file"
		second.Attempt = 2
		second.Previous = true
		second.State = archive.Unverified
		second.Cause = "its start may have been rotated away"
		first.Earlier = true
		first.State = archive.Unavailable
		first.Cause = "its node has gone"
		crashed.Logs = []archive.Log{last, second}
		crashed.EarlierLogs = []archive.Log{first}
		crashed.Texts = append(crashed.Texts, "the second attempt\n")
		require.NoError(t, writer.Add(t.Context(), crashed))
		b := r.admin(t)
		b.expect(here+"/pod/crashed", http.StatusOK, "the log is partial: its node removed a rotated file.*the last attempt")
		b.look("partial")
		b.follow("attempt 2")
		assert.Contains(t, b.location(), "attempt=2")
		assert.Regexp(t, "(?s)may not be whole: its start may.*the second attempt.*and unverified", b.text("#log"))
		assert.NotContains(t, b.text("#log"), "The whole log")
		b.submit("#log [name=q]", "attempt")
		assert.Equal(t, "the second attempt", b.text(".pane .text"))
		b.follow("attempt 1")
		assert.Contains(t, b.text("#log"), "unavailable: its node has gone")
	})

	t.Run("a pod that podlapse has saved and deleted", func(t *testing.T) {
		pod := r.running(s, "brief", "one\ntwo\n", "archive=all", "delay=0")
		s.AwaitGone(s.Fail(pod))
		r.admin(t).expect(here+"/Pod/brief", http.StatusOK, "Gone from the cluster.*exited with 1.*one.*two")
	})

	t.Run("an API server that has gone away", func(t *testing.T) {
		kubeconfig := s.User("viewer", "get pods", "get pods/log")
		between := harness.Interpose(t, &kubeconfig)
		b := r.serve(t, kubeconfig, "-n", s.Name)
		between.Inject(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
		b.expect(here+"/pod/server", http.StatusBadGateway, "The API server does not answer")
		b.look("no-api-server")
		between.Inject(nil)
		b.expect(here+"/pod/server", http.StatusOK, "listening")
		between.Close()
		for _, path := range []string{"/", here, here + "/pod/gone", here + "/job/report", here + "/cronjob/x", here + "/search?q=x"} {
			b.expect(path, http.StatusBadGateway, "The API server does not answer")
		}
	})
}
