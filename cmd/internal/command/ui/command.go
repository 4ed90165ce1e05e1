// Package ui is the command that serves the page on the user's machine.
package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/cmd/internal/ui"
	"podlapse.io/podlapse/cmd/internal/ui/loopback"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
)

type options struct {
	install flags.Install
	archive flags.Archive
	port    uint16
	open    bool
}

// NewCommand returns "podlapse ui".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "ui [POD | KIND/NAME]",
		Short: "Show failures, logs and what goes next in a browser",
		Long: `Serve a page on this machine, print its link, and open it where there is a browser. It runs until Ctrl-C.
The page reads with your rights, and changes nothing. Without an archive it shows what is still in the cluster.

The link has a secret, which becomes a cookie. After that, links with no secret work in that browser too.`,
		Example: `  # What failed last night?
  podlapse ui -n ci

  # One run
  podlapse ui job/nightly-29471 -n ci`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.install.BindExcluded(cmd)
	o.install.BindRules(cmd)
	o.archive.Bind(cmd)
	cmd.Flags().Uint16Var(&o.port, "port", loopback.UsualPort, "Port on 127.0.0.1, or 0 for any")
	cmd.Flags().BoolVar(&o.open, "open", true, "Open the link in a browser, if there is a terminal and a desktop")
	exit.OnInterrupt(cmd, exit.ShutsDown)
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	at, err := o.archive.Location(&o.install)
	if err != nil {
		return err
	}
	conn.Quiet = true
	t, err := new(flags.Scope).InstalledTarget(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	output.Warn(cmd.ErrOrStderr(), t.Warnings(cmd.Context(), false)...)
	first, err := firstPage(conn, t, args)
	if err != nil {
		return err
	}
	server, err := o.listen(cmd)
	if err != nil {
		return err
	}
	at.Warn = func(text string) { output.Warn(cmd.ErrOrStderr(), text) }
	connect := client.Connector(cmd.Context(), t.Client, at)
	pages := &ui.Pages{
		Rules: t.Client.Rules(), InstallNamespace: o.install.Namespace,
		Archive: func(*http.Request) (api.Reader, error) { return connect() },
		Cluster: &ui.Cluster{
			Client: t.Client, Stamper: t.Stamper, Namespace: t.Namespace,
			Name: cmp.Or(conn.ContextName(), t.Client.Config().Host), Command: cmd.Root().DisplayName(), Flags: conn.ClusterFlags(),
			ArchiveFlags: typedFlags(cmd, "install-namespace", "archive-url", "archive-ca"),
		},
	}
	fmt.Fprintln(cmd.OutOrStdout(), server.Link(first))
	output.Linef(cmd.ErrOrStderr(), "Serving until Ctrl-C. Keep this link to yourself; the addresses that it leads to are safe to send.")
	if o.open && output.IsTerminal(cmd.OutOrStdout()) && loopback.HasBrowser() {
		remove, err := loopback.Open(server.Link(first))
		if err != nil {
			return err
		}
		defer remove()
	}
	return server.Serve(cmd.Context(), pages.Handler(), ui.Locked())
}

func typedFlags(cmd *cobra.Command, names ...string) (typed []string) {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed {
			typed = append(typed, "--"+name+"="+flag.Value.String())
		}
	}
	return typed
}

// firstPage is the list of namespaces, unless the command line names one or something in one.
func firstPage(conn *flags.Connection, t flags.Target, args []string) (string, error) {
	switch {
	case len(args) > 0:
		object, err := flags.ParseObject(args[0], t.Client.Rules())
		return path.Join("/ns", t.Namespace, strings.ToLower(string(object.Kind)), object.Name), err
	case conn.NamespaceFlag() != "":
		return path.Join("/ns", t.Namespace), nil
	}
	return "/", nil
}

func (o *options) listen(cmd *cobra.Command) (*loopback.Server, error) {
	server, err := loopback.Listen(o.port)
	switch {
	case err == nil:
		return server, nil
	case cmd.Flags().Changed("port"):
		return nil, fmt.Errorf("--port: %w", err)
	}
	output.Linef(cmd.ErrOrStderr(), "warning: port %d is taken, so links from other tools will not lead to this page", o.port)
	return loopback.Listen(0)
}
