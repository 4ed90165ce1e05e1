package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

const podUnderAProfile = `
apiVersion: v1
kind: Namespace
metadata: {name: team, annotations: {podlapse.io/profile: ci}}
---
apiVersion: v1
kind: Pod
metadata: {name: build, namespace: team, creationTimestamp: "2030-01-01T00:00:00Z"}
spec: {restartPolicy: Never, containers: [{name: main}]}
status:
  phase: Failed
  containerStatuses: [{name: main, state: {terminated: {exitCode: 1, finishedAt: "2030-01-01T00:00:00Z"}}}]
`

func TestProfilesWithNoCluster(t *testing.T) {
	const ci, long = "--profile=ci:failed-delay=2d", "--profile=long:delay=9d"
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{args: []string{"plan", ci}, want: "failed-delay 48h, from the profile ci"},
		{args: []string{"plan", ci, long, "--set=profile=long"}, want: "failed-delay 216h, from the profile long"},
		{args: []string{"plan", ci, "--set=delay=3h"}, want: "failed-delay 3h, from Namespace/team"},
		{args: []string{"plan", long}, want: `keep .*"ci" is not a known profile; the profiles are long`},
		{args: []string{"plan"}, want: `keep .*"ci" cannot be looked up .*pass --profile`},
		{args: []string{"plan", long, "--set=profile=lnog"}, code: 2, want: `--set: .*did you mean long\?`},
		{args: []string{"plan", "--default=profile=ci"}, code: 2, want: "--default: .*works on a namespace only"},
		{args: []string{"explain", "build", "-o=wide", ci}, want: "failed-delay +48h +the profile ci"},
	} {
		got := clitest.Podlapse(t, podUnderAProfile, append(c.args, "-f", "-", "--resolve", "--now=2030-01-01T01:00:00Z")...)
		assert.Equal(t, c.code, got.Code, c.args)
		assert.Regexp(t, c.want, got.Stdout+got.Stderr, c.args)
	}
}
