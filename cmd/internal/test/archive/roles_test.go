package archive

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive/api"
)

// aggregateRoles fills Kubernetes' roles view, edit and admin, as its controller does.
func (r *rig) aggregateRoles(t *testing.T) {
	manager, err := r.StartControllerManager(t.Context(), "--controllers=clusterrole-aggregation-controller")
	require.NoError(t, err)
	defer manager.Stop()
	require.NoError(t, harness.Await(t.Context(), func() error {
		admin, err := r.Client.RbacV1().ClusterRoles().Get(t.Context(), "admin", metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, resource := range []string{"archives", "pods/exec", "pods/log"} {
			if !slices.ContainsFunc(admin.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) }) {
				return errors.New("the role admin has no " + resource)
			}
		}
		return nil
	}))
}

// withRole returns the kubeconfig of a user who has a ClusterRole in the namespace.
func (k keeper) withRole(role string) string {
	meta := metav1.ObjectMeta{Namespace: k.Name, Name: role}
	k.Apply(&corev1.ServiceAccount{ObjectMeta: meta}, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: k.Name, Name: role}},
	})
	kubeconfig, err := k.r.ServiceAccountKubeconfig(k.t.Context(), k.Name, role)
	require.NoError(k.t, err)
	return kubeconfig
}

// post goes to the archiver, past the checks that the API server makes of a command.
func (k keeper) post(path, body string, headers ...string) int {
	config, err := clientcmd.BuildConfigFromFlags("", k.kubeconfig)
	require.NoError(k.t, err)
	trusting := rest.TLSClientConfig{CAFile: k.r.CAFile()}
	client, err := rest.HTTPClientFor(&rest.Config{BearerToken: config.BearerToken, TLSClientConfig: trusting})
	require.NoError(k.t, err)
	address := "https://" + k.r.Address + "/v1/namespaces/" + k.Name + "/" + path
	return fetch(k.t, client, http.MethodPost, address, withJSON(body, headers...)).code
}

func withJSON(body string, headers ...string) func(*http.Request) {
	return func(request *http.Request) {
		request.Body = io.NopCloser(strings.NewReader(body))
		request.ContentLength = int64(len(body))
		request.Header.Set("Content-Type", "application/json")
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
		}
	}
}

func TestWhoMayLookAfterTheArchive(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).EnableRuns)
	r.aggregateRoles(t)
	archiver := r.start()
	k := r.keeper(t)
	other := r.keeper(t)
	viewer := k.withRole("view")
	editor := k.withRole("edit")
	admin := k.withRole("admin")
	stranger := other.withRole("admin")
	ours := k.failed("ours")
	k.failed("leak")
	other.failed("theirs")
	const hold, erase = `{"hold":"true"}`, `{"confirm":true}`
	assertUntouched := func(t *testing.T) {
		record := r.record(k.Space, ours)
		assert.Nil(t, record.Erased)
		assert.False(t, record.Expiry.Held)
	}

	t.Run("holds on runs, which the install cleans up", func(t *testing.T) { testHoldsOnRuns(r.keeper(t), true) })

	t.Run("view reads, edit holds and admin erases", func(t *testing.T) {
		k := k.in(t)
		assert.Contains(t, k.as(viewer).do("archive usage").Stderr, "2 copies in all")
		k.as(viewer).assertFails(1, "patch", "hold ours")
		assert.Equal(t, http.StatusForbidden, k.as(viewer).post("hold?name=ours", hold))
		for _, user := range []string{viewer, editor} {
			for _, selection := range []string{"ours", "ours --confirm", "--expired --confirm", "-A --grep broke --confirm"} {
				k.as(user).assertFails(1, "may not delete archives.podlapse.io", "archive erase "+selection)
			}
		}
		assertUntouched(t)

		k.as(editor).do("hold ours")
		assert.Contains(t, r.record(k.Space, ours).Expiry.Why, k.Name+":edit")
		assert.Regexp(t, `"set the hold on a copy".*`+k.Name+`:edit.*ours`, archiver.Log())
		k.as(viewer).assertFails(1, "patch", "release ours")
		k.as(editor).do("release ours")
		k.as(admin).do("archive erase leak --grep broke --confirm")
		assert.Equal(t, "system:serviceaccount:"+k.Name+":admin", k.copies()["leak"].Erased.By)
	})

	t.Run("a selection needs the right to read what it searches", func(t *testing.T) {
		k := k.in(t).as(k.User("eraser", "delete archives.podlapse.io", "list pods", "get pods", "list events"))
		k.await(func() error {
			if result := k.try("archive erase ours"); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
		k.assertFails(1, "may not get pods/log", "archive erase --grep broke")
	})

	t.Run("another namespace's admin may do nothing", func(t *testing.T) {
		k := k.in(t).as(stranger)
		k.assertFails(1, "may not list pods", "archive usage")
		k.assertFails(1, "may not delete archives", "archive erase ours --confirm")
		k.assertFails(1, "patch", "hold ours")
		assert.Equal(t, http.StatusForbidden, k.post("hold?name=ours", hold))
		assert.Equal(t, []string{"theirs"}, k.selects("-A --grep broke"))
		assert.Empty(t, k.selects("-A --uid "+string(ours.UID)))
		if rows := itemsIn[api.UsageRow](t, k.do("archive usage -A -o json")); assert.Len(t, rows, 1) {
			assert.Equal(t, other.Name, rows[0].Namespace)
		}
	})

	t.Run("neither a browser nor the page writes", func(t *testing.T) {
		k := k.in(t).as(admin)
		page, browser := r.page(admin, "-n", k.Name)
		for path, body := range map[string]string{"hold?name=ours": hold, "erase?name=ours": erase} {
			assert.Equal(t, http.StatusForbidden, k.post(path, body, "Origin: https://"+r.Address))
			assert.Equal(t, http.StatusForbidden, k.post(path, body, "Sec-Fetch-Site: same-origin"))
			assert.Equal(t, http.StatusUnsupportedMediaType, k.post(path, body, "Content-Type: text/plain"))
			code, _ := r.get(admin, "", "/v1/namespaces/"+k.Name+"/"+path)
			assert.GreaterOrEqual(t, code, http.StatusBadRequest)
			answer := fetch(t, browser, http.MethodPost, page.Base+"/v1/namespaces/"+k.Name+"/"+path, withJSON(body))
			assert.GreaterOrEqual(t, answer.code, http.StatusBadRequest)
		}
		assert.Equal(t, http.StatusBadRequest, k.post("erase", erase), "no selection")
		assert.Equal(t, http.StatusBadRequest, k.post("erase?name=ours&node=a", erase), "a filter that it does not know")
		assertUntouched(t)
	})

	t.Run("a deleted namespace is for those with the right cluster-wide", func(t *testing.T) {
		k := k.in(t)
		k.deleteNamespace()
		former := k.as(admin)
		former.assertFails(1, "cluster-wide", "archive usage")
		former.assertFails(1, "cluster-wide", "archive erase ours --confirm")
		former.assertFails(1, "cluster-wide", "hold ours")
		assertUntouched(t)
		k.do("hold ours")
		assert.True(t, r.record(k.Space, ours).Expiry.Held)
		k.do("release ours")
		assert.Equal(t, []string{"ours"}, k.selects("ours"))
		assert.Contains(t, k.do("archive usage -A").Stdout, k.Name+" (deleted)")
	})

	t.Run("and so is one whose name is in use again", func(t *testing.T) {
		k := k.in(t)
		k.Apply(harness.Namespace(k.Name, "true"))
		uid := " --uid " + string(ours.UID)
		heir := k.as(admin)
		assert.NotContains(t, heir.do("history").Stderr, "deleted")
		assert.Contains(t, heir.do("archive usage").Stderr, "nothing there")
		assert.NotContains(t, heir.do("archive erase ours").Stderr, "deleted")
		assert.Empty(t, heir.selects("ours"+uid))
		assert.Empty(t, heir.selects("-A --grep broke"))
		heir.assertFails(1, "no such pod", "hold ours"+uid)
		assertUntouched(t)

		assert.Contains(t, k.do("history").Stderr, "a deleted namespace "+k.Name+" has copies")
		assert.Contains(t, k.do("archive erase --grep broke").Stderr, "a deleted namespace of the same name")
		k.do("hold ours" + uid)
		assert.Equal(t, []string{"ours"}, k.selects("--include-held --confirm ours"+uid))
		assert.NotNil(t, r.record(k.Space, ours).Erased)
	})
}
