package archive

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

type eraseOptions struct {
	flags.Search
	request api.Erasure
	format  output.Format
}

func newEraseCommand(conn *flags.Connection) *cobra.Command {
	var o eraseOptions
	cmd := &cobra.Command{
		Use:   "erase [POD | KIND/NAME]",
		Short: "Remove a secret that was printed, or make room",
		Long: `Remove pods and runs from the archive for good: their logs, manifests, Events and causes. Each leaves
a tombstone with its outcome, and is never saved or imported again. It previews, and erases only with --confirm.

Select by a pod's name, by KIND/NAME for a run or workload with all under it, by the filters, or by --grep,
which searches logs, manifests, Events and records. Each further one narrows the selection. A pod may
take its run's own copy along, since that of a PipelineRun or a Workflow has its pods' messages and results.

--expired confirms a retention that was made shorter, and removes what has then expired.

It needs the right to delete archives.podlapse.io, which the role admin has. It says what it cannot remove.
If its search stopped short, or a hold kept something, it exits with 1. After a failure, run it again.`,
		Example: `  # Find a token that a job printed, and then erase all that has it
  podlapse archive erase -n ci --grep ghp_Zx81 -F
  podlapse archive erase -n ci --grep ghp_Zx81 -F --confirm

  # Make room
  podlapse archive erase cronjob/chatty -n ci --outcome succeeded --until 7d --confirm

  # Apply a shorter retention
  podlapse archive erase --expired -n ci --confirm`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.BindFilters(cmd)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().StringVar(&o.request.Pattern, "grep", "", "Only what has a match of this regular expression, anywhere")
	cmd.Flags().BoolVarP(&o.request.Fixed, "fixed-strings", "F", false, "Take the pattern as plain text")
	cmd.Flags().BoolVarP(&o.request.IgnoreCase, "ignore-case", "i", false, "Match the pattern in either case")
	cmd.Flags().IntVar(&o.Query.Limit, "limit", 0, "Stop after looking at this many pods and runs; by default there is no limit")
	cmd.Flags().BoolVar(&o.request.Expired, "expired", false, "Confirm a shorter retention, and remove what has then expired")
	cmd.Flags().BoolVar(&o.request.IncludeHeld, "include-held", false, "Also erase what is held")
	cmd.Flags().BoolVar(&o.request.Confirm, "confirm", false, "Erase what the preview lists")
	exit.OnInterrupt(cmd, exit.FinishesWrites)
	return cmd
}

// validate makes no request.
func (o *eraseOptions) validate(cmd *cobra.Command, args []string) error {
	// A variable that a script has left empty must not widen what is erased.
	for _, name := range []string{"grep", "selector", "uid", "outcome"} {
		flag := cmd.Flags().Lookup(name)
		if flag.Changed && strings.Trim(flag.Value.String(), " \t\r\n") == flag.DefValue {
			return exit.Usagef("--%s is empty; give a value, or leave it out", name)
		}
	}
	if err := o.parse(args); err != nil {
		return err
	}
	if o.Query.Limit < 0 {
		return exit.Usagef("--limit: %d is negative", o.Query.Limit)
	}
	if _, err := (logtext.Grep{Pattern: o.request.Pattern, Fixed: o.request.Fixed}).Compile(); err != nil && o.request.Pattern != "" {
		return exit.Usagef("--grep: %w", err)
	}
	selection := o.Query
	selection.Selector = strings.TrimSpace(o.Scope.Selector)
	if refusal, isRefused := errors.AsType[*api.RefusalError](o.request.Check(selection)); isRefused {
		return exit.Usagef("%s", refusal.Text)
	}
	return nil
}

// parse takes any KIND/NAME for a run's, which the archiver takes for all that is under it too.
func (o *eraseOptions) parse(args []string) error {
	if err := o.Parse(args, false); err != nil || !o.Query.HasOwner() {
		return err
	}
	o.Query.Kind, o.Query.Name = o.Query.OwnerParts()
	o.Query.Owner = ""
	return nil
}

func (o *eraseOptions) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	if err := o.validate(cmd, args); err != nil {
		return err
	}
	keeper, err := o.Connect(cmd, conn)
	if err != nil {
		return err
	}
	outcome := &erasure{request: o.request, progress: output.NewProgress(cmd.ErrOrStderr())}
	outcome.end, outcome.err = keeper.Erase(cmd.Context(), o.Query, o.request, outcome.note)
	outcome.progress.Clear()
	if outcome.err != nil && !outcome.hasBegun {
		return outcome.err
	}
	if err := outcome.print(cmd.OutOrStdout(), o.format, o.Scope.AllNamespaces); err != nil {
		return err
	}
	outcome.summarize(cmd.ErrOrStderr())
	if outcome.isIncomplete() {
		return exit.ErrFindings
	}
	return nil
}
