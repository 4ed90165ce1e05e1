package cli

import (
	"errors"
	"math"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/serve"
)

type reaperFlags struct{ serve.Reaper }

func (f *reaperFlags) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "Log and count what is due, and delete nothing")
	cmd.Flags().Float64Var(&f.MaxDeletesPerSecond, "max-deletes-per-second", 100, "Rate limit on deletes and evictions; 0 is unlimited")
	cmd.Flags().BoolVar(&f.LeaderElect, "leader-elect", false, "Reap only while holding the lease, so that a standby can run beside it")
	cmd.Flags().BoolVar(&f.Events, "events", true, "Report deletes as Events on the pods' owners")
}

func (f *reaperFlags) validate() error {
	if f.MaxDeletesPerSecond < 0 || math.IsNaN(f.MaxDeletesPerSecond) {
		return usagef("--max-deletes-per-second: %v is not a rate; write a positive number, or 0 for unlimited", f.MaxDeletesPerSecond)
	}
	return nil
}

func newReaperCommand(conn *connection) *cobra.Command {
	var (
		common  serverFlags
		install installFlags
		flags   reaperFlags
	)
	cmd := &cobra.Command{
		Use:     "reaper",
		GroupID: groupServe,
		Short:   "Delete stamped pods when they are due, in all namespaces",
		Example: `  # See what would go, without deleting anything
  podlapse reaper --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(flags.validate(), refuseNamespace(conn)); err != nil {
				return err
			}
			p, err := common.process(cmd, conn, &install)
			if err != nil {
				return err
			}
			p.AddReaper(flags.Reaper, install.namespace)
			return p.Run(cmd.Context())
		},
	}
	common.bind(cmd)
	install.bindExcluded(cmd)
	install.bindRules(cmd)
	install.bindRuns(cmd, "Delete stamped runs too, such as Jobs and PipelineRuns, and obey a hold on one")
	flags.bind(cmd)
	cmd.Flags().BoolVar(&flags.WaitForWebhook, "wait-for-webhook", false,
		"Delete only while the webhook's lease shows that edits reach the stamps; the webhook needs --leader-elect")
	return cmd
}

// refuseNamespace keeps anyone from believing that -n confines the deletes.
func refuseNamespace(conn *connection) error {
	if conn.namespaceFlag() != "" {
		return usagef("this command works in every namespace that has opted in, so it takes no --namespace")
	}
	return nil
}
