package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/grep"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

type grepOptions struct {
	searchFlags
	logtext.Grep
}

func newGrepCommand(conn *connection) *cobra.Command {
	var o grepOptions
	cmd := &cobra.Command{
		Use:     "grep PATTERN [POD | KIND/NAME]",
		GroupID: groupInspect,
		Short:   "Find lines in the archived logs",
		Long: `Print the lines of archived logs that match, each after its pod and container, the latest hour first.
PATTERN is RE2, of at most 1000 bytes. It searches the logs that you could read one by one.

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
			case errors.As(err, new(usageError)):
				return err
			case err != nil:
				return troubleError{err}
			case !matched:
				return errFindings
			}
			return nil
		},
	}
	o.bindFilters(cmd)
	cmd.Flags().BoolVarP(&o.IgnoreCase, "ignore-case", "i", false, "Match upper and lower case alike")
	cmd.Flags().BoolVarP(&o.Fixed, "fixed-strings", "F", false, "Take the pattern as plain text")
	cmd.Flags().IntVarP(&o.Context, "context-lines", "C", 0, "Also print this many lines on each side of a match, up to 100")
	cmd.Flags().BoolVar(&o.CountOnly, "count", false, "Print only how many lines match, for each log that has any")
	cmd.Flags().StringVarP(&o.Container, "container", "c", "", "Only the logs of this container")
	cmd.Flags().IntVar(&o.query.Limit, "limit", 0, "The most pods to search; 0 is all")
	return cmd
}

func (o *grepOptions) run(cmd *cobra.Command, conn *connection, args []string) (matched bool, err error) {
	o.Pattern = args[0]
	if _, err := o.Compile(); err != nil {
		return false, usageError{err}
	}
	if o.query.Limit < 0 {
		return false, usagef("--limit: %d is no number of pods", o.query.Limit)
	}
	if err := o.parse(args[1:], false); err != nil {
		return false, err
	}
	client, err := o.connect(cmd, conn)
	if err != nil {
		return false, err
	}
	return grep.Run(cmd.Context(), client, o.query, o.Grep, cmd.OutOrStdout(), cmd.ErrOrStderr())
}
