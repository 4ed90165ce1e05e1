package cli

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/status"
	"podlapse.io/podlapse/cmd/internal/output"
)

type statusOptions struct {
	install installFlags
	archive archiveFlags
	format  output.Format
	all     bool
	grace   durationFlag
}

func newStatusCommand(conn *connection) *cobra.Command {
	o := statusOptions{grace: durationFlag{status.DefaultGrace}}
	cmd := &cobra.Command{
		Use:     "status",
		GroupID: groupInspect,
		Short:   "Check that podlapse works, and find pods that are unstamped, overdue or blocked",
		Long: `Check that the webhook stamps new pods (by a server-side dry run), that a reaper leads, and
when the certificate expires. Then count, in each namespace that has opted in, the pods that are
unstamped, overdue, waiting on an owner or terminating for over ten minutes. It changes nothing.
Where the archive is on, it also asks the archiver about its bucket and its volume's free space.

It works on the whole cluster unless -n names a namespace. It exits with 1 when a check fails,
and names each fix. A check that it could not make is "unknown", which is no failure.`,
		Example: `  # Is podlapse working?
  podlapse status

  # One namespace, for a script
  podlapse status -n ci -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.install.bindExcluded(cmd)
	o.install.bindRules(cmd)
	o.install.bindRuns(cmd, runsDetected)
	o.archive.bind(cmd)
	bindFormat(cmd, &o.format)
	cmd.Flags().BoolVarP(&o.all, "all-namespaces", "A", false, "Work in all namespaces, as without -n")
	cmd.Flags().Var(&o.grace, "overdue-after", "How long past its deadline a pod may stay before it is overdue")
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, conn *connection) error {
	t, err := (&scopeFlags{allNamespaces: o.all || conn.namespaceFlag() == ""}).installedTarget(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	inspector := status.Inspector{
		Client:           t.client,
		Stamper:          t.stamper,
		Namespace:        t.namespace,
		InstallNamespace: o.install.namespace,
		Grace:            o.grace.Duration,
	}
	inspector.SettingsUnread = t.warnings(cmd.Context(), false)
	inspector.Runs = o.install.coversRuns(cmd.Context(), t.client)
	inspector.Archive = o.archive.connector(cmd, t, &o.install)
	report, err := inspector.Inspect(cmd.Context())
	if err != nil {
		return err
	}
	if err := report.Print(cmd.OutOrStdout(), o.format); err != nil {
		return err
	}
	report.Summarize(cmd.ErrOrStderr())
	if !report.Healthy {
		return errFindings
	}
	return nil
}
