// Package reaper watches stamped pods, keeps a timer for each deadline, and
// deletes a pod when its verdict says so. It can do the same for runs. It stores
// nothing: a restart rebuilds every timer from the pods.
package reaper

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/internal/copycheck"
	"podlapse.io/podlapse/reaper/internal/events"
	"podlapse.io/podlapse/reaper/internal/ownercache"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

// Cluster is the part of a kube.Client that the reaper needs.
type Cluster interface {
	kube.Follower
	facts.Cluster
	Get(ctx context.Context, q kube.Query, name string) (kube.Object, error)
	Delete(ctx context.Context, target kube.Target) error
	Evict(ctx context.Context, pod kube.Target, dryRun bool) error
	CreateEvent(ctx context.Context, event *corev1.Event) error
	ClockOffset() time.Duration
}

// Config is what New needs.
type Config struct {
	Cluster Cluster
	Rules   *owners.Table
	// Leading is asked before each request whether the lease still holds.
	Leading func() bool
	// Excluded lists the namespaces that count as opted out, whatever their label says.
	Excluded []string
	// WaitForWebhook deletes only what the restamp loop's progress covers. That comes from the
	// webhook's lease in LeaseNamespace or, if that is empty, by SetProgress.
	WaitForWebhook bool
	LeaseNamespace string
	// ArchiverLeases, if set, deletes what is archived only once an archiver has confirmed its copy, on a lease in ArchiverNamespace.
	ArchiverLeases    copycheck.Leases
	ArchiverNamespace string
	// Runs turns on the clean-up of runs.
	Runs bool
	// DryRun logs and counts what is due, and deletes nothing.
	DryRun bool
	// MaxDeletesPerSecond is unlimited if zero.
	MaxDeletesPerSecond float64
	// Events turns on Kubernetes Events on the owners of deleted pods.
	Events  bool
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Reaper deletes pods on time. Run it once.
type Reaper struct {
	config  Config
	clock   clock.WithTicker
	reader  *facts.Reader
	metrics *metrics
	events  *events.Recorder
	// heartbeat is when the process was last seen running.
	heartbeat atomic.Pointer[time.Time]
	// lifetime and tasks are those of Run.
	lifetime context.Context
	tasks    sync.WaitGroup
	// confirming bounds the reads that confirm a pod's removal.
	confirming chan struct{}

	// mu guards all below. No request is made while it is held.
	mu sync.Mutex
	// The two mirrors are disjoint by phase, so no pod is ranked twice.
	finished, unfinished *podMirror
	namespaces           *namespaces
	owners               *ownercache.Cache[*record]
	runs                 *runs
	webhook              *webhookWait
	archiver             archiverWait
	groups               verdict.Groups
	scheduler            *schedule.Scheduler[*record]
	// unconfirmed holds the deletes that may have been carried out, or that finalizers hold up.
	unconfirmed map[*record]*deletion
}

// New prepares a Reaper and registers its metrics.
func New(config Config) *Reaper { return newReaper(config, clock.RealClock{}) }

// Only an unlimited rate or a slow API server keeps this many workers busy. With
// fewer, its writes to etcd batch less well: 16 drain a fifth slower.
const (
	workers = 64
	// reserve is what a namespace has while the deletes of another hang.
	reserve    = 8
	confirmers = 4
)

func newReaper(config Config, ownClock clock.WithTicker) *Reaper {
	r := &Reaper{
		config:      config,
		clock:       serverClock{ownClock, config.Cluster.ClockOffset},
		reader:      facts.NewReader(config.Cluster, config.Rules),
		confirming:  make(chan struct{}, confirmers),
		unconfirmed: map[*record]*deletion{},
	}
	r.scheduler = schedule.New(schedule.Config[*record]{
		Clock:     r.clock,
		Lock:      &r.mu,
		Workers:   workers,
		Reserve:   reserve,
		PerSecond: config.MaxDeletesPerSecond,
		Wake:      r.reconcile,
		Start:     r.startDelete,
	})
	r.scheduler.Suspend(true)
	r.owners = ownercache.New(ownercache.Config[*record]{
		Follower:    config.Cluster,
		Reader:      r.reader,
		Rules:       config.Rules,
		Clock:       r.clock,
		Log:         config.Log,
		Lock:        &r.mu,
		Go:          r.start,
		Changed:     r.reconcile,
		WatchFailed: func() { r.metrics.failed(opWatchOwners) },
		ReadFailed:  func() { r.metrics.failed(opReadOwner) },
	})
	r.finished = r.newPodMirror(finishedPods)
	r.unfinished = r.newPodMirror(unfinishedPods)
	r.namespaces = newNamespaces(r)
	r.runs = newRuns(r)
	r.webhook = newWebhookWait(r)
	r.archiver = newArchiverWait(r)
	r.events = events.New(r.clock, r.writeEvent)
	r.metrics = newMetrics(config.Metrics, r.collectGauges)
	return r
}

// Run reaps until ctx ends, and returns when its last delete has been logged.
func (r *Reaper) Run(ctx context.Context) {
	r.lifetime = ctx
	r.heartbeat.Store(new(time.Now()))
	r.start(r.owners.Run)
	for _, mirror := range r.mirrors() {
		r.start(func(ctx context.Context) { mirror.Run(ctx, r.config.Cluster) })
	}
	if r.archiver.checker != nil {
		r.start(r.archiver.checker.Run)
	}
	r.start(r.beat)
	r.start(r.scheduler.Run)
	r.start(r.events.Run)
	r.tasks.Wait()
}

// start runs a task that ends with Run.
func (r *Reaper) start(task func(context.Context)) { r.tasks.Go(func() { task(r.lifetime) }) }

// mirror is a kube.Mirror, whatever it holds.
type mirror interface {
	Run(context.Context, kube.Follower)
	Relist()
}

// mirrors lists those that last as long as the reaper.
func (r *Reaper) mirrors() []mirror {
	all := []mirror{r.finished, r.unfinished, r.namespaces.mirror}
	if r.webhook.lease != nil {
		all = append(all, r.webhook.lease)
	}
	for _, kind := range r.runs.kinds {
		all = append(all, kind.mirror)
	}
	return all
}

// Synced reports whether the reaper has an up-to-date view of the pods and the namespaces.
func (r *Reaper) Synced() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.synced()
}

// synced must hold for any delete. A pod that has gone unseen would still count in its
// group, and push another past the cap. A namespace could be paused or opt out unseen.
func (r *Reaper) synced() bool {
	return r.finished.State() == kube.Current && r.unfinished.State() == kube.Current && r.namespaces.mirror.State() == kube.Current
}

func (r *Reaper) suspendUnlessSynced(kube.MirrorState) { r.scheduler.Suspend(!r.synced()) }

// watchFailed returns a mirror's Failed.
func (r *Reaper) watchFailed(op operation, message string, attrs ...slog.Attr) func(error) {
	return func(cause error) {
		r.metrics.failed(op)
		r.config.Log.LogAttrs(r.lifetime, slog.LevelWarn, message, append(attrs, slog.String("error", cause.Error()))...)
	}
}
