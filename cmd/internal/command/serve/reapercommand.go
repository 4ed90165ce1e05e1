package serve

import (
	"errors"
	"math"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
)

type reaperFlags struct{ Reaper }

func (f *reaperFlags) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "Log and count what is due, and delete nothing")
	cmd.Flags().Float64Var(&f.MaxDeletesPerSecond, "max-deletes-per-second", 100, "Rate limit on deletes and evictions; 0 is unlimited")
	cmd.Flags().BoolVar(&f.LeaderElect, "leader-elect", false, "Reap only while holding the lease, so that a standby can run beside it")
	cmd.Flags().BoolVar(&f.Events, "events", true, "Report deletes as Events on the pods' owners")
}

func (f *reaperFlags) validate() error {
	if f.MaxDeletesPerSecond < 0 || math.IsNaN(f.MaxDeletesPerSecond) {
		return exit.Usagef("--max-deletes-per-second: %v is not a rate; write a positive number, or 0 for unlimited", f.MaxDeletesPerSecond)
	}
	return nil
}

// NewReaperCommand returns "podlapse reaper".
func NewReaperCommand(conn *flags.Connection) *cobra.Command {
	var (
		common  flags.Server
		install flags.Install
		o       reaperFlags
	)
	cmd := &cobra.Command{
		Use:   "reaper",
		Short: "Delete stamped pods when they are due, in all namespaces",
		Example: `  # See what would go, without deleting anything
  podlapse reaper --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(o.validate(), conn.RefuseNamespace()); err != nil {
				return err
			}
			p, err := newProcess(cmd, conn, &common, &install)
			if err != nil {
				return err
			}
			p.AddReaper(o.Reaper, install.Namespace)
			return p.Run(cmd.Context())
		},
	}
	common.Bind(cmd)
	install.BindExcluded(cmd)
	install.BindRules(cmd)
	install.BindRuns(cmd, "Delete stamped runs too, such as Jobs and PipelineRuns, and obey a hold on one")
	o.bind(cmd)
	cmd.Flags().BoolVar(&o.WaitForWebhook, "wait-for-webhook", false,
		"Delete only while the webhook's lease shows that edits reach the stamps; the webhook needs --leader-elect")
	cmd.Flags().BoolVar(&o.WaitForArchiver, "wait-for-archiver", false,
		"Delete an archived pod or run only once an archiver has confirmed its copy; the archiver needs --reaper-namespace")
	return cmd
}
