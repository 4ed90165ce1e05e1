//go:build ui

package page

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// recipe returns the manual's flags for oauth2-proxy, with some texts replaced.
func recipe(t *testing.T, replacements ...string) (flags []string) {
	page, err := os.ReadFile("../../../../docs/ui.md")
	require.NoError(t, err)
	command := string(regexp.MustCompile("(?s) oauth2-proxy --.*?```").Find(page))
	for i := 0; i < len(replacements); i += 2 {
		require.Contains(t, command, replacements[i])
	}
	command = strings.NewReplacer(replacements...).Replace(command)
	for _, flag := range regexp.MustCompile(`--[\w-]+(='[^']*'|=\S+)?`).FindAllString(command, -1) {
		flags = append(flags, strings.ReplaceAll(flag, "'", ""))
	}
	return flags
}

func TestTheRecipeForAWholeTeam(t *testing.T) {
	trusted := t.TempDir()
	providerCA := filepath.Join(trusted, "provider.crt")
	issuer := startProvider(t, providerCA)
	r := newCluster(t, controlplane.Options{APIServerFlags: []string{
		"--oidc-issuer-url=" + issuer.URL, "--oidc-client-id=" + oidcClient, "--oidc-ca-file=" + providerCA,
		"--oidc-username-claim=email", "--oidc-groups-claim=groups",
	}})
	require.NoError(t, os.Symlink(r.CAFile(), filepath.Join(trusted, "ca.crt")))
	ours, theirs := r.Space(t, "true"), r.Space(t, "true")
	require.NoError(t, r.writerFor(t, ours.Name).Add(t.Context(), failedPod("build", "our line\n")))
	require.NoError(t, r.writerFor(t, theirs.Name).Add(t.Context(), failedPod("build", "their line\n")))
	ours.User("reader", "get pods", "list pods", "get pods/log")
	ours.Apply(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: ours.Name, Name: oidcGroup},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "reader"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "Group", Name: oidcGroup}},
	})

	address, err := harness.FreeAddress()
	require.NoError(t, err)
	stop, err := archiving.StartTool("oauth2-proxy", t.TempDir(), []string{"SSL_CERT_DIR=" + trusted}, recipe(t,
		"ISSUER", issuer.URL, "CLIENT_SECRET", "secret", "CLIENT", oidcClient, "COOKIE_SECRET", strings.Repeat("c", 32),
		"0.0.0.0:4180", address, "podlapse-archiver.podlapse-system.svc", r.Address, "--cookie-refresh=1m", "--cookie-refresh=1s")...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = stop() }) // It is killed.
	ours.Await(func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	ingress := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	t.Cleanup(ingress.Close)
	user := ingress.Client()
	user.Jar, err = cookiejar.New(nil)
	require.NoError(t, err)
	get := func(path string) string {
		response, err := user.Get(ingress.URL + path)
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return fmt.Sprint(response.StatusCode, " ", string(page))
	}

	pod := "/ns/" + ours.Name + "/pod/build"
	assert.Regexp(t, "(?s)^403 .*Sign in with", get(pod))
	// The API server fetches the provider's keys some seconds after its start.
	require.Eventually(t, func() bool {
		return strings.Contains(get("/oauth2/start?rd="+pod), "our line")
	}, harness.Patience, time.Second)
	assert.Regexp(t, "(?s)^403 .*You may not read this", get("/ns/"+theirs.Name+"/pod/build"))
	assert.Regexp(t, "^200 ", get("/static/log.js"))

	// The archiver and the API server each remember a token for a while, so only one that they have not seen shows the refresh.
	user.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == pod {
			return http.ErrUseLastResponse
		}
		return nil
	}
	assert.Regexp(t, "^302 ", get("/oauth2/start?rd="+pod))
	time.Sleep(tokenLife + time.Second)
	assert.Regexp(t, `^200 \S+ our line\n$`, get(pod+"/log"))
}
