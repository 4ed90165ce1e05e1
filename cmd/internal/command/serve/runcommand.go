package serve

import (
	"errors"
	"net/url"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
)

type runOptions struct {
	server  flags.Server
	install flags.Install
	reaper  reaperFlags
	reap    bool
	url     string
	Local
}

// NewRunCommand returns "podlapse run".
func NewRunCommand(conn *flags.Connection) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the webhook and the reaper in one process, outside the cluster",
		Long: `Run the webhook and the reaper in one process, outside the cluster.

It makes its own certificate, registers the shipped webhook configurations, and removes them
on a clean exit. It is ready once the API server has called it. It refuses to replace an
install in the cluster.`,
		Example: `  # On a control plane that runs on this machine
  podlapse run

  # On a cluster in a container, which reaches this machine by another name
  podlapse run --listen 0.0.0.0:9443 --url https://host.docker.internal:9443`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.server.Bind(cmd)
	o.install.BindAll(cmd)
	o.install.BindRuns(cmd, "Stamp and delete runs too, such as Jobs and PipelineRuns")
	o.reaper.bind(cmd)
	cmd.Flags().BoolVar(&o.reap, "reaper", true, "Run the reaper; with --reaper=false pods are only stamped")
	cmd.Flags().StringVar(&o.Listen, "listen", "127.0.0.1:0", "Address for admission requests; port 0 picks a free one")
	cmd.Flags().StringVar(&o.url, "url", "", "URL at which the API server reaches --listen, if that is not the same address")
	cmd.Flags().StringVar(&o.CertDir, "cert-dir", "", "Folder with ca.crt, tls.crt and tls.key, to use in place of a new certificate")
	bindBackfill(cmd, &o.Webhook)
	return cmd
}

func (o *runOptions) run(cmd *cobra.Command, conn *flags.Connection) error {
	if err := errors.Join(o.reaper.validate(), checkBackfill(o.Webhook), conn.RefuseNamespace()); err != nil {
		return err
	}
	p, err := newProcess(cmd, conn, &o.server, &o.install)
	if err != nil {
		return err
	}
	if o.url != "" {
		o.URL, err = url.Parse(o.url)
		if err != nil || o.URL.Scheme != "https" || o.URL.Hostname() == "" {
			return exit.Usagef("--url: %q is not an https URL, such as https://host.docker.internal:9443", o.url)
		}
	}
	if o.reap {
		o.reaper.BesideWebhook = true
		p.AddReaper(o.reaper.Reaper, o.install.Namespace)
	}
	return p.RunLocal(cmd.Context(), o.Local)
}
