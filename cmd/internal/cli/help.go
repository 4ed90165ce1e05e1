package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// shortenHelp keeps kubectl's many connection flags from drowning a command's own.
// It sets no template: text/template would stop the linker from dropping unused
// methods, which costs every podlapse process 8 MiB.
func shortenHelp(root *cobra.Command) {
	usage := root.UsageFunc()
	hide := func(hidden bool) { root.PersistentFlags().VisitAll(func(f *pflag.Flag) { f.Hidden = hidden }) }
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		hide(true)
		defer hide(false)
		err := usage(cmd)
		fmt.Fprintf(cmd.OutOrStderr(), "\nUse \"%s options\" for -n, --context, --kubeconfig and kubectl's other connection flags.\n", root.DisplayName())
		return err
	})
}

func newOptionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the connection flags that every command takes",
		Example: "  podlapse options",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), cmd.Root().PersistentFlags().FlagUsages())
			return err
		},
	}
}

// requireSubcommands fails a mistyped subcommand, for which cobra would print
// the help and succeed.
func requireSubcommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, refuseParent
		}
		requireSubcommands(cmd)
	}
}

func refuseParent(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) == 0 {
		return usagef("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	return usagef("unknown command %q for %s; use one of: %s", args[0], cmd.Name(), strings.Join(names, ", "))
}
