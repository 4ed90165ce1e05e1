package lint

import (
	"slices"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
)

type options struct {
	install flags.Install
	format  output.Format
	files   []string
	strict  bool
}

// NewCommand returns "podlapse lint".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "lint [-f] PATH...",
		Short: "Check the podlapse settings in files",
		Long: `Check the podlapse settings in files, as the validating webhook would. It needs no cluster.

The limits of a Namespace in the files apply to its objects; -n names the namespace of objects
that name none. The cluster defaults and profiles come from the flags, and from podlapse's rendered
chart if that is among the files. The exit status is 1 if there is an error, or with --strict a warning.`,
		Example: `  # Check a folder, and fail on warnings too
  podlapse lint --strict -f deploy/

  # Check what a chart renders
  helm template ./chart | podlapse lint -f -

  # Check podlapse's own defaults and profiles, and the namespaces that take them
  helm template podlapse manifests/chart -f values.yaml | podlapse lint -f - -f namespaces/`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, slices.Concat(o.files, args)) },
	}
	o.install.BindAll(cmd)
	o.install.BindRuns(cmd, "Check for an install that cleans up runs, where a run may have a hold")
	flags.BindListing(cmd, &o.format)
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "File or folder to check, or - for stdin; repeatable")
	cmd.Flags().BoolVar(&o.strict, "strict", false, "Fail on warnings too")
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, paths []string) error {
	if len(paths) == 0 {
		return exit.Usagef("there is nothing to check; pass -f with a file, a folder or - for stdin")
	}
	stamper, err := o.install.Stamper()
	if err != nil {
		return err
	}
	l := linter{Stamper: stamper, Install: &o.install, Namespace: conn.NamespaceFlag(), Progress: output.NewProgress(cmd.ErrOrStderr())}
	report, err := l.Check(cmd.Context(), paths, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if err := report.Print(cmd.OutOrStdout(), o.format); err != nil {
		return err
	}
	output.Linef(cmd.ErrOrStderr(), "%s", report.Summary())
	if report.Fails(o.strict) {
		return exit.ErrFindings
	}
	return nil
}
