// Package archiver watches pods, decides who saves each, and puts together the parts that do:
//
//	intake (an agent's delivery) ─┐
//	kubelet (pods/log) ───────────┼─► commit ─► bucket
//	runs ─────────────────────────┘
package archiver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/alert"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/archiver/holds"
	"podlapse.io/podlapse/reaper/archiver/importer"
	"podlapse.io/podlapse/reaper/archiver/intake"
	"podlapse.io/podlapse/reaper/archiver/interim"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/archiver/marks"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retention"
	"podlapse.io/podlapse/reaper/archiver/runs"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Config is what New needs.
type Config struct {
	// Client has no timeout.
	Client  *kube.Client
	Store   *store.Store
	Scratch *scratch.Space
	// Place is the whole bucket that has the Store. Its format 1 is moved, and ImportFrom is copied.
	Place      bucket.Bucket
	ImportFrom []importer.Source
	// Retention says how long a namespace's copies are kept.
	Retention retention.Resolve
	// PodlessStamp says whether to save a run that failed before it had a pod.
	PodlessStamp runs.PodlessStamp
	// RetryFor is how long a pod's reads may fail before what they have brought so far is stored.
	RetryFor time.Duration
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	EnvKey      podstate.EnvKey
	// Pod is the archiver's own. It is zero outside a cluster, where there are no agents and no sharing with other replicas.
	Pod types.NamespacedName
	// AgentNamespace is empty if there are no agents. They trust the archiver by AgentCA.
	AgentNamespace string
	AgentCA        []byte
	// AgentWait is how long a pod that has ended is left to its node's agent, or to another replica.
	AgentWait time.Duration
	// MarkRuns says that podlapse deletes runs, which then wait for their marks.
	MarkRuns bool
	// ReaperNamespace has the Lease on which a reaper asks for copies. It is empty if none does.
	ReaperNamespace string
	// Access is zero if no readers are served.
	Access server.Access
	// Alerts is nil if they are off.
	Alerts  *alert.Options
	Clock   clock.Clock
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

const (
	// flushTime fits in the 30 s that a pod has to stop, after the schedulers have drained.
	flushTime     = 20 * time.Second
	publishPeriod = 2 * time.Second
)

// Archiver holds the parts. None of them knows it.
type Archiver struct {
	config     Config
	cluster    cluster.Cluster
	namespaces *cluster.Namespaces
	metrics    *metrics.Metrics
	events     *eventlog.Log
	committer  *commit.Committer
	importer   *importer.Importer
	runs       *runs.Saver
	retention  *retention.Settings
	holds      *holds.Recorder
	upkeep     *upkeep
	health     health
	nodes      *cluster.Nodes
	interim    *interim.Copies
	receiver   *intake.Receiver
	api        *server.API
	// alerts is nil if they are off.
	alerts *alert.Alerter

	// mu guards all below. No request is made while it is held.
	mu      sync.Mutex
	fleet   *fleet
	stages  *stages
	watch   *watch
	kubelet *kubelet.Saver
}

// New prepares an Archiver and registers its metrics.
func New(config Config) *Archiver {
	a := &Archiver{config: config, cluster: cluster.Cluster{Client: config.Client}, metrics: metrics.New(config.Metrics)}
	a.namespaces = cluster.NewNamespaces(config.Clock, a.cluster.Namespace)
	a.events = newEventLog(config, a.metrics)
	failed := failureReporter(config.Log, a.metrics)
	a.retention = retention.New(retention.Config{
		Store: config.Store, Resolve: config.Retention, ReadNamespace: a.cluster.Namespace, Log: config.Log, Failed: failed,
	})
	a.holds = holds.New(holds.Config{
		Store: config.Store, Settings: a.retention, Namespaces: a.namespaces, Read: a.cluster.Object, Failed: failed,
	})
	a.importer = importer.New(importer.Config{
		Store: config.Store, Place: config.Place, Sources: config.ImportFrom, Cluster: a.cluster, Settings: a.retention,
		MayHaveEarlierReplica: func() bool { return a.fleet.mayHaveAnotherRevision() },
		Scratch:               config.Scratch, Clock: config.Clock, Log: config.Log, Failed: failed,
	})
	a.committer = commit.New(commit.Config{
		Store: config.Store, Scratch: config.Scratch, MaxLogBytes: config.MaxLogBytes, Events: a.events, Runs: a.cluster,
		EnvKey: config.EnvKey, Fetch: a.importer.Fetch, Clock: config.Clock, Log: config.Log, Metrics: a.metrics,
	})
	a.nodes = cluster.NewNodes(config.Client, func(cause error) {
		a.metrics.WatchErrors.Inc()
		config.Log.Warn("lost the watch on nodes; the loss of one may go unnoticed", "error", cause)
	})
	a.interim = interim.New(interim.Config{
		Scratch: config.Scratch, Replica: config.Pod.Name, MaxLogBytes: config.MaxLogBytes, Clock: config.Clock,
	})
	work := &tasks{marker: a.cluster, namespaces: a.namespaces, committer: a.committer, log: config.Log}
	a.stages = newStages(config, &a.mu, a.metrics, work)
	a.fleet = a.stages.delegation.fleet
	a.kubelet = kubelet.New(kubelet.Config{
		Lock: &a.mu, Cluster: a.cluster, Namespaces: a.namespaces, Committer: a.committer, Scratch: config.Scratch,
		MaxLogBytes: config.MaxLogBytes, RetryFor: config.RetryFor, Rival: a.stages.rival, Done: a.stages.finishReading,
		NodeIsLost: a.nodes.IsLost, Clock: config.Clock, Log: config.Log, Metrics: a.metrics,
	})
	a.stages.kubelet = a.kubelet
	var witness runs.Witness
	if config.Alerts != nil {
		a.alerts = a.newAlerter(failed)
		witness = a.alerts.Witness
	}
	a.runs = runs.New(runs.Config{
		Rules: config.Client.Rules(), Cluster: a.cluster, Namespaces: a.namespaces, Committer: a.committer, PodlessStamp: config.PodlessStamp,
		Mark: config.MarkRuns, IsAnothers: a.fleet.fallsToAnother, ReplicaWait: config.AgentWait, Seen: a.noteRun, Witness: witness,
		Clock: config.Clock, Log: config.Log, Metrics: a.metrics,
	})
	a.receiver = &intake.Receiver{
		Watch: deliveries{a.stages}, Cluster: a.cluster, Namespaces: a.namespaces, Committer: a.committer, Scratch: config.Scratch,
		Interim: a.interim, MaxLogBytes: config.MaxLogBytes, Clock: config.Clock, Log: config.Log, Metrics: a.metrics,
	}
	a.watch = newWatch(a.stages, podListener{
		Seen: a.notePod, Gone: a.noteGonePod, ListBegan: a.interim.BeginList, ListEnded: a.interim.EndList,
	})
	watched := watchedCluster{Cluster: a.cluster, hasListed: a.hasListed, holds: a.holds}
	a.upkeep = newUpkeep(config, watched, a.retention, a.fleet, a.committer, failed)
	a.health = health{
		stages: a.stages, runs: a.runs, store: config.Store, writes: a.committer.Health(), importer: a.importer,
		alerts: a.alerts, agentNamespace: config.AgentNamespace,
	}
	a.api = server.Handler(a.ReadConfig(config.Access))
	a.registerGauges()
	return a
}

func (a *Archiver) hasListed() bool { return a.Ready() == nil && a.runs.HasListed() }

func (a *Archiver) newAlerter(failed func(string, error)) *alert.Alerter {
	return alert.New(alert.Config{
		Options: *a.config.Alerts, Store: a.config.Store, Rules: a.config.Client.Rules(),
		Diagnose: func(ctx context.Context, runs []*archive.Record) error {
			return server.Diagnose(ctx, a.config.Store, runs)
		},
		Reader:   func() api.Reader { return a.api.OwnReader() },
		IsChosen: a.fleet.isTender, HasListed: a.hasListed, Log: a.config.Log, Metrics: a.metrics, Failed: failed,
	})
}

func (a *Archiver) registerGauges() {
	a.health.registerGauges(a.metrics)
	a.metrics.Gauge("followed_logs", "Logs of terminating pods that are being followed.", func() float64 {
		return float64(a.kubelet.Followed())
	})
	a.metrics.Gauge("spool_bytes", "Bytes that have been read and not yet stored.", func() float64 { return float64(a.config.Scratch.Used()) })
	a.metrics.Gauge("interim_pods", "Running tasks of which a copy is held.", func() float64 { return float64(a.interim.Len()) })
	a.metrics.Gauge("interim_bytes", "Bytes of those copies, gzipped.", func() float64 { return float64(a.interim.Bytes()) })
}

// newEventLog takes the kinds that own pods too, whose Events say why they deleted one.
func newEventLog(config Config, m *metrics.Metrics) *eventlog.Log {
	isWanted := func(kind stamp.Kind) bool {
		rule := config.Client.Rules().Rule(kind)
		return rule.OwnsPods() || rule.IsRun()
	}
	return eventlog.New(isWanted, func(cause error) {
		m.WatchErrors.Inc()
		config.Log.Warn("lost the watch on Events; records may lack some", "error", cause)
	})
}

func (a *Archiver) notePod(pod *corev1.Pod) {
	a.runs.NotePod(pod)
	a.interim.Observe(pod)
	if a.alerts != nil {
		a.alerts.Witness.NotePod(pod)
	}
	if podstate.MayHaveCopy(pod) {
		a.holds.Note(stamp.Pod, pod)
	}
	if podstate.IsMarked(pod) {
		a.events.Forget(eventlog.Object{Namespace: pod.Namespace, UID: pod.UID})
	}
}

func (a *Archiver) noteGonePod(last *corev1.Pod) {
	a.interim.Leave(last)
	if a.alerts != nil {
		a.alerts.Witness.NoteGonePod(last)
	}
	if podstate.MayHaveCopy(last) {
		a.holds.NoteGone(stamp.Pod, last)
	}
}

func (a *Archiver) noteRun(kind stamp.Kind, run kube.Object, gone bool) {
	if gone {
		a.holds.NoteGone(kind, run)
	} else {
		a.holds.Note(kind, run)
	}
}

// Run saves and expires until ctx ends. It then stores what it has read of the pods that are going.
func (a *Archiver) Run(ctx context.Context) {
	rechecks := &rechecker{
		wasEmptied: a.committer.Health().WasEmptied, checkAll: a.checkAllMarks, clock: a.config.Clock, log: a.config.Log, metrics: a.metrics,
	}
	var parts sync.WaitGroup
	for _, run := range []func(context.Context){a.stages.run, a.kubelet.Run, a.saveRuns, rechecks.run, a.keepPublishing, a.holds.Run} {
		parts.Go(func() { run(ctx) })
	}
	parts.Go(func() { a.events.Run(ctx, a.config.Client) })
	parts.Go(func() { a.retention.Run(ctx, a.config.Client) })
	a.fleet.start(ctx, a.config.Client, &parts)
	parts.Go(func() { a.upkeep.run(ctx) })
	parts.Go(func() { a.importer.Run(ctx) })
	if a.alerts != nil {
		parts.Go(func() { a.alerts.Run(ctx, a.config.Client) })
	}
	if a.config.ReaperNamespace != "" {
		parts.Go(func() { a.newResponder(rechecks.noteMiss).Run(ctx) })
	}
	var last sync.WaitGroup
	if a.config.AgentNamespace != "" {
		parts.Go(func() { a.nodes.Run(ctx) })
		last.Go(func() { a.rescue(ctx) })
	}
	a.watch.mirror.Run(ctx, a.config.Client)
	parts.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	last.Go(func() {
		if err := errors.Join(a.holds.Flush(ctx), a.retention.Flush(ctx)); err != nil {
			a.config.Log.Warn("could not store the latest holds and retentions", "error", err)
		}
	})
	a.kubelet.Flush(ctx)
	a.stages.flushMarks(ctx)
	last.Wait()
	a.config.Store.AwaitIndex(ctx)
}

// rescue has a flush of its own, which starts at once, since it may have to wait for the nodes.
func (a *Archiver) rescue(ctx context.Context) {
	rescuer := &intake.Rescuer{Receiver: a.receiver, Nodes: a.nodes}
	rescuer.Run(ctx)
	if err := a.interim.RemoveFiles(); err != nil {
		a.config.Log.Warn("could not remove the interim copies from the scratch space", "error", err)
	}
}

func (a *Archiver) saveRuns(ctx context.Context) {
	select {
	case <-a.watch.listed:
		a.runs.Run(ctx, a.config.Client)
	case <-ctx.Done():
	}
}

func (a *Archiver) checkAllMarks(ctx context.Context) error {
	a.runs.Recheck()
	return a.cluster.EachStampedPod(ctx, a.watch.recheck)
}

func (a *Archiver) newResponder(missed func()) *marks.Responder {
	checker := &marks.Checker{
		Cluster: a.cluster, Namespaces: a.namespaces, Copies: a.committer, Rules: a.config.Client.Rules(), Missed: missed, Log: a.config.Log,
	}
	probe := func(ctx context.Context) error {
		_, err := a.config.Store.OtherClusters(ctx)
		return err
	}
	return marks.New(marks.Config{
		Leases: a.config.Client, Namespace: a.config.ReaperNamespace, Check: checker.Check, Probe: probe, IsAnothers: a.fleet.fallsToAnother,
		Clock: a.config.Clock, Log: a.config.Log, Metrics: a.metrics,
	})
}

// keepPublishing writes the CA on the archiver's own pod, where the agents read it.
func (a *Archiver) keepPublishing(ctx context.Context) {
	if len(a.config.AgentCA) == 0 {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if a.fleet.publishedCA() == string(a.config.AgentCA) {
			return
		}
		err := a.cluster.PublishCA(ctx, a.config.Pod, a.config.AgentCA)
		if err != nil && ctx.Err() == nil {
			a.config.Log.Warn("could not write the CA on the archiver's pod, so agents cannot reach it; will retry", "error", err)
		}
	}, publishPeriod)
}

// API serves the archive to readers.
func (a *Archiver) API() *server.API { return a.api }

// ReadConfig is what serving the archive to readers needs.
func (a *Archiver) ReadConfig(access server.Access) *server.Config {
	return &server.Config{
		Store: a.config.Store, Rules: a.config.Client.Rules(), Access: access, ReadNamespace: a.cluster.Namespace, Health: a.health.check,
		IsRunning: a.runs.IsRunning, Log: a.config.Log, Requests: a.metrics.Requests, BucketErrors: a.metrics.BucketErrors,
		Imports: a.importer.Imports, Settings: a.retention, Tender: a.upkeep.tender, Cluster: a.cluster, EnvKey: a.config.EnvKey,
	}
}

// AgentHandler takes pods from the nodes' agents. It is called once, before Run.
func (a *Archiver) AgentHandler(agents authenticator.Request) (http.Handler, error) {
	return a.receiver.Handler(agents, a.config.AgentNamespace), a.interim.Reset()
}

// Ready passes once the pods have been listed. A bucket that is down does not fail it, so that readers learn why.
func (a *Archiver) Ready() error {
	select {
	case <-a.watch.listed:
		return nil
	default:
		return errors.New("the pods have not been listed yet")
	}
}
