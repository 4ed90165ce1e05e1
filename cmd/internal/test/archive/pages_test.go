package archive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// reply has an error only if its body broke off.
type reply struct {
	code   int
	header http.Header
	body   string
	err    error
}

func fetch(t *testing.T, client *http.Client, method, address string, change ...func(*http.Request)) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	for _, apply := range change {
		apply(request)
	}
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

func (r *rig) page(kubeconfig string, args ...string) (*harness.Page, *http.Client) {
	page, err := harness.StartPage(harness.Command(kubeconfig, r.ReaderArgs(append([]string{"ui", "--port=0"}, args...)...)...))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, page.Stop()) })
	client, err := page.Client()
	require.NoError(r.t, err)
	return page, client
}

func TestThePageAdmitsOnlyItsUser(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.Space(t, "true", "delay=0", "archive=all")
	s.AwaitGone(r.ran(s, archiving.Pod(s.Name, "build"), 1, "<html><script>alert(1)</script>\n"))
	page, user := r.page(r.Kubeconfig, "-n", s.Name, "build")
	pod := page.Base + "/ns/" + s.Name + "/pod/build"
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/ns/`+s.Name+`/pod/build\?token=\w{26}$`, page.Link)

	shown := fetch(t, user, http.MethodGet, pod)
	assert.Contains(t, shown.body, "&lt;script&gt;alert")
	assert.Regexp(t, `^default-src 'none';.*frame-ancestors 'none'`, shown.header.Get("Content-Security-Policy"))
	assert.NotContains(t, shown.header.Get("Content-Security-Policy"), "unsafe")
	assert.Regexp(t, `HttpOnly; SameSite=Lax`, fetch(t, user, http.MethodGet, page.Link).header.Get("Set-Cookie"))
	assert.Equal(t, http.StatusMethodNotAllowed, fetch(t, user, http.MethodPost, pod).code)

	link, err := url.Parse(page.Link)
	require.NoError(t, err)
	guess := func(request *http.Request) {
		request.AddCookie(&http.Cookie{Name: "podlapse-" + link.Port(), Value: "guess"})
	}
	for _, address := range []string{pod, pod + "/log", pod + "?token=", pod + "?token=guess", page.Base} {
		refused := fetch(t, http.DefaultClient, http.MethodGet, address, guess)
		assert.Equal(t, http.StatusUnauthorized, refused.code, address)
		assert.NotContains(t, refused.body, s.Name, address)
	}
	rebound := fetch(t, user, http.MethodGet, page.Link, func(request *http.Request) { request.Host = "example.com:" + link.Port() })
	assert.Equal(t, http.StatusMisdirectedRequest, rebound.code)
	onward := fetch(t, user, http.MethodGet, page.Base+"//example.com/?"+link.RawQuery)
	assert.Equal(t, page.Base+"//example.com/", onward.header.Get("Location"), "no address leads to another host")

	file := fetch(t, user, http.MethodGet, pod+"/log")
	assert.Equal(t, r.admin(s, "logs", "build", "--timestamps").Stdout, file.body)
	assert.Equal(t, "attachment; filename=build.main.log", file.header.Get("Content-Disposition"))
	assert.Equal(t, "text/plain; charset=utf-8", file.header.Get("Content-Type"))
	assert.Equal(t, "nosniff", file.header.Get("X-Content-Type-Options"))

	taken := r.Podlapse("ui", "--port="+link.Port())
	assert.Equal(t, 1, taken.Code)
	assert.Contains(t, taken.Stderr, "--port: ")
}

func TestTheArchiversPagesTakeTheRightsOfItsAPI(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	s := r.lastNight(t)
	r.running(s, "still-live")
	here := "/ns/" + s.Name
	const logLine, event, runCause = "giving up", "too long", "DeadlineExceeded"
	paths := []string{
		"/", here, here + "/cronjob/nightly", here + "/job/nightly-2", here + "/pod/nightly-2-npqrs", here + "/pod/nightly-2-npqrs/log",
		here + "/pod/nightly-2-npqrs?q=giv.*", here + "/search?q=giv.*",
	}
	everything := func(kubeconfig, token string) (text string) {
		for _, path := range paths {
			_, body := r.get(kubeconfig, token, path)
			text += body
		}
		return strings.ReplaceAll(text, `\x1b[2J`, "")
	}
	all := []string{"get pods", "list pods", "get pods/log", "list events", "list jobs.batch"}
	viewer := s.User("viewer", all...)
	for _, path := range paths {
		code, body := r.get(viewer, "", path)
		assert.Equal(t, http.StatusOK, code, path)
		assert.NotContains(t, body, "still-live", path)
	}
	_, running := r.get(viewer, "", here+"/pod/still-live")
	assert.Contains(t, running, "show only what has ended")
	secrets := map[string]string{"get pods/log": logLine, "list events": event, "list jobs.batch": runCause}
	for right, secret := range secrets {
		assert.Contains(t, everything(viewer, ""), secret)
		var others []string
		for _, other := range all {
			if other != right && (right != "list jobs.batch" || other != "list events") {
				others = append(others, other)
			}
		}
		seen := everything(s.User("without-"+regexp.MustCompile(`\W`).ReplaceAllString(right, "-"), others...), "")
		assert.NotContains(t, seen, secret, "without %s", right)
		assert.Contains(t, seen, "exited with 7")
	}
	stranger := r.Space(t, "true").User("stranger", all...)
	for _, seen := range []string{everything(stranger, ""), everything(viewer, "-"), everything(viewer, "guess")} {
		assert.NotRegexp(t, "exited with|"+logLine+"|"+runCause, seen)
	}
	code, body := r.get(viewer, "-", here)
	assert.Equal(t, http.StatusUnauthorized, code)
	assert.Contains(t, body, "You are not signed in")

	config, err := clientcmd.BuildConfigFromFlags("", viewer)
	require.NoError(t, err)
	proxy, err := rest.HTTPClientFor(&rest.Config{
		BearerToken: config.BearerToken, Impersonate: rest.ImpersonationConfig{UserName: "another"},
		TLSClientConfig: rest.TLSClientConfig{CAFile: r.CAFile()},
	})
	require.NoError(t, err)
	assert.Equal(t, http.StatusForbidden, fetch(t, proxy, http.MethodGet, "https://"+r.Address+here).code, "a proxy's own rights")
}

func TestALongLogIsReadInPieces(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.AddAgentNode(t.Context()))
	for _, prepare := range []func(context.Context, string, ...string) (*archiving.Member, error){r.NewReplica, r.NewAgent} {
		member, err := prepare(t.Context(), "")
		require.NoError(t, err)
		require.NoError(t, member.Start(t.Context()))
	}
	s := r.Space(t, "true", "delay=0", "archive=all")
	page, user := r.page(r.Kubeconfig)
	const lines = 30_000
	var text strings.Builder
	for n := range lines {
		fmt.Fprintf(&text, "this is line %d, %x\n", n+1, sha256.Sum256([]byte{byte(n), byte(n >> 8)}))
	}
	for _, pod := range []*corev1.Pod{archiving.Pod(s.Name, "by-kubelet"), archiving.AgentPod(s.Name, "by-agent")} {
		s.AwaitGone(r.ran(s, pod, 1, text.String()))
		address := page.Base + "/ns/" + s.Name + "/pod/" + pod.Name
		assert.Equal(t, text.String(), r.admin(s, "logs", pod.Name).Stdout)
		assert.Regexp(t, `marked.*>17000</a>.*this is line 17000,`, fetch(t, user, http.MethodGet, address+"?line=17000").body)

		// Damage at its start shows that the rest is read without it.
		require.NoError(t, r.zipOf(t, r.record(s, pod)).Damage(firstLog, 50_000, 1000))
		end := fetch(t, user, http.MethodGet, address).body
		assert.Regexp(t, `>30000</a>.*this is line 30000,`, end, pod.Name)
		assert.Equal(t, 500, strings.Count(end, "this is line"), pod.Name)
		assert.Contains(t, fetch(t, user, http.MethodGet, address+"?from=1000").body, "the stored log is damaged")
		assert.Error(t, fetch(t, user, http.MethodGet, address+"/log").err, "a download that broke off must not look whole")
	}
}
