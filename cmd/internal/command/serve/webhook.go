package serve

import (
	"context"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/lookup"
	"podlapse.io/podlapse/webhook/restamp"
)

// Webhook holds the webhook's flags.
type Webhook struct {
	Listen, CertDir string
	ShutdownDelay   time.Duration
	// BackfillInterval is as in a restamp.Config.
	// SettingsDigest is that of the settings which the chart has published with this replica, or empty.
	SettingsDigest   string
	BackfillInterval time.Duration
	// LeaseNamespace, if set, has the lease that a replica must hold to keep stamps up to date.
	LeaseNamespace string
}

// RunWebhook serves admission with the certificate in a folder.
func (p *Process) RunWebhook(ctx context.Context, o Webhook) error {
	// The caches and the certificate have to outlast the shutdown delay.
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	certificate, err := server.WatchCertificate(lifetime, o.CertDir, p.Log)
	if err != nil {
		return err
	}
	if _, err := p.addAdmission(lifetime, o, certificate); err != nil {
		return err
	}
	return p.Run(ctx)
}

func (p *Process) addAdmission(lifetime context.Context, o Webhook, certificate *server.Certificate) (*server.HTTPS, error) {
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	context.AfterFunc(lifetime, func() { listener.Close() })
	caches := lookup.NewCached(lifetime, p.client, p.Log)
	p.Stamper.Lookup = caches
	handler, err := webhook.NewHandler(webhook.Config{Stamper: p.Stamper, Log: p.Log, Metrics: p.registry, Now: time.Now})
	if err != nil {
		return nil, err
	}
	admission := &server.HTTPS{Listener: listener, Handler: handler, Certificate: certificate, ShutdownDelay: o.ShutdownDelay, Log: p.Log}
	p.registry.MustRegister(certificate.Collector())
	p.checks = append(p.checks, admission.Ready, certificate.Ready, caches.Ready)
	p.tasks = append(p.tasks, admission.Run)
	p.addRestampLoop(o, caches)
	p.Log.Info("serving admission", "address", listener.Addr().String(), "version", p.Version)
	return admission, nil
}

// addRestampLoop never ends the process: a replica that loses the lease has admission to serve.
func (p *Process) addRestampLoop(o Webhook, caches *lookup.Cached) {
	progress := p.newProgress(o.LeaseNamespace, o.SettingsDigest)
	loop := restamp.New(restamp.Config{
		Report:           progress.report,
		Client:           p.client,
		Stamper:          p.Stamper,
		Caches:           caches,
		BackfillInterval: o.BackfillInterval,
		Log:              p.Log,
		Metrics:          p.registry,
	})
	work := func(ctx context.Context) {
		p.Log.Info("keeping stamps and holds up to date")
		loop.Run(ctx)
	}
	lead := func(ctx context.Context) {
		if caches.Ready() != nil {
			return
		}
		if o.LeaseNamespace == "" {
			work(ctx)
			return
		}
		lease := &server.Lease{Name: stamp.WebhookLease, Annotate: progress.annotate}
		if err := lease.Lead(ctx, p.Config, o.LeaseNamespace, work); err != nil {
			p.Log.Warn("no longer keeping stamps and holds up to date; standing by", "error", err)
		}
	}
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		wait.UntilWithContext(ctx, lead, 100*time.Millisecond)
		return nil
	})
}
