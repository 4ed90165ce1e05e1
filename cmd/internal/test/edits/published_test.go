package edits

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

var gadget = harness.Kind{Group: "example.com", Version: "v1", Name: "Gadget", Plural: "gizmos"}

func TestTheCommandsKnowWhatTheInstallKnows(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	require.NoError(t, c.InstallCRDs(t.Context(), gadget.CRD()))
	s, excluded := &space{c.Space(t, ""), c, t}, &space{c.Space(t, ""), c, t}
	require.NoError(t, c.Publish(t.Context(), "defaults.failed-delay=20m,defaults.min-delay=5m,archive.enabled=true,"+
		"excludedNamespaces={"+excluded.Name+"},ownerRules[0].group=example.com,ownerRules[0].kind=Gadget,ownerRules[0].resource=gizmos,"+
		"ownerRules[0].succeeded.condition=Done"))
	s.Fail(s.Pod("build"))
	excluded.Fail(excluded.Pod("build"))
	s.Apply(harness.CronJob(s.Name, "nightly"), gadget.New(s.Name, "g"))
	tenant := s.User("tenant", "list pods", "get namespaces", "get cronjobs.batch", "list jobs.batch")
	asTenant := func(args ...string) harness.Result {
		result := harness.Run(harness.Command(tenant, append(args, "-n", s.Name)...))
		require.Zero(t, result.Code, result.Stderr)
		return result
	}

	s.Await(func() error {
		return mustContain(asTenant("plan", "--set=archive=never").Stdout, "failed-delay 20m, from")
	})
	assert.Regexp(t, `build .* in (19|20)m`, asTenant("plan", "--set=archive=never").Stdout)
	assert.Regexp(t, `build .* in (119|120)m`, asTenant("plan", "--set=archive=never", "--default=failed-delay=2h").Stdout)
	assert.Regexp(t, `failed-delay +20m`, asTenant("explain", "cronjob/nightly").Stdout)
	assert.Regexp(t, `failed-delay +20m`, asTenant("explain", "build", "-o=wide").Stdout)
	assert.Contains(t, excluded.cli("plan", "--resolve").Stdout, "always leaves namespace")
	assert.Contains(t, s.cli("hold", "gadget/g").Stdout, "gadget/g held")
	pruned := s.cli("prune", "pods", "--orphans", "--keep-younger-than=0")
	assert.Contains(t, pruned.Stderr, "is within its min-delay", "and not that no archiver has saved it")

	require.NoError(t, c.Client.RbacV1().RoleBindings(harness.InstallNamespace).Delete(t.Context(), "podlapse-reader", metav1.DeleteOptions{}))
	const unknown = "this lacks the install's cluster defaults and owner rules"
	s.Await(func() error { return mustContain(asTenant("plan", "--resolve").Stderr, "warning: "+unknown) })
	for _, command := range [][]string{{"plan", "--resolve"}, {"explain", "cronjob/nightly"}, {"explain", "build"}, {"prune", "pods"}} {
		assert.Contains(t, asTenant(command...).Stderr, unknown)
		assert.Regexp(t, `"warnings": \[\s+"`+unknown, asTenant(append(command, "-o", "json")...).Stdout)
	}
}

func mustContain(text, wanted string) error {
	if !strings.Contains(text, wanted) {
		return fmt.Errorf("%q lacks %q", text, wanted)
	}
	return nil
}

func TestAnOwnerThatCannotBeReadKeepsThePod(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	require.NoError(t, c.InstallCRDs(t.Context(), gadget.CRD()))
	process := must[*harness.Process](t)
	webhook := process(c.StartWebhook(t.Context()))
	process(c.StartReaper(t.Context()))
	podUnder := func(s *space, name string, ofGadget ...string) *corev1.Pod {
		top := gadget.New(s.Name, name, ofGadget...)
		s.Apply(top)
		job := harness.OwnedBy(top, harness.UnmanagedJob(s.Name, name))
		s.Apply(job)
		return s.Succeed(s.podOf(job, name))
	}
	for _, setting := range []string{"owners=*", "owners=known,Gadget", "max-delay=1s"} {
		s := spaceIn(t, c, "delay=0", setting)
		s.AwaitGone(podUnder(s, "goes"))
	}

	s := spaceIn(t, c, "delay=0")
	never, plain := podUnder(s, "never", "strategy=Never"), podUnder(s, "plain")
	assert.Contains(t, s.Warnings(), "the pod is kept: podlapse may not read Gadget/never")
	s.Stay(never, plain)
	const line = "add {group: example.com, kind: Gadget, resource: gizmos} to the chart's ownerRules"
	for _, flags := range [][]string{nil, {"--resolve"}} {
		assert.Regexp(t, `plain +Succeeded +keep .*podlapse may not read Gadget/plain, which may say Never; `+regexp.QuoteMeta(line),
			s.cli(append([]string{"plan"}, flags...)...).Stdout)
	}
	assert.Contains(t, s.cli("status").Stderr, line)

	webhook.Kill()
	const rule = "ownerRules[0].group=example.com,ownerRules[0].kind=Gadget,ownerRules[0].resource=gizmos"
	require.NoError(t, c.ApplyChart(t.Context(), "rbac.yaml", rule))
	process(c.StartWebhook(t.Context()))
	s.AwaitGone(plain)
	s.awaitSetting(never, stamp.KeyStrategy, "Never")
}
