package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// awaitKept waits until the reaper keeps every pod of a namespace for one reason, and returns their number.
func awaitKept(s *harness.Space, reaper *harness.Process, reason string) (left int) {
	s.Await(func() error {
		left = len(s.List(""))
		kept, err := reaper.Metric(`podlapse_tracked_pods{reason="` + reason + `"}`)
		if err != nil || int(kept) != left {
			return errors.Join(fmt.Errorf("%v of %d pods have the reason %s", kept, left, reason), err)
		}
		return nil
	})
	return left
}

func TestANamespacesLabelsStopTheReaperWhileTheWebhookIsDown(t *testing.T) {
	t.Parallel()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	webhook := started(t)(cluster.StartWebhook(t.Context()))
	s := cluster.Space(t, "true", "delay=0", "max-delay=1s")
	many(t, 60, func(i int) (*corev1.Pod, error) { return s.Succeed(s.Pod(fmt.Sprint("pod-", i))), nil })
	// Each of these goes on a release. By then the reaper has had its turn at the others.
	other := cluster.Space(t, "true", "delay=0")
	canaries := many(t, 5, func(i int) (*corev1.Pod, error) { return other.Pod(fmt.Sprint("canary-", i)), nil })
	passTime := func() {
		other.AwaitGone(other.Succeed(canaries[0]))
		canaries = canaries[1:]
	}
	webhook.Kill()

	s.Pause("incident-42")
	reaper := started(t)(cluster.StartReaper(t.Context(), "--max-deletes-per-second=2"))
	passTime()
	require.Equal(t, 60, awaitKept(s, reaper, "Paused"), "it is seen before the first delete")
	assert.Regexp(t, "paused in "+s.Name+" +warning", cluster.Podlapse("status").Stdout)
	assert.Contains(t, cluster.Podlapse("prune", "pods", "-n", s.Name, "--orphans", "--keep-younger-than=0", "--confirm").Stderr, "is in a paused namespace")

	left := 60
	for _, step := range []struct {
		reason string
		stop   func()
	}{
		{"Paused", func() { s.Pause("true") }},
		{"DryRun", func() { s.Enable("dry-run") }},
		{"OptedOut", func() { s.Enable("false") }},
		{"OptedOut", s.RemoveOptIn},
	} {
		s.Pause("false")
		s.Enable("true")
		s.Await(func() error {
			if len(s.List("")) == left {
				return errors.New("the reaper has not resumed")
			}
			return nil
		})
		step.stop()
		left = awaitKept(s, reaper, step.reason)
		passTime()
		require.Positive(t, left)
		assert.GreaterOrEqual(t, len(s.List("")), left-1, "%s: only a delete in flight may still arrive", step.reason)
		left = len(s.List(""))
		assert.Equal(t, left, strings.Count(cluster.Podlapse("plan", "-n", s.Name, "-o", "wide").Stdout, " "+step.reason+" "))
		assert.Regexp(t, `"reason": "`+step.reason, cluster.Podlapse("explain", s.List("")[0].Name, "-n", s.Name, "-o", "json").Stdout)
		assert.NotContains(t, cluster.Podlapse("status", "--overdue-after=0").Stdout, "past the deadline")
	}
	assert.Contains(t, reaper.Log(), "dry run: would delete pod")
}

func TestAReaperThatMayNotWatchNamespacesDeletesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	started(t)(cluster.StartWebhook(t.Context()))
	s := cluster.Space(t, "true", "delay=0")
	pod := s.Succeed(s.Pod("due"))
	role, err := cluster.Client.RbacV1().ClusterRoles().Get(t.Context(), "podlapse-reaper", metav1.GetOptions{})
	require.NoError(t, err)
	allRules := role.Rules
	role.Rules = slices.DeleteFunc(slices.Clone(allRules), func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "namespaces") })
	s.Apply(role)
	s.Await(func() error {
		status := cluster.Podlapse("status")
		if status.Code != 1 || !strings.Contains(status.Stdout, "the reaper may not list and watch namespaces, so it deletes nothing") {
			return errors.New("status does not say so")
		}
		return nil
	})

	reaper, err := cluster.LaunchReaper()
	require.NoError(t, err)
	defer reaper.Kill()
	awaitLog(s, reaper, "cannot list and watch namespaces; deleting nothing")
	assert.Equal(t, 1, awaitKept(s, reaper, "NamespaceUnread"))
	_, err = reaper.Get("/readyz")
	require.ErrorContains(t, err, "no up-to-date view")

	role.Rules = allRules
	s.Apply(role)
	s.AwaitGone(pod)
}
