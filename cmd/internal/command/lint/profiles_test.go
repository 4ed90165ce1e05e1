package lint_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func TestLintChecksProfiles(t *testing.T) {
	taking := func(profile string) string {
		return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: team\n  annotations:\n    podlapse.io/profile: " + profile + "\n---\n"
	}
	publishing := func(profiles string) string {
		const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: podlapse-settings}, data: {settings.json: '{"profiles": [%s]}'}}`
		return fmt.Sprintf(configMap+"\n---\n", profiles)
	}
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: team, annotations: {podlapse.io/%s}}}"
	for name, c := range map[string]struct {
		input, flag string
		code        int
		want        string
	}{
		"a known one":   {input: taking("ci"), flag: "ci:delay=1h", want: "^$"},
		"a typo":        {input: taking("cl"), flag: "ci:delay=1h", code: 1, want: `^stdin:6: error: Namespace/team: .*did you mean ci\?`},
		"none is given": {input: taking("ci"), want: "^stdin:6: warning: .*pass --profile"},
		"its limits": {input: taking("ci") + fmt.Sprintf(job, "delay: 1s"), flag: "ci:min-delay=1h",
			want: "warning: Job/j: .*min-delay=1h, from the profile ci"},
		"on a workload":         {input: fmt.Sprintf(job, "profile: ci"), flag: "ci:", code: 1, want: "error: Job/j: .*on a namespace only"},
		"the chart's":           {input: taking("ci") + publishing(`"ci:delay=1h"`), want: "^$"},
		"the chart has none":    {input: taking("ci") + publishing(""), code: 1, want: "error: Namespace/team: .*there are none"},
		"the flag adds to them": {input: taking("new") + publishing(`"ci:"`), flag: "new:", want: "^$"},
		"two installs differ":   {input: taking("a") + publishing(`"b:"`) + publishing(`"a:"`), want: "^stdin:6: warning: .*pass --profile"},
		"bad ones in the chart": {input: publishing(`"a:strategy=x", "b:owners="`), code: 1,
			want: "^stdin:1: error: ConfigMap/podlapse-settings: .*in the profile a, .*\nstdin:1: error: .*in the profile b, .*\n$"},
	} {
		args := []string{"lint", "-f", "-"}
		if c.flag != "" {
			args = append(args, "--profile", c.flag)
		}
		got := clitest.Podlapse(t, c.input, args...)
		assert.Equal(t, c.code, got.Code, name)
		assert.Regexp(t, c.want, got.Stdout, name)
	}

	got := clitest.Podlapse(t, taking("ci"), "lint", "-f", "-", "--profile=ci:delay=5")
	assert.Equal(t, 2, got.Code)
	assert.Contains(t, got.Stderr, `--profile: in the profile ci, podlapse.io/delay: "5" has no unit`)
}
