package migrate

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
)

// NewCommand returns "podlapse migrate".
func NewCommand(conn *flags.Connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Turn another tool's configuration into podlapse settings",
		Long: `Turn another tool's configuration into podlapse settings. It needs no cluster and changes nothing:
YAML goes to stdout, and notes to stderr. Where a setting has no equal, the result keeps more,
and a note says how to remove more.`,
		Example: `  podlapse migrate kube-cleanup-operator -n ci -- --keep-successful=2
  podlapse migrate argo -f workflows/`,
	}
	cmd.AddCommand(newOperatorCommand(conn), newArgoCommand(conn), newTektonCommand(conn))
	return cmd
}

func newOperatorCommand(conn *flags.Connection) *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:   "kube-cleanup-operator (-f FILE | -- FLAGS...)",
		Short: "Print the Namespace that replaces kube-cleanup-operator's flags",
		Example: `  # From its flags
  podlapse migrate kube-cleanup-operator -- --namespace=ci --legacy-mode=false --delete-failed-after=24h

  # From its Deployment; -n names the namespace if the flags do not
  kubectl get deployment cleanup-operator -o yaml | podlapse migrate kube-cleanup-operator -n ci -f -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := migrateOperator(cmd, paths, args, conn.NamespaceFlag())
			if err != nil {
				return err
			}
			return result.Print(cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "File or folder with its Deployment, or - for stdin; repeatable")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return exit.Usagef("%w; kube-cleanup-operator's own flags go after --", err)
	})
	return cmd
}

func migrateOperator(cmd *cobra.Command, paths, args []string, namespace string) (*Result, error) {
	switch {
	case len(paths) > 0 && len(args) > 0:
		return nil, exit.Usagef("pass either -f or flags after --, not both")
	case len(paths) > 0:
		return OperatorFiles(paths, cmd.InOrStdin(), namespace)
	case cmd.ArgsLenAtDash() != 0:
		return nil, exit.Usagef("pass -f with the operator's Deployment, or its flags after --; a bare -- stands for its defaults")
	}
	result, err := OperatorFlags(args, namespace)
	if err != nil {
		return nil, exit.Usage(err)
	}
	return result, nil
}

func newArgoCommand(conn *flags.Connection) *cobra.Command {
	return fromFiles(conn, Argo, &cobra.Command{
		Use:   "argo [-f] PATH...",
		Short: "Print Argo's workflows and templates with podGC and ttlStrategy replaced by podlapse settings",
		Long: `Print each Workflow, WorkflowTemplate, ClusterWorkflowTemplate and CronWorkflow whole, and
each Sensor that embeds one, without podGC and ttlStrategy, and with their policy as annotations on the
Workflow or in workflowMetadata. Pass the templates and the controller's ConfigMap too, since workflows inherit from them.
First comes a Namespace that keeps everything else, for each one that the files or -n name.
It reports a file that it cannot read, goes on, and then exits with 1.`,
		Example: `  kubectl get configmap workflow-controller-configmap -n argo -o yaml > controller.yaml
  kubectl get workflowtemplates,cronworkflows -n ci -o yaml | podlapse migrate argo -f controller.yaml -f -`,
	})
}

func newTektonCommand(conn *flags.Connection) *cobra.Command {
	return fromFiles(conn, Tekton, &cobra.Command{
		Use:     "tekton [-f] PATH...",
		Aliases: []string{"tekton-pruner"},
		Short:   "Print the Namespaces that replace the settings of Tekton's pruner",
		Long: `Print the Namespaces that replace the settings of Tekton's pruner. It reads the pruner's ConfigMaps,
a TektonConfig or TektonPruner, and Namespaces with the operator's prune annotations.
The cluster-wide settings go to the namespace of -n. If a file cannot be read, it prints nothing.`,
		Example: `  kubectl get tektonconfig,namespaces -o yaml | podlapse migrate tekton -n ci -f -
  kubectl get configmaps -A -l app.kubernetes.io/part-of=tekton-pruner -o yaml | podlapse migrate tekton -n ci -f -`,
	})
}

type fileMigration func(paths []string, stdin io.Reader, namespace string) (*Result, error)

func fromFiles(conn *flags.Connection, convert fileMigration, cmd *cobra.Command) *cobra.Command {
	var paths []string
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(paths)+len(args) == 0 {
			return exit.Usagef("there is nothing to migrate; pass -f with a file, a folder or - for stdin")
		}
		result, err := convert(slices.Concat(paths, args), cmd.InOrStdin(), conn.NamespaceFlag())
		if err != nil {
			return err
		}
		return result.Print(cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "File or folder to read, or - for stdin; repeatable")
	return cmd
}
