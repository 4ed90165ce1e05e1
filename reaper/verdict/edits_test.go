package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestOnlyMaxDelayDeletesWhileTheWebhookIsBehind(t *testing.T) {
	behind := Facts{WebhookBehind: true}
	plain := pod(Succeeded).observe()
	assert.Equal(t, due(at(11), ReasonDelay, stamp.KeySucceededDelay), Decide(plain, behind, at(10.5)))
	assert.Equal(t, wait(ReasonWebhookBehind, ""), Decide(plain, behind, at(12)))

	limited := pod(Succeeded).with(func(s *stamp.Stamp) { s.MaxDelay = hours(3) }).observe()
	assert.Equal(t, due(at(13), ReasonWebhookBehind, ""), Decide(limited, behind, at(12)))
	assert.Equal(t, Delete, Decide(limited, behind, at(13)).Action)

	running := pod(Unfinished).ownedBy(owners.Job).with(func(s *stamp.Stamp) {
		s.MaxLifetime = hours(1)
		s.MaxDelay = hours(1)
	}).observe()
	assert.Equal(t, Delete, Decide(running, Facts{}, at(20)).Action)
	assert.Equal(t, wait(ReasonWebhookBehind, ""), Decide(running, behind, at(20)))
}

func TestARestampIsAdvisedOnlyWhereItWouldMatter(t *testing.T) {
	orphaned := func(pod *corev1.Pod) { pod.OwnerReferences = nil }
	never := func(s *stamp.Stamp) { s.Strategy = stamp.StrategyNever }
	for name, c := range map[string]struct {
		pod           *builder
		shorter, want string
		maxDelay      stamp.Duration
	}{
		"its own delay":                 {pod: pod(Failed), shorter: "succeeded-delay failed-delay", want: "today's failed-delay would"},
		"another outcome's delay":       {pod: pod(Failed), shorter: "succeeded-delay pending-delay"},
		"a delay under a hold":          {pod: pod(Failed).held("true"), shorter: "failed-delay"},
		"a delay of a running pod":      {pod: pod(Unfinished), shorter: "failed-delay", want: "today's failed-delay may"},
		"a limit after its deadline":    {pod: pod(Failed), shorter: "max-delay", maxDelay: hours(2)},
		"a limit before its deadline":   {pod: pod(Failed), shorter: "max-delay", maxDelay: hours(1), want: "today's max-delay would"},
		"an unknown limit":              {pod: pod(Failed), shorter: "max-delay"},
		"an unknown limit on a hold":    {pod: pod(Failed).held("true"), shorter: "max-delay", want: "today's max-delay would"},
		"a strategy":                    {pod: pod(Failed).with(never), shorter: "strategy failed-delay", want: "today's strategy would"},
		"a cap on its group":            {pod: pod(Failed).ownedBy(owners.Job), shorter: "max-finished", want: "today's max-finished may"},
		"a cap, and no group":           {pod: pod(Failed), shorter: "max-finished"},
		"a pod that has lost its owner": {pod: pod(Failed).ownedBy(owners.Job).where(orphaned), shorter: "failed-delay"},
	} {
		object := c.pod.with(func(s *stamp.Stamp) { s.Shorter = c.shorter }).observe()
		advice := DescribeRestamp(Decide(object, Facts{}, at(10.5)), object, Facts{}, at(10.5), c.maxDelay)
		if c.want == "" {
			assert.Empty(t, advice, name)
		} else {
			assert.Contains(t, advice, c.want, name)
		}
	}
}
