package serve

import (
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
)

// NewAgentCommand returns "podlapse agent".
func NewAgentCommand(conn *flags.Connection) *cobra.Command {
	var (
		o       Agent
		common  flags.Server
		install flags.Install
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Copy the log files of one node's pods, and hand them to the archiver",
		Long: `Copy the log files of the pods whose stamp asks for the archive, as they are written, and hand
each pod to the archiver when it has ended. A long task's logs are sent as it goes. The chart runs
one on each node while the archive is on.`,
		Example: `  podlapse agent --node worker-1 --spool-dir /var/spool/podlapse`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const least = 1 << 20
			switch {
			case o.Node == "":
				return exit.Usagef("--node: give the name of the node that this runs on")
			case o.SpoolBytes < least:
				return exit.Usagef("--spool-bytes: %d is too little; give at least %d", o.SpoolBytes, least)
			case o.UpdatePeriod != 0 && o.UpdatePeriod < time.Second:
				return exit.Usagef("--update-period: %s is too short; give at least 1s, or 0 for no updates", o.UpdatePeriod)
			case o.MaxLogBytes < 1:
				return exit.Usagef("--max-log-bytes: %d would keep nothing; give a positive number", o.MaxLogBytes)
			}
			if err := conn.RefuseNamespace(); err != nil {
				return err
			}
			p, err := newProcess(cmd, conn, &common, &install)
			if err != nil {
				return err
			}
			if err := p.AddAgent(o, install.Namespace); err != nil {
				return err
			}
			return p.Run(cmd.Context())
		},
	}
	common.Bind(cmd)
	install.BindNamespace(cmd)
	cmd.Flags().StringVar(&o.Node, "node", "", "The node that this runs on, which its token must name too")
	cmd.Flags().StringVar(&o.LogDir, "log-dir", "/var/log/pods", "The kubelet's podLogsDir")
	cmd.Flags().StringVar(&o.SpoolDir, "spool-dir", "", "Folder for logs until the archiver has them; by default the temporary one")
	cmd.Flags().Int64Var(&o.SpoolBytes, "spool-bytes", 1<<30, "The most to hold there, gzipped; namespaces share it fairly")
	cmd.Flags().DurationVar(&o.UpdatePeriod, "update-period", 30*time.Second,
		"How often an archiver gets what is new in a running task's logs, in case the node vanishes; 0 for never")
	flags.BindMaxLogBytes(cmd, &o.MaxLogBytes)
	return cmd
}
