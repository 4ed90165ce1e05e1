// Package status is the command that checks an install.
package status

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/cmd/internal/output"
)

type options struct {
	install flags.Install
	archive flags.Archive
	format  output.Format
	all     bool
	grace   flags.Duration
}

// NewCommand returns "podlapse status".
func NewCommand(conn *flags.Connection) *cobra.Command {
	o := options{grace: flags.Duration{Duration: status.DefaultGrace}}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Check that podlapse works, and find pods that are unstamped, overdue or blocked",
		Long: `Check that the webhook stamps new pods (by a server-side dry run), that a reaper leads, and
when the certificate expires. Then count, in each namespace that has opted in, the pods that are
unstamped, overdue, waiting on an owner or terminating for over ten minutes. It changes nothing.
Where the archive is on, it also asks the archiver about its bucket and its volume's free space.

It prints one line for each check, and then the namespaces that need something. -o wide has
every namespace, and each check for each namespace.

It works on the whole cluster unless -n names a namespace. It exits with 1 when a check fails,
and names each fix. A check that it could not make is "unknown", which is no failure.`,
		Example: `  # Is podlapse working?
  podlapse status

  # Every namespace, with the pods that each check found
  podlapse status -o wide

  # One namespace, for a script
  podlapse status -n ci -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.install.BindExcluded(cmd)
	o.install.BindRules(cmd)
	o.install.BindRuns(cmd, flags.RunsDetected)
	o.archive.Bind(cmd)
	flags.BindFormat(cmd, &o.format)
	cmd.Flags().BoolVarP(&o.all, "all-namespaces", "A", false, "Work in all namespaces, as without -n")
	cmd.Flags().Var(&o.grace, "overdue-after", "How long past its deadline a pod may stay before it is overdue")
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection) error {
	scope := flags.Scope{AllNamespaces: o.all || conn.NamespaceFlag() == ""}
	t, err := scope.InstalledTarget(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	inspector := status.Inspector{
		Client:           t.Client,
		Stamper:          t.Stamper,
		Namespace:        t.Namespace,
		InstallNamespace: o.install.Namespace,
		Grace:            o.grace.Duration,
	}
	inspector.SettingsUnread = t.Warnings(cmd.Context(), false)
	inspector.Runs = o.install.CoversRuns(cmd.Context(), t.Client)
	inspector.Archive = o.archive.Connector(cmd, t, &o.install)
	report, err := inspector.Inspect(cmd.Context())
	if err != nil {
		return err
	}
	shown := briefly(report)
	if o.format.Wide() || o.format.Structured() || t.Namespace != "" {
		shown = inFull(report)
	}
	if o.format.Structured() {
		err = output.Write(cmd.OutOrStdout(), o.format, report)
	} else {
		err = shown.print(cmd.OutOrStdout())
	}
	if err != nil {
		return err
	}
	shown.summarize(cmd.ErrOrStderr())
	if !report.Healthy {
		return exit.ErrFindings
	}
	return nil
}
