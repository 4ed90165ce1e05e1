package cli

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/command/archive"
	"podlapse.io/podlapse/cmd/internal/command/certs"
	"podlapse.io/podlapse/cmd/internal/command/explain"
	"podlapse.io/podlapse/cmd/internal/command/grep"
	"podlapse.io/podlapse/cmd/internal/command/history"
	"podlapse.io/podlapse/cmd/internal/command/hold"
	"podlapse.io/podlapse/cmd/internal/command/lint"
	"podlapse.io/podlapse/cmd/internal/command/logs"
	"podlapse.io/podlapse/cmd/internal/command/migrate"
	"podlapse.io/podlapse/cmd/internal/command/pause"
	"podlapse.io/podlapse/cmd/internal/command/plan"
	"podlapse.io/podlapse/cmd/internal/command/prune"
	"podlapse.io/podlapse/cmd/internal/command/report"
	"podlapse.io/podlapse/cmd/internal/command/restamp"
	"podlapse.io/podlapse/cmd/internal/command/serve"
	"podlapse.io/podlapse/cmd/internal/command/status"
	"podlapse.io/podlapse/cmd/internal/command/ui"
	versioncommand "podlapse.io/podlapse/cmd/internal/command/version"
	"podlapse.io/podlapse/cmd/internal/flags"
)

func newRoot(name string) *cobra.Command {
	root := &cobra.Command{
		Use:   "podlapse",
		Short: "Clean up finished pods on time, and never before their owner has read the result",
		Long: `podlapse cleans up finished Kubernetes pods. A webhook stamps a cleanup policy on
each new pod in the namespaces that have opted in, and a reaper acts on that stamp alone.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: name},
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	conn := flags.NewConnection(root)
	addGroup(root, "See what will happen, and what did:",
		plan.NewCommand(conn),
		explain.NewCommand(conn),
		status.NewCommand(conn),
		logs.NewCommand(conn),
		history.NewCommand(conn),
		grep.NewCommand(conn),
		report.NewCommand(conn),
		ui.NewCommand(conn),
		lint.NewCommand(conn),
	)
	addGroup(root, "Change it:",
		hold.NewCommand(conn),
		hold.NewReleaseCommand(conn),
		pause.NewCommand(conn),
		pause.NewResumeCommand(conn),
		restamp.NewCommand(conn),
		prune.NewCommand(conn),
		archive.NewCommand(conn),
		migrate.NewCommand(conn),
	)
	servers := []*cobra.Command{
		serve.NewWebhookCommand(conn),
		serve.NewReaperCommand(conn),
		serve.NewAgentCommand(conn),
		serve.NewRunCommand(conn),
		certs.NewCommand(conn),
	}
	if name == pluginName {
		addHidden(root, servers...)
	} else {
		addGroup(root, serversTitle, servers...)
	}
	root.AddCommand(versioncommand.NewCommand(), newOptionsCommand())
	shortenHelp(root)
	nameExamples(root, name)
	return root
}

const serversTitle = "Run podlapse:"

func newServerRoot() *cobra.Command {
	root := asProgram(&cobra.Command{Use: "podlapse-server", Short: "Run one of podlapse's servers"})
	conn := flags.NewConnection(root)
	addGroup(root, serversTitle, serve.NewWebhookCommand(conn), serve.NewReaperCommand(conn), serve.NewAgentCommand(conn))
	return root
}

// asProgram makes a command the root of a program that runs in the cluster.
func asProgram(root *cobra.Command) *cobra.Command {
	root.Version = buildVersion()
	root.SilenceUsage = true
	root.SilenceErrors = true
	root.CompletionOptions.DisableDefaultCmd = true
	return root
}
