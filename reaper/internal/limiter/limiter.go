// Package limiter bounds what tasks hold at once, in all and for each key, such as a user or a namespace.
//
// A semaphore does not fit. It serves its waiters strictly in order, so one key's flood would stand before every other key.
package limiter

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Limits are sums of the weights of the tasks that run at once. Where every task weighs 1, they count tasks.
type Limits struct {
	Total int
	// PerKey is the most that one key may hold. Zero leaves it to Total.
	PerKey int
	// Reserve is what a key may hold even while others have all of Total.
	Reserve int
	// MaxWaiting is how many tasks of one key may wait, whatever they weigh. Zero is any number.
	MaxWaiting int
}

// ErrTooManyWaiting refuses a task at once.
var ErrTooManyWaiting = errors.New("too many tasks are waiting")

// Limiter serves each key's tasks in order, and the keys in turn.
// A task whose turn has come is not overtaken, so light tasks cannot starve a heavy one.
type Limiter struct {
	limits Limits

	mu      sync.Mutex
	total   int
	running map[string]int
	waiting map[string][]*task
	// turns has the keys of waiting, the next to be served first.
	turns []string
}

type task struct {
	weight   int
	admitted chan struct{}
}

// New returns a Limiter under which nothing runs yet.
func New(limits Limits) *Limiter {
	return &Limiter{limits: limits, running: map[string]int{}, waiting: map[string][]*task{}}
}

// Acquire waits until a task of the key that weighs 1 may run, or until ctx ends. Unless it fails, Release must follow.
func (l *Limiter) Acquire(ctx context.Context, key string) error { return l.acquire(ctx, key, 1) }

// Release ends a task that Acquire has begun.
func (l *Limiter) Release(key string) { l.release(key, 1) }

func (l *Limiter) acquire(ctx context.Context, key string, weight int) error {
	t := l.enqueue(key, weight)
	if t == nil {
		return ErrTooManyWaiting
	}
	select {
	case <-t.admitted:
		return nil
	case <-ctx.Done():
	}
	wasWaiting := l.withdraw(key, t)
	if !wasWaiting {
		l.release(key, weight)
	}
	return ctx.Err()
}

func (l *Limiter) release(key string, weight int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(key, -weight)
	l.admit()
}

func (l *Limiter) add(key string, weight int) {
	l.total += weight
	l.running[key] += weight
	if l.running[key] == 0 {
		delete(l.running, key)
	}
}

// enqueue returns nil if the key's queue is full.
func (l *Limiter) enqueue(key string, weight int) *task {
	l.mu.Lock()
	defer l.mu.Unlock()
	ahead := len(l.waiting[key])
	if l.limits.MaxWaiting > 0 && ahead >= l.limits.MaxWaiting {
		return nil
	}
	t := &task{weight: weight, admitted: make(chan struct{})}
	l.waiting[key] = append(l.waiting[key], t)
	if ahead == 0 {
		l.turns = append(l.turns, key)
		l.admit()
	}
	return t
}

// withdraw is false if the task has been admitted meanwhile.
func (l *Limiter) withdraw(key string, t *task) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiting[key], t)
	if i < 0 {
		return false
	}
	l.waiting[key] = slices.Delete(l.waiting[key], i, i+1)
	if len(l.waiting[key]) == 0 {
		delete(l.waiting, key)
		l.turns = slices.DeleteFunc(l.turns, func(other string) bool { return other == key })
	}
	l.admit()
	return true
}

// admit starts every task that may run. A key that is served goes to the back.
func (l *Limiter) admit() {
	for i := l.nextTurn(); i >= 0; i = l.nextTurn() {
		key := l.turns[i]
		l.turns = slices.Delete(l.turns, i, i+1)
		queue := l.waiting[key]
		l.add(key, queue[0].weight)
		close(queue[0].admitted)
		if len(queue) == 1 {
			delete(l.waiting, key)
			continue
		}
		l.waiting[key] = queue[1:]
		l.turns = append(l.turns, key)
	}
}

// nextTurn indexes the key whose first task may run. It is negative if there is none.
func (l *Limiter) nextTurn() int {
	// Once a task has to wait for room in Total, what comes free there is kept for it.
	isKept := false
	for i, key := range l.turns {
		weight := l.waiting[key][0].weight
		switch {
		case !l.fitsKey(key, weight):
		case l.running[key]+weight <= l.limits.Reserve:
			return i
		case !isKept && l.fitsTotal(weight):
			return i
		default:
			isKept = true
		}
	}
	return -1
}

func (l *Limiter) fitsKey(key string, weight int) bool {
	return l.limits.PerKey == 0 || l.running[key]+weight <= l.limits.PerKey
}

func (l *Limiter) fitsTotal(weight int) bool { return l.total+weight <= l.limits.Total }
