package cli

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/serve"
)

func newAgentCommand(conn *connection) *cobra.Command {
	var (
		o       serve.Agent
		common  serverFlags
		install installFlags
	)
	cmd := &cobra.Command{
		Use:     "agent",
		GroupID: groupServe,
		Short:   "Copy the log files of one node's pods, and hand them to the archiver",
		Long: `Copy the log files of the pods whose stamp asks for the archive, as they are written, and hand
each pod to the archiver when it has ended. The chart runs one on each node while the archive is on.`,
		Example: `  podlapse agent --node worker-1 --spool-dir /var/spool/podlapse`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const least = 1 << 20
			switch {
			case o.Node == "":
				return usagef("--node: give the name of the node that this runs on")
			case o.SpoolBytes < least:
				return usagef("--spool-bytes: %d is too little; give at least %d", o.SpoolBytes, least)
			case o.MaxLogBytes < 1:
				return usagef("--max-log-bytes: %d would keep nothing; give a positive number", o.MaxLogBytes)
			}
			if err := refuseNamespace(conn); err != nil {
				return err
			}
			p, err := common.process(cmd, conn, &install)
			if err != nil {
				return err
			}
			if err := p.AddAgent(o, install.namespace); err != nil {
				return err
			}
			return p.Run(cmd.Context())
		},
	}
	common.bind(cmd)
	install.bindNamespace(cmd)
	cmd.Flags().StringVar(&o.Node, "node", "", "The node that this runs on, which its token must name too")
	cmd.Flags().StringVar(&o.LogDir, "log-dir", "/var/log/pods", "The kubelet's podLogsDir")
	cmd.Flags().StringVar(&o.SpoolDir, "spool-dir", "", "Folder for logs until the archiver has them; by default the temporary one")
	cmd.Flags().Int64Var(&o.SpoolBytes, "spool-bytes", 1<<30, "The most to hold there, gzipped; namespaces share it fairly")
	bindMaxLogBytes(cmd, &o.MaxLogBytes)
	return cmd
}
