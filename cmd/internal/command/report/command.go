// Package report is the command that prints the archiver's sums.
package report

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
)

type options struct {
	flags.Search
	format output.Format
}

const reportedTime = 7 * 24 * time.Hour

// NewCommand returns "podlapse report".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show what fails, what is flaky, and why",
		Long: `Sum up the archive for each workload, over a week unless --since says otherwise: its runs, the failures,
the runs that were cancelled or passed only on a retry, the median time and the commonest cause. The worst come first.
TREND has the failures of 14 equal periods, the oldest first: a dot for none, a blank for no run.

-A has a row for each namespace that you may read.`,
		Example: `  # What is flaky?
  podlapse report -n ci

  # Which namespace had a bad night?
  podlapse report -A --since 12h`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.Bind(cmd)
	flags.BindListing(cmd, &o.format)
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection) error {
	if o.Since.IsZero() && cmd.Flags().Changed("since") {
		return exit.Usagef("--since: a report needs a start, such as 30d")
	}
	o.Since.Time = cmp.Or(o.Since.Time, cmp.Or(o.Until.Time, time.Now()).Add(-reportedTime))
	if err := o.Parse(nil, false); err != nil {
		return err
	}
	client, err := o.Connect(cmd, conn)
	if err != nil {
		return err
	}
	done := output.NewProgress(cmd.ErrOrStderr()).Waiting("Reading the archive")
	result, err := client.Report(cmd.Context(), o.Query)
	done()
	if err != nil {
		return err
	}
	flags.WarnOfUnreadable(cmd, result.Unreadable)
	if result.StoppedShort != "" {
		output.Linef(cmd.ErrOrStderr(), "warning: %s", result.StoppedShort)
	}
	if len(result.Items) == 0 && !o.format.Structured() {
		output.Linef(cmd.ErrOrStderr(), "the archive has no pod or run from that time")
	}
	return printRows(cmd.OutOrStdout(), result.Items, o.format)
}
