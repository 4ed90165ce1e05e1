// Package restamp keeps existing pods and runs up to date with their settings and holds. It
// resolves nothing for good: it foresees the webhook's answer, and asks where that would differ.
package restamp

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/lookup"
)

const (
	workers    = 16
	firstRetry = 100 * time.Millisecond
	// DefaultBackfillInterval is also the longest pause between two tries where the backfill is off.
	DefaultBackfillInterval = 10 * time.Minute
)

// Config is what New needs.
type Config struct {
	Client *kube.Client
	// Stamper has Caches as its Lookup.
	Stamper *webhook.Stamper
	Caches  *lookup.Cached
	// BackfillInterval is the longest pause between two tries on one object. If it is zero,
	// the loop leaves alone what has no live stamp.
	BackfillInterval time.Duration
	// Report hears twice a second how far the loop has come.
	Report  func(*stamp.Progress)
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Loop costs nothing outside Run.
type Loop struct {
	config  Config
	metrics *metrics
	term    atomic.Pointer[term]
}

// New registers the loop's metrics.
func New(config Config) *Loop {
	l := &Loop{config: config}
	l.metrics = newMetrics(config.Metrics, func() float64 { return float64(l.term.Load().pending()) })
	return l
}

// term is the loop's memory for as long as it leads.
type term struct {
	*Loop
	queue priorityqueue.PriorityQueue[*record]
	// answered is set while the webhook is known to be registered.
	answered atomic.Bool
	// edited is told of each edit.
	edited chan struct{}

	// mu guards all below, and the records. No request or lookup is made while it is held.
	mu      sync.Mutex
	watches []*watch
	// owing has the records whose stamps may lack an edit that has been heard of.
	owing map[*record]struct{}
	// ownerKinds has the chains that records have, or had of late.
	ownerKinds map[kindSet]struct{}
	// The edits of late. A review that was under way may have missed them.
	ownerEdits     map[types.UID]ownerEdit
	namespaceEdits map[string]namespaceEdit
}

// Run works until ctx ends. It can be called again, and then starts from nothing.
func (l *Loop) Run(ctx context.Context) {
	longestRetry := l.config.BackfillInterval
	if longestRetry == 0 {
		longestRetry = DefaultBackfillInterval
	}
	t := &term{
		Loop: l,
		queue: priorityqueue.New("", func(o *priorityqueue.Opts[*record]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[*record](firstRetry, longestRetry)
		}),
		edited:         make(chan struct{}, 1),
		owing:          map[*record]struct{}{},
		ownerKinds:     map[kindSet]struct{}{},
		ownerEdits:     map[types.UID]ownerEdit{},
		namespaceEdits: map[string]namespaceEdit{},
	}
	for _, q := range l.queries() {
		t.watches = append(t.watches, t.newWatch(ctx, q))
	}
	l.term.Store(t)
	defer l.term.Store(nil)
	l.config.Caches.Observe(ctx, t)
	context.AfterFunc(ctx, t.queue.ShutDown)

	var tasks sync.WaitGroup
	for _, w := range t.watches {
		tasks.Go(func() { w.mirror.Run(ctx, l.config.Client) })
	}
	for range workers {
		tasks.Go(func() { t.work(ctx) })
	}
	tasks.Go(func() { t.followEdits(ctx) })
	tasks.Go(func() { newReporter(t).run(ctx) })
	tasks.Wait()
}

// queries asks for a whole pod only once it has finished, since only then does its status matter.
func (l *Loop) queries() []kube.Query {
	queries := []kube.Query{
		{Kind: owners.Pod, Form: kube.Whole, FieldSelector: kube.FinishedPhases},
		{Kind: owners.Pod, FieldSelector: kube.UnfinishedPhases},
	}
	if l.config.Stamper.Resolver.Runs() {
		for _, kind := range l.config.Client.Rules().RunKinds() {
			queries = append(queries, kube.Query{Kind: kind, Optional: true})
		}
	}
	return queries
}

// records needs the lock.
func (t *term) records(yield func(*record) bool) {
	for _, w := range t.watches {
		for _, rec := range w.mirror.All() {
			if !yield(rec) {
				return
			}
		}
	}
}

// pending counts the objects that wait for a request. t may be nil.
func (t *term) pending() (n int) {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for rec := range t.records {
		if rec.todo.any() {
			n++
		}
	}
	return n
}
