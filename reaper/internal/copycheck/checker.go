// Package copycheck has an archiver confirm the copy of each marked pod or run, just before the reaper deletes it.
//
// The reaper asks, since only it knows when an object is due: a rank, an owner, a release or a restamp can bring that
// about at any moment. An archiver that had to guess would have to read every such copy again and again.
package copycheck

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const (
	// lead is how long before its deadline an object is asked about, so that the answer delays no delete.
	lead = 10 * time.Second
	// life is how long an answer counts, from its request. With the 15 s that a delete may take, that makes a minute.
	life = 45 * time.Second
	// maxAsked bounds the size of the Lease.
	maxAsked = 500
)

// Item is the caller's record of a pod or run.
type Item interface {
	comparable
	Object() *verdict.Object
	Flow() string
}

// Leases is the part of a kube.Client that asking needs.
type Leases interface {
	AnnotateLease(ctx context.Context, namespace, name, key string, value any) error
	CreateLease(ctx context.Context, namespace, name string) error
}

// Config is what New needs.
type Config[T Item] struct {
	Follower kube.Follower
	Leases   Leases
	// Namespace is that of stamp.ArchiverLease.
	Namespace string
	// PerSecond is the limit on deletes. Answers that came faster would expire unused.
	PerSecond float64
	Clock     clock.Clock
	Log       *slog.Logger
	// Lock is the caller's own. It must be held to call any method but Run, and is held during Confirmed.
	Lock sync.Locker
	// Confirmed hears of each item whose copy has been found.
	Confirmed func(item T, now time.Time)
	// Failed hears of each failure to write or watch the Lease.
	Failed func()
}

// Checker knows only the items that are due or nearly so.
type Checker[T Item] struct {
	config    Config[T]
	exchange  *exchange
	scheduler *schedule.Scheduler[*check[T]]
	checks    map[T]*check[T]
	// next has those for the next request, and added says that it has grown.
	next  []*check[T]
	added chan struct{}
	// unconfirmed has when each was first asked about in vain.
	unconfirmed map[*check[T]]time.Time
	// answeredAt is when an archiver with a working bucket was last asked. isAnswering says that this was the latest request.
	answeredAt  time.Time
	isAnswering bool
}

type check[T Item] struct {
	schedule.Entry
	item T
	// foundAfter is the time of the latest request whose answer had the item.
	foundAfter time.Time
	// wantedAt is since when a delete has needed a newer answer. It is zero if none does.
	wantedAt time.Time
}

func (c *check[T]) isWanted() bool { return !c.wantedAt.IsZero() }

// Flow makes the namespaces take turns.
func (c *check[T]) Flow() string { return c.item.Flow() }

func (c *check[T]) countsAt(at time.Time) bool {
	return !at.Before(c.foundAfter) && at.Before(c.foundAfter.Add(life))
}

// New returns a Checker that asks nothing until Run.
func New[T Item](config Config[T]) *Checker[T] {
	c := &Checker[T]{
		config: config, checks: map[T]*check[T]{}, unconfirmed: map[*check[T]]time.Time{}, added: make(chan struct{}, 1),
		exchange: newExchange(config.Leases, config.Namespace, config.Clock, config.Log, config.Failed),
	}
	c.scheduler = schedule.New(schedule.Config[*check[T]]{
		Clock: config.Clock, Lock: config.Lock, Workers: maxAsked, PerSecond: config.PerSecond, Start: c.start,
		Wake: func(ch *check[T], _ time.Time) { c.scheduler.Set(ch, time.Time{}, ch.isWanted()) },
	})
	return c
}

// Run asks until ctx ends.
func (c *Checker[T]) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { c.exchange.answers.Run(ctx, c.config.Follower) })
	tasks.Go(func() { c.scheduler.Run(ctx) })
	c.keepAsking(ctx)
	tasks.Wait()
}

// AddFacts says whether an item's copy was found recently enough for a delete now.
func (c *Checker[T]) AddFacts(item T, now time.Time, known *verdict.Facts) {
	ch := c.checks[item]
	isConfirmed := ch != nil && ch.countsAt(now)
	if isConfirmed || !item.Object().Archived() {
		return
	}
	known.CopyUnconfirmed = true
	known.CopyWantedAt = now
	if ch != nil && ch.isWanted() {
		known.CopyWantedAt = ch.wantedAt
	}
}

// Note takes each verdict on an item, and asks for its copy if a delete needs that. It returns when
// it must be called again although nothing has changed, or the zero time.
func (c *Checker[T]) Note(item T, v verdict.Verdict, now time.Time) time.Time {
	isTimed := v.Action == verdict.Wait && !v.DeleteAt.IsZero()
	askAt := v.DeleteAt.Add(-lead)
	switch {
	case !item.Object().Archived():
		c.Forget(item)
	case v.Action == verdict.Delete, v.Reason == verdict.ReasonCopyUnconfirmed:
		c.want(item, now, now)
	case isTimed && now.Before(askAt):
		c.Forget(item)
		return askAt
	case isTimed:
		c.want(item, v.DeleteAt, now)
	default:
		c.Forget(item)
	}
	return time.Time{}
}

func (c *Checker[T]) want(item T, deleteAt, now time.Time) {
	ch := c.checks[item]
	if ch == nil {
		ch = &check[T]{item: item}
		c.checks[item] = ch
	}
	switch {
	case ch.countsAt(deleteAt):
		c.settle(ch)
	case !ch.isWanted():
		ch.wantedAt = now
	}
	c.scheduler.Set(ch, time.Time{}, ch.isWanted())
}

func (c *Checker[T]) settle(ch *check[T]) {
	ch.wantedAt = time.Time{}
	delete(c.unconfirmed, ch)
}

// Forget drops all that is known of an item's copy. An answer that is on its way no longer counts for it.
func (c *Checker[T]) Forget(item T) {
	ch := c.checks[item]
	if ch == nil {
		return
	}
	c.settle(ch)
	c.scheduler.Forget(ch)
	delete(c.checks, item)
}

// start only adds a check to the next request, whose end finishes it.
func (c *Checker[T]) start(ch *check[T], _ time.Time) schedule.Task {
	if !ch.isWanted() {
		return nil
	}
	c.next = append(c.next, ch)
	select {
	case c.added <- struct{}{}:
	default:
	}
	return func(context.Context) {}
}

func markedOf(object *verdict.Object) stamp.Marked {
	return stamp.Marked{Namespace: object.Namespace(), Kind: object.Kind(), Name: object.Name(), UID: object.UID()}
}
