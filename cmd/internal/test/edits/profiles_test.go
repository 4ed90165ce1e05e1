package edits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestProfiles(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	const long, others = "--profile=long:delay=7d", "profiles.long.delay=7d,profiles.quick.delay=0,"
	const quick = "--profile=quick:delay=0"
	require.NoError(t, c.Publish(t.Context(), others+"profiles.ci.delay=2s,profiles.retired.delay=2s"))
	leader := startLeader(t, c, long, quick, "--profile=ci:delay=2s", "--profile=retired:delay=2s")
	reaper := must[*harness.Process](t)(c.StartReaper(t.Context(), harness.WaitForWebhook))

	t.Log("a namespace takes a profile that exists")
	s := spaceIn(t, c, "profile=quick")
	s.AwaitGone(s.Succeed(s.Pod("goes")))
	require.ErrorContains(t, s.Configure("profile=lnog"), `"lnog" is not a known profile; did you mean long?`)

	t.Log("a move to one that keeps longer wins, also for a pod that is due at once")
	moved := s.Pod("moved")
	require.NoError(t, s.Configure("profile=long"))
	moved = s.Succeed(moved)
	s.awaitSetting(moved, stamp.KeySucceededDelay, "168h")
	s.Apply(harness.CronJob(s.Name, "nightly"))
	assert.Regexp(t, `moved .* in (6d23h|7d) .*succeeded-delay 168h, from the profile long\n`, s.cli("plan").Stdout)
	assert.Regexp(t, `succeeded-delay +168h +the profile long`, s.cli("explain", "moved").Stdout)
	assert.Regexp(t, `succeeded-delay +168h +the profile long`, s.cli("explain", "cronjob/nightly").Stdout)
	assert.Regexp(t, `moved .* delete .*from the profile quick`, s.cli("plan", "--set=profile=quick").Stdout)

	t.Log("a move to one that keeps less waits for a restamp")
	require.NoError(t, s.Configure("profile=quick"))
	assert.Contains(t, s.Warnings(), "podlapse restamp -n "+s.Name)
	s.AwaitShorter(moved)
	s.Stay(moved)
	s.cli("restamp", "--confirm")
	s.AwaitGone(moved)

	t.Log("an edit and a removal count from the upgrade, and not from the end of its rollout")
	edited, retired := spaceIn(t, c, "profile=ci"), spaceIn(t, c, "profile=retired")
	configMaps := c.Client.CoreV1().ConfigMaps(harness.InstallNamespace)
	configMap := must[*corev1.ConfigMap](t)(configMaps.Get(t.Context(), kube.SettingsName, metav1.GetOptions{}))
	before := must[kube.Settings](t)(kube.SettingsIn(configMap))
	require.NoError(t, c.Publish(t.Context(), others+"profiles.ci.delay=1d"))
	s.Await(func() error { return mustContain(leader.Log(), "deletes wait for a replica that has the new ones") })
	leader.Stop()
	restarted := []string{long, quick, "--profile=ci:delay=2s", "--profile=retired:delay=2s", "--settings-digest=" + before.Digest()}
	leader = must[*harness.Replica](t)(c.StartReplica(t.Context(), restarted...))
	require.NoError(t, c.RouteTo(t.Context(), leader))
	s.Await(func() error { return mustContain(leader.Log(), "deletes wait for a replica that has the new ones") })
	time.Sleep(stamp.ProgressLife) // Until then, its last report still counts.
	ofEdited, ofRetired := edited.Succeed(edited.Pod("build")), retired.Succeed(retired.Pod("build"))
	s.awaitBehind(reaper, 2)
	next := must[*harness.Replica](t)(c.StartReplica(t.Context(), long, quick, "--profile=ci:delay=1d"))
	require.NoError(t, c.RouteTo(t.Context(), next))
	leader.Stop()
	edited.awaitSetting(ofEdited, stamp.KeySucceededDelay, "24h")
	s.Await(func() error {
		return mustContain(retired.cli("plan").Stdout, `"retired" is not a known profile; the profiles are ci, long, quick`)
	})
	edited.Stay(ofEdited)
	retired.Stay(ofRetired)
	assert.Contains(t, retired.cli("prune", "pods", "--orphans", "--keep-younger-than=0", "--confirm").Stderr, "InvalidSetting")
	retired.Get(ofRetired)
	require.NoError(t, retired.Configure("profile=quick"))
	retired.AwaitGone(ofRetired)

	t.Log("the move wins while the webhook is down, and the commands foresee it")
	down := s.Pod("down")
	next.Kill()
	require.NoError(t, s.Configure("profile=long"))
	down = s.Succeed(down)
	assert.Regexp(t, `down .* in (6d23h|7d) .*from the profile long`, s.cli("plan").Stdout)

	t.Log("a command that may not read the profiles calls none unknown")
	tenant := s.User("tenant", "list pods", "get pods", "get namespaces", "get cronjobs.batch", "list jobs.batch")
	require.NoError(t, c.Client.RbacV1().RoleBindings(harness.InstallNamespace).Delete(t.Context(), "podlapse-reader", metav1.DeleteOptions{}))
	asTenant := func(args ...string) harness.Result {
		return harness.Run(harness.Command(tenant, append(args, "-n", s.Name)...))
	}
	const lacks = "and any profiles, since the ConfigMap"
	s.Await(func() error { return mustContain(asTenant("plan").Stderr, lacks) })
	assert.Contains(t, asTenant("plan").Stdout, "its namespace's settings have changed")
	for _, command := range [][]string{{"plan", "--resolve"}, {"explain", "down"}, {"explain", "cronjob/nightly"}} {
		result := asTenant(command...)
		assert.Contains(t, result.Stderr, lacks, command)
		assert.Contains(t, result.Stdout, `"long" cannot be looked up without the install's profiles`, command)
	}
	startLeader(t, c, long, quick, "--profile=ci:delay=1d")
	s.awaitSetting(down, stamp.KeySucceededDelay, "168h")
}
