// Package alert tells Alertmanager of the workloads whose latest run has failed.
//
//	watches, journal ─► Witness ─► agenda ─► survey of the listings ─► board ─► a sender for each Alertmanager
//
// Nothing here holds up a save. What is open follows from the listings, so a replica that takes over arrives at the same alerts.
package alert

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
)

const (
	reviewPeriod = time.Second
	// bucketPeriod is how often the successes are stored if they have changed, and the journal is read while failures are being saved.
	bucketPeriod = 2 * time.Second
	// erasurePeriod is how often the time of the last erasure is read.
	erasurePeriod = 30 * time.Second
)

// Config is what New needs.
type Config struct {
	Options
	Store *store.Store
	Rules *owners.Table
	// Diagnose completes the records of some runs of one namespace from their pods'.
	Diagnose func(ctx context.Context, runs []*archive.Record) error
	// Reader is for Describe. It is first called after Run has begun.
	Reader func() api.Reader
	// IsChosen reports whether this replica tends the archive, and HasListed whether the Witness has had all pods and runs.
	IsChosen, HasListed func() bool
	Log                 *slog.Logger
	Metrics             *metrics.Metrics
	// Failed hears of each failure of the bucket, which is tried again.
	Failed func(what string, err error)
}

// Alerter is safe for concurrent use.
type Alerter struct {
	// Witness is to hear of every pod and run, on every replica.
	Witness *Witness

	config     *Config
	namespaces *namespaces
	senders    []*sender
	// outlook is nil unless this replica sends the alerts.
	outlook   atomic.Pointer[outlook]
	overLimit atomic.Int64
}

// New is called before the store is used. It registers the metrics.
func New(config Config) *Alerter {
	a := &Alerter{
		Witness: newWitness(config.Rules, config.Store.Now()), config: &config, namespaces: newNamespaces(&config.Labels, config.Log),
	}
	config.Store.Listen(a.Witness.noteSaved)
	for _, root := range config.Alertmanagers {
		a.senders = append(a.senders, &sender{
			client:  client{root: root, tokenFile: config.TokenFile, caFile: config.CAFile},
			cluster: config.Store.Cluster(), outlook: a.outlook.Load, now: config.Store.Now, log: config.Log,
			told: map[string]*toldAlert{},
		})
	}
	a.registerMetrics()
	return a
}

// Run works until ctx ends. It leaves the alerts firing, for the replica that takes over.
func (a *Alerter) Run(ctx context.Context, from kube.Follower) {
	var tasks sync.WaitGroup
	tasks.Go(func() { a.namespaces.mirror.Run(ctx, from) })
	for _, s := range a.senders {
		tasks.Go(func() { s.run(ctx) })
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if a.config.IsChosen() && a.config.HasListed() && a.namespaces.hasListed() {
			a.lead(ctx)
		}
	}, reviewPeriod)
	tasks.Wait()
}

// lead returns once another replica is chosen.
func (a *Alerter) lead(ctx context.Context) {
	keeper := &successKeeper{store: a.config.Store, successes: a.Witness.successes}
	if err := keeper.load(ctx); err != nil {
		a.report(ctx, "could not read the successes that have ended alerts; will retry", err)
		return
	}
	ctx, resign := context.WithCancel(ctx)
	erasures := make(chan struct{}, 1)
	var tasks sync.WaitGroup
	tasks.Go(func() { a.keepInTouch(ctx, keeper) })
	tasks.Go(func() { a.watchErasures(ctx, erasures) })
	a.Witness.agenda.open()
	b := newBoard(a.config, a.Witness)

	a.tend(ctx, b, erasures)

	a.outlook.Store(nil)
	a.overLimit.Store(0)
	a.Witness.agenda.close()
	resign()
	b.surveys.Wait()
	tasks.Wait()
}

func (a *Alerter) tend(ctx context.Context, b *board, erasures <-chan struct{}) {
	ticks := time.NewTicker(reviewPeriod)
	defer ticks.Stop()
	for a.config.IsChosen() {
		select {
		case <-ticks.C:
			b.follow(a.namespaces.optedIn())
			b.review()
			a.outlook.Store(b.outlook())
			a.overLimit.Store(int64(b.overLimit()))
		case r := <-b.results:
			if ctx.Err() != nil {
				return
			}
			b.accept(r)
		case <-erasures:
			b.noteErasure()
		case <-ctx.Done():
			return
		}
		b.startSurveys(ctx)
	}
}

// keepInTouch stores the successes a last time once ctx has ended.
func (a *Alerter) keepInTouch(ctx context.Context, keeper *successKeeper) {
	const notStored = "could not store the successes that have ended alerts"
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		a.report(ctx, notStored+"; will retry", keeper.flush(ctx))
		if a.Witness.expectsNews() {
			a.report(ctx, "could not read the journal for new failures; will retry", a.config.Store.ReadJournal(ctx))
		}
	}, bucketPeriod)
	const lastTime = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastTime)
	defer cancel()
	a.report(ctx, notStored, keeper.flush(ctx))
}

func (a *Alerter) watchErasures(ctx context.Context, erasures chan<- struct{}) {
	var known time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		latest, err := a.config.Store.LastErasure(ctx)
		a.report(ctx, "could not look for erasures that concern alerts; will retry", err)
		if err != nil || latest.Equal(known) {
			return
		}
		known = latest
		select {
		case erasures <- struct{}{}:
		default:
		}
	}, erasurePeriod)
}

func (a *Alerter) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		a.config.Failed(what, err)
	}
}
