package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"podlapse.io/podlapse/cmd/internal/exit"
)

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// addHidden adds commands that work, and that the help and the completion leave out.
func addHidden(root *cobra.Command, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Hidden = true
		root.AddCommand(cmd)
	}
}

// nameExamples makes the examples show the name by which users called the program.
func nameExamples(cmd *cobra.Command, name string) {
	cmd.Example = strings.NewReplacer("  podlapse ", "  "+name+" ", "| podlapse ", "| "+name+" ").Replace(cmd.Example)
	for _, sub := range cmd.Commands() {
		nameExamples(sub, name)
	}
}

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
		const hint = "\nUse \"%s options\" for -n, --context, --kubeconfig and kubectl's other connection flags.\n"
		fmt.Fprintf(cmd.OutOrStderr(), hint, root.DisplayName())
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
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = refuseParent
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
		return exit.Usagef("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	return exit.Usagef("unknown command %q for %s; use one of: %s", args[0], cmd.Name(), strings.Join(names, ", "))
}
