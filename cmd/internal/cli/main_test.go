package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli"
	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func TestExitStatuses(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte("v: 1\nowners: [{kind: A, resorce: as}]\n"), 0o600))
	for _, c := range []struct {
		args   string
		code   int
		output string
	}{
		{args: "version", code: 0, output: "podlapse "},
		{args: "", code: 0, output: "Usage:"},
		{args: "plna", code: 2, output: "Did you mean this?"},
		{args: "plan --bogus", code: 2, output: "See 'podlapse plan --help'."},
		{args: "hold a -l app=ci", code: 2, output: "not both"},
		{args: "pause job/a", code: 2, output: "podlapse hold"},
		{args: "plan extra", code: 2, output: "extra"},
		{args: "plan -o xml", code: 2, output: "use table, wide, json, yaml"},
		{args: "plan -f - --now yesterday", code: 2, output: "not an RFC 3339 time"},
		{args: "plan -f - -l a=(", code: 2, output: "--selector"},
		{args: "plan -f - --set delay=5", code: 2, output: `"5" has no unit`},
		{args: "plan -f - --set delay", code: 2, output: "not KEY=VALUE"},
		{args: "webhook --default stratgy=Never", code: 2, output: "did you mean podlapse.io/strategy?"},
		{args: "reaper --max-deletes-per-second -1", code: 2, output: "0 for unlimited"},
		{args: "reaper -n ci", code: 2, output: "takes no --namespace"},
		{args: "reaper --log-level loud", code: 2, output: "not a level"},
		{args: "plan -f absent.yaml", code: 1, output: "absent.yaml"},
		{args: "plan -f - --owner-rules " + rules, code: 1, output: "line 2: field resorce is unknown"},
		{args: "plan", code: 1, output: "no cluster is configured"},
	} {
		got := clitest.Podlapse(t, "", strings.Fields(c.args)...)
		assert.Equal(t, c.code, got.Code, c.args)
		assert.Contains(t, got.Stdout+got.Stderr, c.output, c.args)
		assert.True(t, c.code == 0 || got.Stdout == "", "%s: errors go to stderr", c.args)
	}
}

func TestAnUnknownSubcommandIsAUsageError(t *testing.T) {
	for _, parent := range []string{"migrate", "prune", "completion"} {
		got := clitest.Podlapse(t, "", parent, "nonsense")
		assert.Equal(t, 2, got.Code, parent)
		assert.Empty(t, got.Stdout, parent)
	}
}

func TestACommandThatWaitsForInputEndsOnASignal(t *testing.T) {
	for _, args := range [][]string{{"lint", "-f", "-"}, {"plan", "-f", "-"}, {"migrate", "argo", "-"}} {
		ctx, interrupt := context.WithCancel(t.Context())
		stdin, typing := io.Pipe()
		go func() {
			fmt.Fprintln(typing, "# It has begun to read.")
			interrupt()
		}()
		var stderr strings.Builder
		assert.Equal(t, 1, cli.Main(ctx, append([]string{"podlapse"}, args...), stdin, io.Discard, &stderr), args)
		assert.Equal(t, "error: interrupted\n", stderr.String())
	}
}
