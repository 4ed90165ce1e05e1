package serve

import (
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/webhook/restamp"
)

type webhookOptions struct {
	server      flags.Server
	install     flags.Install
	leaderElect bool
	Webhook
}

// NewWebhookCommand returns "podlapse webhook".
func NewWebhookCommand(conn *flags.Connection) *cobra.Command {
	var o webhookOptions
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Stamp pods, keep their stamps and holds up to date, and validate settings",
		Example: `  # Serve with a renewable certificate, and keep failed pods for two days by default
  podlapse webhook --cert-dir /etc/podlapse/tls --default failed-delay=2d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.server.Bind(cmd)
	o.install.BindAll(cmd)
	o.install.BindRuns(cmd, "Stamp runs too, such as Jobs and PipelineRuns, and admit a hold on one")
	cmd.Flags().StringVar(&o.Listen, "listen", ":9443", "Address for admission requests")
	cmd.Flags().StringVar(&o.CertDir, "cert-dir", "", "Folder with tls.crt and tls.key, which are reloaded when they change (required)")
	cmd.Flags().DurationVar(&o.ShutdownDelay, "shutdown-delay", 5*time.Second, "How long to go on serving, unready, after a signal to stop")
	cmd.Flags().BoolVar(&o.leaderElect, "leader-elect", false,
		"Keep stamps up to date only while holding the lease, so that one replica does it")
	cmd.Flags().StringVar(&o.SettingsDigest, "settings-digest", "",
		"Set by the chart, so that an old replica that restarts during a rollout knows that its settings are old")
	bindBackfill(cmd, &o.Webhook)
	return cmd
}

func bindBackfill(cmd *cobra.Command, o *Webhook) {
	cmd.Flags().DurationVar(&o.BackfillInterval, "backfill-interval", restamp.DefaultBackfillInterval,
		"Longest time between two tries to stamp an existing pod; 0 leaves alone the pods that have no live stamp")
}

func checkBackfill(o Webhook) error {
	if o.BackfillInterval < 0 {
		return exit.Usagef("--backfill-interval: %s is negative; give a length such as 10m, or 0", o.BackfillInterval)
	}
	return nil
}

func (o *webhookOptions) run(cmd *cobra.Command, conn *flags.Connection) error {
	p, err := newProcess(cmd, conn, &o.server, &o.install)
	if err != nil {
		return err
	}
	if o.CertDir == "" {
		return exit.Usagef(`--cert-dir is required; "podlapse certs" can make its files`)
	}
	if err := checkBackfill(o.Webhook); err != nil {
		return err
	}
	if o.leaderElect {
		o.LeaseNamespace = o.install.Namespace
	}
	return p.RunWebhook(cmd.Context(), o.Webhook)
}
