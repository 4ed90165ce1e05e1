// Package limiter bounds how many tasks run at once, in all and for each key, such as a user or a namespace.
//
// A semaphore does not fit. It serves its waiters strictly in order, so one key's flood would stand before every other key.
package limiter

import (
	"context"
	"slices"
	"sync"
)

// Limits count tasks that run at once.
type Limits struct {
	Total int
	// PerKey is the most that one key may run. Zero leaves it to Total.
	PerKey int
	// Reserve is how many a key may run even while others have all of Total.
	Reserve int
}

// Limiter serves each key's tasks in order, and the keys in turn.
type Limiter struct {
	limits Limits

	mu      sync.Mutex
	total   int
	running map[string]int
	waiting map[string][]chan struct{}
}

// New returns a Limiter under which nothing runs yet.
func New(limits Limits) *Limiter {
	return &Limiter{limits: limits, running: map[string]int{}, waiting: map[string][]chan struct{}{}}
}

// Acquire waits until a task of the key may run, or until ctx ends. Unless it fails, Release must follow.
func (l *Limiter) Acquire(ctx context.Context, key string) error {
	admitted := l.enqueue(key)
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
	}
	if !l.withdraw(key, admitted) {
		l.Release(key)
	}
	return ctx.Err()
}

// Release ends a task.
func (l *Limiter) Release(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	l.running[key]--
	if l.running[key] == 0 {
		delete(l.running, key)
	}
	// The order of a map is random, which shares the turns out evenly.
	for waiting := range l.waiting {
		l.admitNext(waiting)
	}
}

func (l *Limiter) enqueue(key string) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	admitted := make(chan struct{})
	l.waiting[key] = append(l.waiting[key], admitted)
	l.admitNext(key)
	return admitted
}

// withdraw is false if the task has been admitted meanwhile.
func (l *Limiter) withdraw(key string, admitted chan struct{}) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiting[key], admitted)
	if i < 0 {
		return false
	}
	l.setWaiting(key, slices.Delete(l.waiting[key], i, i+1))
	return true
}

func (l *Limiter) admitNext(key string) {
	if !l.hasRoomFor(key) {
		return
	}
	queue := l.waiting[key]
	close(queue[0])
	l.setWaiting(key, queue[1:])
	l.total++
	l.running[key]++
}

func (l *Limiter) hasRoomFor(key string) bool {
	if l.limits.PerKey > 0 && l.running[key] >= l.limits.PerKey {
		return false
	}
	return l.total < l.limits.Total || l.running[key] < l.limits.Reserve
}

func (l *Limiter) setWaiting(key string, queue []chan struct{}) {
	if len(queue) == 0 {
		delete(l.waiting, key)
		return
	}
	l.waiting[key] = queue
}
