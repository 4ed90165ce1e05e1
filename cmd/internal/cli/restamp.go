package cli

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/restamp"
	"podlapse.io/podlapse/cmd/internal/output"
)

type restampOptions struct {
	scope   scopeFlags
	install installFlags
	format  output.Format
	stale   bool
	confirm bool
}

const runsDetected = "Cover runs too. That is the default where the webhook configuration can be read, and stamps them"

func newRestampCommand(conn *connection) *cobra.Command {
	var o restampOptions
	cmd := &cobra.Command{
		Use:     "restamp",
		GroupID: groupAct,
		Short:   "Give existing pods and runs the stamp that they would get today",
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
	o.scope.bind(cmd)
	o.install.bindExcluded(cmd)
	o.install.bindRules(cmd)
	o.install.bindRuns(cmd, runsDetected)
	bindListing(cmd, &o.format)
	cmd.Flags().
		BoolVar(&o.stale, "stale", false, "Only pods whose stamp is missing, unreadable, another owner's, or at odds with the opt-in label")
	cmd.Flags().BoolVar(&o.confirm, "confirm", false, "Change the pods")
	setOnInterrupt(cmd, finishesWrites)
	return cmd
}

func (o *restampOptions) run(cmd *cobra.Command, conn *connection) error {
	t, err := o.scope.installedTarget(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	job := restamp.Job{
		Client: t.client, Stamper: t.stamper, Namespace: t.namespace, Selector: t.selector,
		StaleOnly: o.stale, Confirm: o.confirm, Progress: output.NewProgress(cmd.ErrOrStderr()),
		Runs: o.install.coversRuns(cmd.Context(), t.client),
	}
	report, err := job.Run(cmd.Context())
	if err != nil && len(report.Changes) == 0 {
		return err
	}
	if err := report.Print(cmd.OutOrStdout(), o.format); err != nil {
		return err
	}
	report.Summarize(cmd.ErrOrStderr(), o.confirm)
	if err == nil && report.Failed() > 0 {
		return errFindings
	}
	return err
}
