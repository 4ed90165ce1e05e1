// Package archiver saves pods' logs, and runs, when they finish, and removes them when they are old.
// A log is first read to the spool, and then stored, so that neither step waits for the other.
package archiver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Config is what New needs.
type Config struct {
	// Client has no timeout.
	Client *kube.Client
	Store  *store.Store
	Spool  *scratch.Spool
	// Retention is how long a saved pod is kept.
	Retention stamp.Duration
	// RetryFor is how long a pod's reads may fail before what they have brought so far is stored.
	RetryFor time.Duration
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	// Pod is the archiver's own. It is zero outside a cluster, where there are no agents and no sharing with other replicas.
	Pod types.NamespacedName
	// AgentNamespace is empty if there are no agents. They trust the archiver by AgentCA.
	AgentNamespace string
	AgentCA        []byte
	// AgentWait is how long a pod that has ended is left to its node's agent, or to another replica.
	AgentWait time.Duration
	// MarkRuns says that podlapse deletes runs, which then wait for their marks.
	MarkRuns bool
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Workers is how many finished pods are read at once, and how many are stored.
const Workers = 16

// The bounds of the archiver's memory. Of the first two, one namespace gets half.
const (
	// maxFollows is how many running containers are followed. Any more are read again and again.
	maxFollows = 6400
	// maxHeld is how many finished pods may have been read and not yet stored.
	maxHeld = 1000
	// maxUntried is how far the backlog's reads run ahead of the bucket.
	maxUntried = 2 * Workers
	// maxGone is how many pods that have gone may wait to be stored.
	maxGone = 10_000
)

// Archiver is a sink for all stamped pods, as a kube.Sink is. It keeps only those that have yet to be saved.
type Archiver struct {
	config        Config
	cluster       cluster
	metrics       *metrics
	namespaces    *namespaces
	follows, held *scratch.Budget
	turnstile     *turnstile
	// followed wakes the task that tends the jobs in toFollow.
	followed chan struct{}
	events   *eventlog.Log
	runs     *runs
	// podsListed is closed after the first list.
	podsListed chan struct{}
	// writing has the UIDs of the pods that are being stored.
	writing sync.Map

	// mu guards all below. No request is made while it is held.
	mu              sync.Mutex
	jobs            map[types.UID]*job
	fleet           *fleet
	conduct         conduct
	schedulers      map[stage]*schedule.Scheduler[*job]
	toFollow        []*job
	list            uint32
	listing, synced bool
	gone, untried   int
	// witness is a pod that the bucket is known to have. If that goes, the bucket may be a new one.
	witness archive.Folder
	// bucketFault is how the latest try at storing failed.
	bucketFault error
}

// New prepares an Archiver and registers its metrics.
func New(config Config) *Archiver {
	a := &Archiver{
		config: config, cluster: cluster{config.Client}, jobs: map[types.UID]*job{}, followed: make(chan struct{}, 1),
		follows: scratch.NewBudget(maxFollows), held: scratch.NewBudget(maxHeld), turnstile: newTurnstile(), conduct: newConduct(),
	}
	a.namespaces = newNamespaces(a.cluster.namespace)
	scheduler := func(reserve int) *schedule.Scheduler[*job] {
		return schedule.New(schedule.Config[*job]{
			Clock: clock.RealClock{}, Lock: &a.mu, Workers: Workers, Reserve: reserve, Start: a.start,
			Wake: func(j *job, _ time.Time) { a.queue(j) },
		})
	}
	a.schedulers = map[stage]*schedule.Scheduler[*job]{
		delegated: scheduler(1), urgent: scheduler(4), backlog: scheduler(1), storing: scheduler(1),
	}
	a.podsListed = make(chan struct{})
	a.events = eventlog.New(a.wantsEventsOf, func(cause error) {
		a.metrics.errors.WithLabelValues(opWatch).Inc()
		config.Log.Warn("lost the watch on Events; records may lack some", "error", cause)
	})
	a.runs = newRuns(a)
	a.fleet = newFleet(config, &a.mu, a.reconsider)
	a.metrics = newMetrics(a)
	return a
}

// Run saves and expires until ctx ends. It then stores what it has read of the pods that are going.
func (a *Archiver) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, scheduler := range a.schedulers {
		tasks.Go(func() { scheduler.Run(ctx) })
	}
	for _, task := range []func(context.Context){
		a.keepFollowing, a.keepExpiring, a.keepListing, a.keepMeasuring, a.keepWitnessing, a.keepPublishing, a.runs.follow,
	} {
		tasks.Go(func() { task(ctx) })
	}
	tasks.Go(func() { a.events.Run(ctx, a.config.Client) })
	a.followFleet(ctx, &tasks)
	a.config.Client.Follow(ctx, kube.Query{Kind: stamp.Pod, Form: kube.Whole, LabelSelector: stamp.ReapLabel}, a)
	tasks.Wait()
	a.flush(context.WithoutCancel(ctx))
}

// wantsEventsOf takes the kinds that own pods too, whose Events say why they deleted one.
func (a *Archiver) wantsEventsOf(kind stamp.Kind) bool {
	rule := a.config.Client.Rules().Rule(kind)
	return rule.OwnsPods() || rule.IsRun()
}

// Handler serves the archive.
func (a *Archiver) Handler(access server.Access) *server.API {
	return server.Handler(a.apiConfig(access))
}

// TektonHandler serves TaskRuns' logs to Tekton's Dashboard.
func (a *Archiver) TektonHandler(route server.Tekton) http.Handler {
	return route.Handler(a.apiConfig(server.Access{}))
}

func (a *Archiver) apiConfig(access server.Access) *server.Config {
	return &server.Config{
		Store: a.config.Store, Rules: a.config.Client.Rules(), Access: access, ReadNamespace: a.cluster.namespace, Health: a.health,
		IsRunning: a.runs.isRunning, Log: a.config.Log, Requests: a.metrics.requests, BucketErrors: a.metrics.errors.WithLabelValues(opBucket),
	}
}

// AgentHandler takes pods from the nodes' agents.
func (a *Archiver) AgentHandler(access server.Access) http.Handler {
	deliveries := &server.Deliveries{
		Authenticator: access.Authenticator, AgentNamespace: a.config.AgentNamespace, Receive: a.receive, CheckRoom: a.checkRoom,
		Log: a.config.Log, Requests: a.metrics.deliveries,
	}
	return deliveries.Handler()
}

// Ready passes once the pods have been listed. A bucket that is down does not fail it, so that readers learn why.
func (a *Archiver) Ready() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.synced {
		return errors.New("the pods have not been listed yet")
	}
	return nil
}
