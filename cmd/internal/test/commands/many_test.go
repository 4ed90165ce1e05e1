package commands

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/reaper/facts"
)

// grantEverywhere lets the account that Space.User has made get and list some resources in the whole cluster.
func grantEverywhere(s *harness.Space, account string, resources ...string) {
	meta := metav1.ObjectMeta{Name: account}
	rule := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list"}}
	s.Apply(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: account},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.Name, Name: account}},
	})
}

func TestManyNamespaces(t *testing.T) {
	t.Parallel()
	const teams = 24
	c := harness.OwnCluster(t, controlplane.Options{})
	late, left, plain := c.Space(t, "true", "delay=0"), c.Space(t, "true"), c.Space(t, "")
	auditor, tenant := late.User("auditor"), late.User("tenant", "list pods", "list jobs.batch")
	grantEverywhere(late, "auditor", "*")
	grantEverywhere(late, "tenant", "namespaces")
	for i := range teams {
		name := fmt.Sprintf("team-%02d", i)
		late.Apply(harness.Namespace(name, "true"), harness.Pod(name, "missed"), harness.UnmanagedJob(name, "missed"))
	}
	plain.Pod("not-ours")
	_, err := c.Start(t.Context(), c.Kubeconfig, "run", "--reaper=false", "--backfill-interval=0")
	require.NoError(t, err)
	late.Succeed(late.Pod("late"))
	left.Pod("stamped")
	left.Enable("false")
	inspect := func(t *testing.T, kubeconfig string, flags ...string) harness.Result {
		t.Helper()
		return exits(t, 1, kubeconfig, append([]string{"status", "--runs", "--overdue-after=0"}, flags...)...)
	}

	t.Run("are read by the cluster's lists, with the same result", func(t *testing.T) {
		front := harness.Interpose(t, &auditor)
		all := decoded[status.Report](t, inspect(t, auditor, "-o", "json"))
		for _, request := range front.Requests() {
			if request.Method == http.MethodGet {
				assert.NotRegexp(t, `/namespaces/team-\d+/(pods|jobs)$`, request.Path)
			}
		}
		require.Len(t, all.Namespaces, teams+1)
		for _, name := range []string{"team-23", late.Name} {
			one := decoded[status.Report](t, inspect(t, auditor, "-o", "json", "-n", name))
			assert.Contains(t, all.Namespaces, one.Namespaces[0])
			for _, check := range one.Checks {
				if check.Namespace != "" {
					assert.Contains(t, all.Checks, check)
				}
			}
		}
	})

	t.Run("or one by one, for a user who may read only some", func(t *testing.T) {
		shown := inspect(t, tenant).Stdout
		assert.Regexp(t, `overdue in `+late.Name+` +failed`, shown)
		assert.Regexp(t, `\npods +unknown +in 24 namespaces: team-00, team-01, team-02 and 21 more; .*forbidden`, shown)
		assert.NotRegexp(t, `\nruns.* ok `, shown)
		assert.Regexp(t, `\nteam-23 +true +\? `, shown)
	})

	t.Run("share a line on the page", func(t *testing.T) {
		served, err := harness.StartPage(harness.Command(c.Kubeconfig, "ui", "--port=0"))
		require.NoError(t, err)
		defer func() { assert.NoError(t, served.Stop()) }()
		client, err := served.Client()
		require.NoError(t, err)
		response, err := client.Get(served.Base + "/")
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, 1, strings.Count(string(page), `<th scope="row">unstamped`))
		assert.Contains(t, string(page), "team-23</a>: 1 pod with a missing or stale stamp: missed")
	})

	t.Run("are restamped from one list", func(t *testing.T) {
		found := map[string]int{}
		for _, pod := range items(t, exits(t, 0, c.Kubeconfig, "restamp", "-A", "--stale", "-o", "json")) {
			found[pod.Name]++
		}
		assert.Equal(t, map[string]int{"missed": teams, "stamped": 1}, found)
	})

	t.Run("and a plan asks for no owner that its list has lacked", func(t *testing.T) {
		const pods = 3 * facts.ReadsBeforeList
		for i := range pods {
			gone := harness.Job(plain.Name, fmt.Sprint("gone-", i))
			gone.UID = uuid.NewUUID()
			plain.Succeed(plain.Create(harness.OwnedBy(gone, harness.Pod(plain.Name, gone.Name))))
		}
		planner := plain.User("planner", "list pods", "list jobs.batch", "get jobs.batch")
		front := harness.Interpose(t, &planner)
		require.Len(t, items(t, exits(t, 0, planner, "plan", "-n", plain.Name, "-o", "json")), pods+1)
		reads := slices.DeleteFunc(front.Requests(), func(r proxy.Request) bool { return !strings.Contains(r.Path, "/jobs/gone-") })
		assert.NotEmpty(t, reads)
		assert.LessOrEqual(t, len(reads), facts.ReadsBeforeList)
	})
}
