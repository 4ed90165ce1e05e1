package commands

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func TestExplainGivesSourcesLimitsAndTheDeadline(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "max-delay=2h", "locked=strategy", "disrupted-delay=30m")
	pod := runJob(t, s, harness.Job(s.Name, "build", "failed-delay=3h", "strategy=Never"), s.Fail)

	text := admin(t, 0, s, "explain", "pod/"+pod.Name, "-o", "wide").Stdout
	assert.Regexp(t, `^Pod/build-\w+ failed .* ago: container main exited with 1\n`, text)
	assert.Regexp(t, `Verdict: +wait \(MaxDelay\)`, text)
	assert.Contains(t, text, harness.FinishedAt(pod).Add(2*time.Hour).UTC().Format(time.RFC3339))
	assert.Contains(t, text, "from the last container's end")
	assert.Contains(t, text, "Job/build, failed")
	assert.Regexp(t, `failed-delay +3h +Job/build +cut to max-delay 2h, from Namespace/`+s.Name, text)
	assert.Regexp(t, `strategy +OnPodCompletion +the built-in default +.*is ignored: locked by`, text)
	assert.Contains(t, text, "the same stamp (the webhook says)")

	require.NoError(t, s.Configure("disrupted-delay=15m"))
	before := s.AwaitShorter(pod)
	report := decoded[explain.Report](t, admin(t, 0, s, "explain", pod.Name, "-o", "json"))
	assert.Equal(t, explain.Today{State: explain.Differs, ResolvedBy: "webhook", Differences: []string{"disrupted-delay 30m -> 15m"}}, report.Today)
	assert.Equal(t, before.ResourceVersion, s.Get(pod).ResourceVersion, "explain changed the pod")
}

func TestExplainRanksAPodAmongItsGroup(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "group-by=team", "keep-failed=5")
	for _, name := range []string{"a", "b", "c"} {
		pod := harness.Pod(s.Name, name)
		pod.Labels = map[string]string{"team": "x"}
		s.Fail(s.Create(pod))
	}
	assert.Equal(t, &explain.Rank{NewerFinished: 2}, decoded[explain.Report](t, admin(t, 0, s, "explain", "a", "-o", "json")).Rank)
}

func TestExplainSaysWhyAPodHasNoStamp(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "", "failed-delay=5h")
	s.Pod("old")
	text := admin(t, 0, s, "explain", "old", "--default", "succeeded-delay=7m").Stdout
	assert.Contains(t, text, "has not opted in")
	assert.Regexp(t, `failed-delay +5h +Namespace/`, text)
	assert.Regexp(t, `succeeded-delay +7m +the cluster default`, text)
	assert.Contains(t, admin(t, 0, s, "explain", "old", "--exclude-namespace", s.Name).Stdout, "is excluded")
	s.Enable("true")
	assert.Contains(t, admin(t, 0, s, "explain", "old").Stdout, "predates the opt-in")

	missing := admin(t, 1, s, "explain", "gone")
	assert.Empty(t, missing.Stdout)
	assert.Contains(t, missing.Stderr, `grep '"pod":"gone"'`)
	assert.Contains(t, missing.Stderr, "kubectl events")
}

func TestAUserWhoMayOnlyListPodsGetsAPlanAndAnExplanation(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "failed-delay=5h")
	pod := runJob(t, s, harness.Job(s.Name, "build"), s.Fail)
	s.Fail(s.Pod("bare"))
	lister := user(t, s, "list")

	text := exits(t, 0, lister, "explain", pod.Name, "-n", s.Name, "-o", "wide").Stdout
	assert.Regexp(t, `Verdict: +wait \(Delay\)`, text)
	assert.Regexp(t, `failed-delay +5h +Namespace/`+s.Name, text)
	assert.Contains(t, text, "Job/build, unreadable: you may not read it")
	assert.Contains(t, text, "cannot be known")
	assert.Contains(t, exits(t, 1, lister, "explain", "gone", "-n", s.Name).Stderr, "there is no pod gone")
	assert.Contains(t, exits(t, 0, lister, "plan", "-n", s.Name).Stderr, "2 pods: 0 to delete now, 2 waiting")

	tried := exits(t, 0, lister, "plan", "-n", s.Name, "--set", "delay=0")
	assert.Regexp(t, `bare +Failed +delete`, tried.Stdout)
	assert.Contains(t, tried.Stderr, "namespaces that you may not read: "+s.Name)
}

func TestPlanOnALiveCluster(t *testing.T) {
	t.Parallel()
	on, off := shared.Space(t, "true"), shared.Space(t, "")
	for _, s := range []*harness.Space{on, off} {
		pod := harness.Pod(s.Name, "picked")
		pod.Labels = map[string]string{"plan-test": on.Name}
		s.Fail(s.Create(pod))
		s.Pod("other")
	}
	everywhere := []string{"plan", "-A", "-l", "plan-test=" + on.Name}
	assert.ElementsMatch(t, []item{
		{Namespace: on.Name, Name: "picked", Action: "wait", Reason: "Delay"},
		{Namespace: off.Name, Name: "picked", Action: "keep", Reason: "Unstamped"},
	}, items(t, exits(t, 0, shared.Kubeconfig, append(everywhere, "-o", "json")...)))
	assert.Regexp(t, `^NAMESPACE +NAME .* OWNER +FINISHED +REASON`, exits(t, 0, shared.Kubeconfig, append(everywhere, "-o", "wide")...).Stdout)
	assert.Contains(t, admin(t, 0, off, "plan", "--set", "failed-delay=0", "-o", "yaml").Stdout, "action: delete")
	assert.Len(t, off.List(""), 2)
}
