// Package grep is the command that finds lines in the archived logs.
package grep

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

type options struct {
	flags.Search
	logtext.Grep
	traits flags.Traits
}

// NewCommand returns "podlapse grep".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "grep PATTERN [POD | KIND/NAME]",
		Short: "Find lines in the archived logs",
		Long: `Print the lines of archived logs that match, each after its pod and container, the latest hour first.
PATTERN is RE2, of at most 1000 bytes. It searches the logs that you could read one by one.

A line is matched and printed as a terminal shows it: without colours or other escape codes, and only
its last drawing if it was redrawn, as a progress bar is. "podlapse logs" prints the exact bytes.

The archiver reads for up to two minutes or 10 GiB, and says so if it stops short.
As grep does, it exits with 0 if a line matched, 1 if none did, and 2 on an error. A search that
found nothing, and did not get through all the logs, is an error.`,
		Example: `  # Who printed this last night?
  podlapse grep "connection refused" -n ci --since 12h

  # With the lines around it, in the pods of one CronJob that failed
  podlapse grep -i -C 3 "panic|fatal" cronjob/nightly -n ci --outcome failed`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			matched, err := o.run(cmd, conn, args)
			switch {
			case exit.IsUsage(err):
				return err
			case err != nil:
				return exit.Trouble(err)
			case !matched:
				return exit.ErrFindings
			}
			return nil
		},
	}
	o.BindFilters(cmd)
	o.traits.Bind(cmd)
	cmd.Flags().BoolVarP(&o.IgnoreCase, "ignore-case", "i", false, "Match upper and lower case alike")
	cmd.Flags().BoolVarP(&o.Fixed, "fixed-strings", "F", false, "Take the pattern as plain text")
	cmd.Flags().IntVarP(&o.Context, "context-lines", "C", 0, "Also print this many lines on each side of a match, up to 100")
	cmd.Flags().BoolVar(&o.CountOnly, "count", false, "Print only how many lines match, for each log that has any")
	cmd.Flags().StringVarP(&o.Container, "container", "c", "", "Only the logs of this container")
	cmd.Flags().IntVar(&o.Query.Limit, "limit", 0, "The most pods to search; 0 is all")
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) (matched bool, err error) {
	o.Pattern = args[0]
	if _, err := o.Compile(); err != nil {
		return false, exit.Usage(err)
	}
	if o.Query.Limit < 0 {
		return false, exit.Usagef("--limit: %d is no number of pods", o.Query.Limit)
	}
	if err := o.Parse(args[1:], false); err != nil {
		return false, err
	}
	o.Query.Traits, err = o.traits.Parse(cmd)
	if err != nil {
		return false, err
	}
	client, err := o.Connect(cmd, conn)
	if err != nil {
		return false, err
	}
	return search(cmd.Context(), client, o.Query, o.Grep, cmd.OutOrStdout(), cmd.ErrOrStderr())
}
