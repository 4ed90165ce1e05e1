package pause

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/reaper/stamp"
)

// NewCommand returns "podlapse pause".
func NewCommand(conn *flags.Connection) *cobra.Command {
	return brakeCommand(conn, true, &cobra.Command{
		Use:   "pause [NAMESPACE]...",
		Short: "Stop all deletes in a namespace",
		Long: `Stop all deletes and evictions in a namespace, within a second. It writes the label
podlapse.io/paused=true and nothing else. Pods are still stamped and archived.`,
		Example: `  # Put the brake on
  podlapse pause -n ci`,
	})
}

// NewResumeCommand returns "podlapse resume".
func NewResumeCommand(conn *flags.Connection) *cobra.Command {
	return brakeCommand(conn, false, &cobra.Command{
		Use:   "resume [NAMESPACE]...",
		Short: "End a namespace's pause",
		Long:  `End a namespace's pause. All that fell due meanwhile goes at once.`,
		Example: `  # Take the brake off
  podlapse resume -n ci`,
	})
}

func brakeCommand(conn *flags.Connection, paused bool, cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = conn.CompleteNamespaces
	cmd.RunE = func(cmd *cobra.Command, namespaces []string) error {
		if len(namespaces) > 0 && conn.NamespaceFlag() != "" {
			return exit.Usagef("give the namespace as an argument or with -n, and not both")
		}
		for _, name := range namespaces {
			if len(validation.IsDNS1123Label(name)) > 0 {
				return exit.Usagef(`%s is not a namespace's name; to keep a pod or a run, see "podlapse hold"`, stamp.Quote(name))
			}
		}
		t, err := new(flags.Scope).Target(cmd, conn, &flags.Install{})
		if err != nil {
			return err
		}
		if len(namespaces) == 0 {
			namespaces = []string{t.Namespace}
		}
		return setPaused(cmd.Context(), t.Client, namespaces, paused, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}
