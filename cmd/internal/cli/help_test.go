package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func calledAs(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	require.Zero(t, Main(t.Context(), args, strings.NewReader(""), &stdout, &stderr), stderr.String())
	return stdout.String()
}

func TestEveryCommandShowsAnExampleUnderThePluginsName(t *testing.T) {
	for _, cmd := range commandsUnder(newRoot("podlapse")) {
		help := calledAs(t, append(strings.Fields("bin/kubectl-"+cmd.CommandPath()), "--help")...)
		_, examples, _ := strings.Cut(help, "Examples:")
		assert.Contains(t, examples, "kubectl "+cmd.CommandPath())
		assert.NotContains(t, examples, "  podlapse ")
	}
}

func TestThePluginsHelpLeavesOutTheServers(t *testing.T) {
	asPlugin := calledAs(t, "bin/kubectl-podlapse", "--help")
	completed := calledAs(t, "kubectl_complete-podlapse", "")
	for _, server := range []string{"webhook", "reaper", "agent", "run", "certs"} {
		assert.Contains(t, calledAs(t, "podlapse", "--help"), "\n  "+server+" ")
		assert.NotContains(t, asPlugin, "\n  "+server+" ")
		assert.NotContains(t, completed, server+"\t")
		assert.Contains(t, calledAs(t, "bin/kubectl-podlapse", server, "--help"), "kubectl podlapse "+server)
	}
	assert.NotContains(t, asPlugin, serversTitle)
	assert.Contains(t, asPlugin, "\n  status ")
}

func TestConnectionFlagsAreListedByOptionsAlone(t *testing.T) {
	for _, help := range []string{calledAs(t, "podlapse", "--help"), calledAs(t, "podlapse", "lint", "--help")} {
		assert.NotContains(t, help, "--client-key")
		assert.Contains(t, help, `"podlapse options"`)
	}
	assert.Contains(t, calledAs(t, "podlapse", "options"), "--client-key")
}

func TestCompletionServesShellsAndKubectl(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, calledAs(t, "podlapse", "completion", shell), "__complete")
	}
	assert.Contains(t, calledAs(t, "bin/kubectl_complete-podlapse", "migrate", "ar"), "argo\t")
	assert.Contains(t, calledAs(t, "kubectl_complete-podlapse", "lint", "--default", ""), "failed-delay=")
}
