// Package serve has the commands webhook, reaper, agent and run, which put a process together from the same parts.
// The last has the webhook and the reaper in one, for a cluster with no install.
package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/reaper"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
)

// Process collects parts, and then runs them.
type Process struct {
	Log           *slog.Logger
	Config        *rest.Config
	Stamper       *webhook.Stamper
	Version       string
	MetricsListen string

	client   *kube.Client
	registry *prometheus.Registry
	tasks    []func(context.Context) error
	checks   []server.Check
	// reaper is nil unless the process has one.
	reaper *reaper.Reaper
}

// newProcess makes no request.
func newProcess(cmd *cobra.Command, conn *flags.Connection, common *flags.Server, install *flags.Install) (_ *Process, err error) {
	p := &Process{Version: cmd.Root().Version, MetricsListen: common.MetricsListen}
	p.Log, err = common.Logger(cmd)
	if err != nil {
		return nil, err
	}
	p.Stamper, err = install.ServerStamper()
	if err != nil {
		return nil, err
	}
	p.Config, err = conn.RESTConfig()
	if err != nil {
		return nil, err
	}
	// A timeout would cut every watch short. Each other request has its own deadline.
	p.Config.Timeout = 0
	p.registry = server.NewRegistry(p.Version)
	p.Config.Wrap(kube.LimitReadAhead(0))
	p.client, err = kube.New(p.Config, p.Stamper.Resolver.Rules())
	return p, err
}

// Run returns when every part has. The first to fail ends the others.
func (p *Process) Run(ctx context.Context) error {
	stop, err := server.Monitor(p.MetricsListen, p.registry, p.Log, p.checks...)
	if err != nil {
		return err
	}
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range p.tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

// Reaper holds the reaper's flags.
type Reaper struct {
	DryRun, LeaderElect, Events bool
	MaxDeletesPerSecond         float64
	WaitForWebhook              bool
	WaitForArchiver             bool
	// BesideWebhook says that the webhook to wait for is in this process.
	BesideWebhook bool
}

// AddReaper adds a reaper, whose lease is in leaseNamespace.
func (p *Process) AddReaper(o Reaper, leaseNamespace string) {
	server.PaceGC(server.SmallHeap)
	lease := &server.Lease{Name: stamp.ReaperLease}
	config := reaper.Config{
		WaitForWebhook:      o.WaitForWebhook || o.BesideWebhook,
		Cluster:             p.client,
		Rules:               p.client.Rules(),
		Leading:             func() bool { return !o.LeaderElect || lease.Held() },
		Excluded:            append([]string{metav1.NamespaceSystem}, p.Stamper.Excluded...),
		Runs:                p.Stamper.Resolver.Runs(),
		DryRun:              o.DryRun,
		MaxDeletesPerSecond: o.MaxDeletesPerSecond,
		Events:              o.Events,
		Log:                 p.Log,
		Metrics:             p.registry,
	}
	if o.WaitForWebhook {
		config.LeaseNamespace = leaseNamespace
	}
	if o.WaitForArchiver {
		config.ArchiverLeases = p.client
		config.ArchiverNamespace = leaseNamespace
	}
	r := reaper.New(config)
	p.reaper = r
	lease.Annotate = func(meta *metav1.ObjectMeta, holder string) { p.publishWaits(o, meta, holder) }
	var standby atomic.Bool
	standby.Store(o.LeaderElect)
	work := func(ctx context.Context) {
		standby.Store(false)
		p.Log.Info("reaping", "dryRun", o.DryRun, "maxDeletesPerSecond", o.MaxDeletesPerSecond, "version", p.Version)
		r.Run(ctx)
	}
	// A standby is ready, or a rolling update could never replace the leader.
	p.checks = append(p.checks, func() error {
		if !standby.Load() && !r.Synced() {
			return errors.New("the reaper has no up-to-date view of the pods and namespaces; its log says why")
		}
		return nil
	})
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		if !o.LeaderElect {
			work(ctx)
			return nil
		}
		if err := lease.Lead(ctx, p.Config, leaseNamespace, work); err != nil {
			return fmt.Errorf("%w; exiting so that a restart can stand by", err)
		}
		return nil
	})
}

// publishWaits tells the commands why a pod stays. It names the holder, since the next one may not wait.
func (p *Process) publishWaits(o Reaper, lease *metav1.ObjectMeta, holder string) {
	if o.WaitForWebhook {
		metav1.SetMetaDataAnnotation(lease, stamp.WaitsAnnotation, holder)
	}
	if !o.WaitForArchiver {
		return
	}
	encoded, err := json.Marshal(stamp.CopyProgress{Holder: holder, Progress: p.reaper.CopyProgress()})
	if err != nil {
		p.Log.Error("cannot report which deletes wait for the archiver", "error", err)
		return
	}
	metav1.SetMetaDataAnnotation(lease, stamp.CopyProgressAnnotation, string(encoded))
}
