// Package cli has the command trees of the three programs, the layout of their help, and their
// exit statuses. The commands are in the packages under command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/output"
)

// The exit statuses.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
	exitTrouble = 2
)

// Main runs the command line args, program name first, and returns the exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return run(ctx, newRoot(displayName(args[0])), args, stdin, stdout, stderr)
}

// ServerMain is Main for podlapse-server.
func ServerMain(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return run(ctx, newServerRoot(), args, strings.NewReader(""), stdout, stderr)
}

// ArchiverMain is Main for podlapse-archiver. The caller brings the command, so that the other programs link no storage driver.
func ArchiverMain(ctx context.Context, args []string, stdout, stderr io.Writer, archiver *cobra.Command) int {
	return run(ctx, asProgram(archiver), args, strings.NewReader(""), stdout, stderr)
}

func run(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.SetArgs(arguments(args))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// The completion command remembers the output that is set when it is made.
	root.InitDefaultCompletionCmd()
	requireSubcommands(root)
	// Whatever cobra refuses before a command starts is a mistake in the command line.
	var started atomic.Pointer[cobra.Command]
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		if err == nil {
			started.Store(cmd)
		}
		return err
	}
	cmd, err := execute(ctx, root, &started)
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, exit.ErrFindings):
		return exitFailure
	}
	for line := range strings.Lines("error: " + strings.TrimSpace(err.Error())) {
		output.Linef(stderr, "%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
	}
	if exit.IsTrouble(err) {
		return exitTrouble
	}
	refusedByCobra := started.Load() == nil && ctx.Err() == nil
	if !refusedByCobra && !exit.IsUsage(err) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

const pluginName = "kubectl podlapse"

// displayName is how users called the program: kubectl runs a plugin by its file name.
func displayName(program string) string {
	if strings.HasPrefix(filepath.Base(program), "kubectl-") || isCompleter(program) {
		return pluginName
	}
	return "podlapse"
}

// isCompleter reports the name under which kubectl asks a plugin for completions.
func isCompleter(program string) bool {
	return strings.HasPrefix(filepath.Base(program), "kubectl_complete-")
}

func arguments(args []string) []string {
	if isCompleter(args[0]) {
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	}
	return args[1:]
}
