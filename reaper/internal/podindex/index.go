// Package podindex finds what is under the runs that are due. The reaper does not watch every
// pod, so it lists their namespaces: once for many deletes, and again while a run waits.
// A pod that owns other pods counts as a run here.
package podindex

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/verdict"
)

const (
	// listLife is how long after its start a list serves the runs that were due then. The API server
	// can take 100 ms to bring its cache up to date, and a backlog must not wait for that each time.
	listLife = 300 * time.Millisecond
	// listsAtOnce bounds the memory of the lists, when runs fall due in many namespaces.
	listsAtOnce = 8
)

// Item is the caller's record of a run.
type Item interface {
	comparable
	Object() *verdict.Object
	Forgotten() bool
}

// Config is what New needs.
type Config[T Item] struct {
	Clock clock.Clock
	// Lock is the caller's own. It must be held to call any method but Check, and is held in DueRun and Checked.
	Lock sync.Locker
	// Go runs a task until the caller ends.
	Go func(func(context.Context))
	// List makes a live list. Unless it is forRuns, only the pods that pods own are of interest.
	List func(ctx context.Context, namespace string, forRuns bool) (*verdict.Dependents, error)
	// DueRun finds a run that waits for nothing but its turn.
	DueRun func(uid types.UID) (run T, ok bool)
	// Checked is called for each run that a list concerns, once Blocker has the result.
	Checked func(run T)
	// Unreadable hears of a run that is kept since an owner cannot be read, once for each kind.
	Unreadable func(run T, blocker verdict.Blocker)
}

// Index knows what keeps each run that waits.
type Index[T Item] struct {
	config Config[T]
	// listers has the namespaces in which a run waits for a list, or for what is under it.
	listers map[string]*lister[T]
	listing chan struct{}
}

// New returns an Index that lists nothing until Check.
func New[T Item](config Config[T]) *Index[T] {
	return &Index[T]{config: config, listers: map[string]*lister[T]{}, listing: make(chan struct{}, listsAtOnce)}
}

// Blocker returns what the latest list found under a run that waits.
func (x *Index[T]) Blocker(run T) verdict.Blocker {
	if l := x.listers[run.Object().Namespace()]; l != nil {
		return l.waiting[run]
	}
	return verdict.Blocker{}
}

// Forget is for a run that has gone.
func (x *Index[T]) Forget(run T) {
	if l := x.listers[run.Object().Namespace()]; l != nil {
		delete(l.waiting, run)
	}
}

// Changed has a namespace listed again if a run waits for this pod or run.
func (x *Index[T]) Changed(namespace string, uid types.UID) {
	if l := x.listers[namespace]; l != nil && l.awaited[uid] {
		signal(l.soon)
	}
}

// Check returns what is under a run, by a list that began after dueSince and a moment ago at most.
func (x *Index[T]) Check(ctx context.Context, run T, dueSince time.Time) (verdict.Blocker, error) {
	list := x.listFor(run, dueSince)
	if list == nil {
		return verdict.Blocker{}, nil
	}
	select {
	case <-list.done:
	case <-ctx.Done():
		return verdict.Blocker{}, ctx.Err()
	}
	x.config.Lock.Lock()
	defer x.config.Lock.Unlock()
	return x.Blocker(run), list.err
}

// listFor returns the list to wait for, or nil if the latest one is fresh and found nothing.
func (x *Index[T]) listFor(run T, dueSince time.Time) *pendingList[T] {
	x.config.Lock.Lock()
	defer x.config.Lock.Unlock()
	namespace := run.Object().Namespace()
	l := x.listers[namespace]
	if l == nil {
		l = newLister(x, namespace)
		x.listers[namespace] = l
		x.config.Go(l.run)
	}
	age := x.config.Clock.Since(l.lastBegan)
	fresh := l.last != nil && l.last.Covers(run.Object()) && l.lastBegan.After(dueSince) && age <= listLife
	// The next list starts early, so that a backlog never waits for one.
	if fresh && !l.busy && age > listLife/3 {
		l.askFor(run)
	}
	if fresh && !l.last.Under(run.Object(), verdict.AllDependents).Exists() {
		return nil
	}
	l.askFor(run)
	l.next.askers = append(l.next.askers, run)
	return l.next
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
