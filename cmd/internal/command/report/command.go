// Package report is the command that prints the archiver's sums.
package report

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	flags.Search
	format output.Format
	by     string
	// subject is zero unless one workload is asked for.
	subject subject
}

const reportedTime = 7 * 24 * time.Hour

// NewCommand returns "podlapse report".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "report [KIND/NAME]",
		Short: "Show what fails, what is flaky, and why",
		Long: `Sum up the archive for each workload, over a week unless --since says otherwise: its runs, the failures,
the runs that were cancelled or passed only on a retry, the median time and the commonest failure. The worst come first.
TREND has the failures of 14 equal periods, the oldest first: a dot for none, a blank for no run.
A failure shows as its failing line, or as its cause if it has none or you may not read logs. -o wide shows both.

KIND/NAME gives one workload's failures by signature, and its duration over time. A run or a pod stands for its workload.

-A has a row for each namespace that you may read.`,
		Example: `  # What is flaky?
  podlapse report -n ci

  # In which ways does one workload fail, and is it getting slower?
  podlapse report cronjob/nightly -n ci

  # What fails most often, and is a node to blame?
  podlapse report -n ci --by signature
  podlapse report -A --by node

  # Which namespace had a bad night?
  podlapse report -A --since 12h`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.Bind(cmd)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().StringVar(&o.by, "by", "", "Give a row to each signature or each node, and not to each workload")
	choices := []string{string(report.BySignature), string(report.ByNode)}
	flags.Complete(cmd, "by", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// validate makes no request.
func (o *options) validate(cmd *cobra.Command, args []string) (err error) {
	o.Query.By = report.By(strings.ToLower(strings.TrimSpace(o.by)))
	switch {
	case o.Since.IsZero() && cmd.Flags().Changed("since"):
		return exit.Usagef("--since: a report needs a start, such as 30d")
	case cmd.Flags().Changed("by") && o.Query.By != report.BySignature && o.Query.By != report.ByNode:
		return exit.Usagef("--by: a report has no rows for %s; use signature or node, or leave it out for workloads", stamp.Quote(o.by))
	case len(args) > 0 && o.Scope.AllNamespaces:
		return exit.Usagef("a workload is in one namespace; give that with -n, and not -A")
	}
	o.Since.Time = cmp.Or(o.Since.Time, cmp.Or(o.Until.Time, time.Now()).Add(-reportedTime))
	if len(args) > 0 {
		o.subject, err = parseSubject(args[0])
	}
	return cmp.Or(err, o.Parse(nil, false))
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	if err := o.validate(cmd, args); err != nil {
		return err
	}
	f, err := o.Finder(cmd, conn)
	if err != nil {
		return err
	}
	// What a connection has to say must not come amid the progress.
	if _, err := f.Archive(); err != nil {
		return err
	}
	done := output.NewProgress(cmd.ErrOrStderr()).Waiting("Reading the archive")
	result, err := o.ask(cmd.Context(), f)
	done()
	if err != nil {
		return err
	}
	flags.WarnOfUnreadable(cmd, result.Unreadable)
	o.remark(cmd.ErrOrStderr(), result)
	p := printer{w: cmd.OutOrStdout(), format: o.format, hasNamespaces: o.Scope.AllNamespaces, now: time.Now()}
	switch {
	case o.Query.By == report.BySignature:
		return p.signatures(result.Signatures)
	case o.Query.By == report.ByNode:
		return p.nodes(result.Nodes)
	case o.subject.Exists():
		return p.workload(result.Report)
	}
	return p.rows(result.Items)
}

// answer is a report, with the workload that it has been narrowed to.
type answer struct {
	*report.Report
	workload string
}

func (a answer) isEmpty() bool { return len(a.Items)+len(a.Signatures)+len(a.Nodes) == 0 }

func (o *options) ask(ctx context.Context, f *finder.Finder) (answer, error) {
	if o.subject.Exists() {
		return o.subject.ask(ctx, f, o.Query)
	}
	return ask(ctx, f, o.Query)
}

var errOldArchiver = errors.New("the archiver is of an earlier release, which has no report by signature, by node or of one workload")

func ask(ctx context.Context, f *finder.Finder, q api.Query) (answer, error) {
	client, err := f.Archive()
	if err != nil {
		return answer{}, err
	}
	result, err := client.Report(ctx, q)
	if err == nil && result.By != q.By {
		err = errOldArchiver
	}
	return answer{Report: result, workload: q.Workload}, err
}

func (o *options) remark(stderr io.Writer, result answer) {
	if result.StoppedShort != "" {
		output.Warn(stderr, result.StoppedShort)
	}
	if o.subject.Exists() && !strings.EqualFold(o.subject.String(), result.workload) {
		output.Linef(stderr, "%s counts in the workload %s", o.subject, result.workload)
	}
	switch {
	case o.format.Structured():
	case result.isEmpty() && o.subject.Exists():
		const advice = `"podlapse report" lists the workloads`
		output.Linef(stderr, "the archive has no run of %s in namespace %s from that time; "+advice, result.workload, o.Query.Namespace)
	case o.Query.By == report.BySignature && len(result.Signatures) == 0:
		output.Linef(stderr, "the archive has no failure from that time")
	case result.isEmpty():
		output.Linef(stderr, "the archive has no pod or run from that time")
	}
}
