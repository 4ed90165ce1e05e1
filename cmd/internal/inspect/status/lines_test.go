package status

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACheckIsOneLineForAnyNumberOfNamespaces(t *testing.T) {
	var i Inspector
	report := &Report{Checks: []Check{{Name: "webhook", State: OK}}}
	for n := range 2000 {
		namespace := &Namespace{Name: fmt.Sprintf("team-%d", n)}
		pods, runs := &tally{}, &tally{total: 2}
		switch {
		case n == 7:
			pods.overdue = []string{"late"}
		case n%100 == 1:
			pods.unstamped = []string{"a", "b"}
			pods.stuck = []string{"c"}
		case n%100 == 2:
			pods.err = errors.New("forbidden in " + namespace.Name)
		}
		report.Checks = append(report.Checks, i.recordPods(t.Context(), namespace, pods)...)
		report.Checks = append(report.Checks, i.recordRuns(t.Context(), namespace, runs)...)
	}
	lines := map[string]Line{}
	for _, line := range report.Lines() {
		require.NotContains(t, lines, line.Name)
		lines[line.Name] = line
	}
	assert.Len(t, lines, 6)
	assert.Equal(t, "40 pods with a missing or stale stamp, in 20 namespaces: team-1, team-101, team-201 and 17 more",
		lines["unstamped"].Message)
	assert.Contains(t, lines["unstamped"].Fix, "restamp -A --stale")
	assert.Len(t, lines["unstamped"].Parts, 20)
	assert.Regexp(t, `-n team-1 .*likewise in the other`, lines["terminating"].Fix)
	assert.Equal(t, "team-7", lines["overdue"].Namespace)
	assert.Contains(t, lines["overdue"].Message, ": late")
	assert.Equal(t, Unknown, lines["pods"].State)
	assert.Regexp(t, `^in 20 namespaces: .*could not check: forbidden in team-2$`, lines["pods"].Message)
	assert.Contains(t, lines["runs"].Message, "4000 runs checked, in 2000 namespaces")
	assert.Len(t, report.Needs(), 41)
	assert.Equal(t, []string{"unstamped", "terminating"}, report.Needs()["team-1"])

	report.Checks = append(report.Checks, i.recordRuns(t.Context(), &Namespace{Name: "shut"}, &tally{err: errors.New("forbidden")})...)
	var states []State
	for _, line := range report.Lines() {
		if line.Name == "runs" {
			states = append(states, line.State)
		}
	}
	assert.Equal(t, []State{Unknown}, states, "what could not be read does not look healthy")
}
