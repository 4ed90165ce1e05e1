package restamp

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
)

type options struct {
	scope   flags.Scope
	install flags.Install
	format  output.Format
	stale   bool
	confirm bool
}

// NewCommand returns "podlapse restamp".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "restamp",
		Short: "Give existing pods and runs the stamp that they would get today",
		Long: `Give existing pods the stamp that they would get today, or remove it where the namespace
has not opted in. Use it to make a shorter delay apply: a longer one applies by itself.
It previews through a server-side dry run, and acts only with --confirm.

A pod that gets its first live stamp keeps its full delay from that moment. A pod that has
lost its owner is left alone, since the owner's overrides are gone with it.`,
		Example: `  # Preview the effect of a namespace's new settings, then apply it
  podlapse restamp -n ci
  podlapse restamp -n ci --confirm

  # Only what has no live stamp, as the webhook does by itself
  podlapse restamp -A --stale --confirm`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.scope.Bind(cmd)
	o.install.BindExcluded(cmd)
	o.install.BindRules(cmd)
	o.install.BindRuns(cmd, flags.RunsDetected)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().BoolVar(&o.stale, "stale", false,
		"Only pods whose stamp is missing, unreadable, another owner's, or at odds with the opt-in label")
	cmd.Flags().BoolVar(&o.confirm, "confirm", false, "Change the pods")
	exit.OnInterrupt(cmd, exit.FinishesWrites)
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection) error {
	t, err := o.scope.InstalledTarget(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	p := pass{
		Client: t.Client, Stamper: t.Stamper, Namespace: t.Namespace, Selector: t.Selector,
		StaleOnly: o.stale, Confirm: o.confirm, Progress: output.NewProgress(cmd.ErrOrStderr()),
		Runs: o.install.CoversRuns(cmd.Context(), t.Client),
	}
	report, err := p.Run(cmd.Context())
	if err != nil && len(report.Changes) == 0 {
		return err
	}
	if err := report.Print(cmd.OutOrStdout(), o.format); err != nil {
		return err
	}
	report.Summarize(cmd.ErrOrStderr(), o.confirm)
	if err == nil && report.Failed() > 0 {
		return exit.ErrFindings
	}
	return err
}
