package podindex

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// The pause between two looks at what runs wait for.
const (
	firstRelist = time.Second
	maxRelist   = 30 * time.Second
	// relistShare keeps those looks to a twentieth of the time, however large the namespace.
	relistShare = 20
	listTimeout = 2 * time.Minute
)

// pendingList is one live list of a namespace. It serves the deletes that started before it did.
type pendingList[T Item] struct {
	done chan struct{}
	// askers are the runs that it serves.
	askers []T
	// forRuns is false while only pods that own pods need it.
	forRuns bool
	err     error
}

// lister lists one namespace, for as long as a run there needs that.
type lister[T Item] struct {
	index     *Index[T]
	namespace string
	// next is nil while no delete waits.
	next *pendingList[T]
	// last is the latest that succeeded, and lastBegan its start.
	last      *verdict.Dependents
	lastBegan time.Time
	busy      bool
	waiting   map[T]verdict.Blocker
	// awaited has the blockers in waiting.
	awaited map[types.UID]bool
	// reported has the unreadable kinds that the caller has heard of.
	reported map[stamp.Kind]bool
	// asked is told of a delete, and soon of a change in a blocker.
	asked, soon chan struct{}
}

func newLister[T Item](index *Index[T], namespace string) *lister[T] {
	return &lister[T]{
		index:     index,
		namespace: namespace,
		waiting:   map[T]verdict.Blocker{},
		reported:  map[stamp.Kind]bool{},
		asked:     make(chan struct{}, 1),
		soon:      make(chan struct{}, 1),
	}
}

// askFor makes sure that a list is to come, and that it can answer for run.
func (l *lister[T]) askFor(run T) {
	if l.next == nil {
		l.next = &pendingList[T]{done: make(chan struct{})}
		signal(l.asked)
	}
	l.next.forRuns = l.next.forRuns || run.Object().IsRun()
}

func (l *lister[T]) run(ctx context.Context) {
	clock := l.index.config.Clock
	for pause := firstRelist; ctx.Err() == nil; pause = min(2*pause, maxRelist) {
		began := time.Now()
		if !l.list(ctx) {
			return
		}
		rested := clock.After(relistShare * time.Since(began))
		select {
		case <-ctx.Done():
		case <-l.asked:
			pause = firstRelist / 2
			continue
		case <-l.soon:
		case <-clock.After(pause):
		}
		select {
		case <-ctx.Done():
		case <-l.asked:
		case <-rested:
		}
	}
}

// list makes one list, unless none is needed any more.
func (l *lister[T]) list(ctx context.Context) (listed bool) {
	config := &l.index.config
	l.index.listing <- struct{}{}
	defer func() { <-l.index.listing }()
	list, began := l.begin()
	if list == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	found, err := config.List(ctx, l.namespace, list.forRuns)

	config.Lock.Lock()
	defer config.Lock.Unlock()
	list.err = err
	l.busy = false
	if err == nil {
		l.last = found
		l.lastBegan = began
		l.apply(found, list.askers)
	}
	close(list.done)
	return true
}

// begin returns nil, and retires the lister, if nothing waits.
func (l *lister[T]) begin() (list *pendingList[T], began time.Time) {
	config := &l.index.config
	config.Lock.Lock()
	defer config.Lock.Unlock()
	if l.next == nil && len(l.waiting) == 0 {
		delete(l.index.listers, l.namespace)
		return nil, time.Time{}
	}
	for run := range l.waiting {
		l.askFor(run)
	}
	list = l.next
	l.next = nil
	l.busy = true
	select {
	case <-l.asked:
	default:
	}
	return list, config.Clock.Now()
}

// apply frees the runs whose blockers have gone. It also tells each due run that has
// one, which would else use up the rate limit to learn the same.
func (l *lister[T]) apply(found *verdict.Dependents, askers []T) {
	config := &l.index.config
	concerned := slices.AppendSeq(askers, maps.Keys(l.waiting))
	for uid := range found.Owners() {
		run, due := config.DueRun(uid)
		if due && run.Object().Namespace() == l.namespace && found.Covers(run.Object()) {
			concerned = append(concerned, run)
		}
	}
	l.awaited = map[types.UID]bool{}
	for _, run := range concerned {
		blocker := found.Under(run.Object(), verdict.AllDependents)
		delete(l.waiting, run)
		if blocker.Exists() && !run.Forgotten() {
			l.waiting[run] = blocker
			l.awaited[blocker.UID] = true
		}
		if blocker.Unread.Exists() && !l.reported[blocker.Unread.Kind] {
			l.reported[blocker.Unread.Kind] = true
			config.Unreadable(run, blocker)
		}
		config.Checked(run)
	}
}
