package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/command/archiver"
)

var updateReference = flag.Bool("update", false, "rewrite docs/cli.md")

const (
	referencePath = "../../../docs/cli.md"
	regenerate    = "go test ./cmd/internal/cli -run TestReference -update"
	referenceHead = "# Command reference\n\nGenerated from the commands by `" + regenerate + "`.\n\n" +
		"Named `kubectl-podlapse`, the program runs as `kubectl podlapse`. A link to it named\n" +
		"`kubectl_complete-podlapse` gives kubectl its completions. Data goes to stdout and the rest to\n" +
		"stderr. The exit status is 0 for success, 1 for a failure or findings, and 2 for a usage error.\n\n" +
		"| Command | Job |\n|---|---|\n"
)

func commandsUnder(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden {
			all = append(append(all, cmd), commandsUnder(cmd)...)
		}
	}
	return all
}

func reference() string {
	root := newRoot("podlapse")
	var index, pages strings.Builder
	for _, cmd := range append(commandsUnder(root), asProgram(archiver.NewCommand())) {
		path, about := cmd.CommandPath(), cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		fmt.Fprintf(&pages, "\n## %s\n\n%s\n\n```\n%s\n```\n\n```sh\n%s\n```\n", path, about, cmd.UseLine(), cmd.Example)
		if flags := cmd.LocalNonPersistentFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&pages, "\n```\n%s```\n", flags)
		}
	}
	return referenceHead + index.String() + "| `podlapse completion SHELL` | Print the completion script for bash, zsh, fish or powershell |\n" +
		pages.String() + "\n## Connection flags\n\nEvery command takes these, as kubectl does.\n\n```\n" + root.PersistentFlags().FlagUsages() + "```\n"
}

func TestReference(t *testing.T) {
	if *updateReference {
		require.NoError(t, os.WriteFile(referencePath, []byte(reference()), 0o644))
	}
	saved, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	assert.Equal(t, reference(), string(saved), "docs/cli.md is out of date; run: "+regenerate)
}
