package kube

import (
	"context"
	"iter"
	"sync"
)

// Sink receives a list, and then its changes, one object at a time, so that the whole list is never in memory.
type Sink interface {
	// Begin starts a list. An object that is not Put before Synced is gone.
	Begin()
	Put(Object)
	// Drop may get no more than the object's metadata.
	Drop(Object)
	// Synced ends the list, or says after Stale that what was missed has been made up.
	Synced()
	// Stale says that changes may be missed until the next Synced.
	Stale(cause error)
}

// Follower feeds a sink the objects that match, and their changes, until ctx ends.
type Follower interface {
	Follow(ctx context.Context, q Query, sink Sink)
}

// MirrorState says how far a Mirror can be trusted.
type MirrorState uint8

// The states.
const (
	// Syncing means that the first list, or one that Relist asked for, is under way.
	Syncing MirrorState = iota
	// Current means that the mirror has heard of every change.
	Current
	// Failing lasts from a failure until the mirror has caught up, through any retries.
	Failing
	// Unserved means that discovery does not show the kind, so there is nothing to miss.
	Unserved
)

// MirrorConfig is what NewMirror needs. The functions from Merge on may be nil, and are called with Lock held.
type MirrorConfig[K comparable, V any] struct {
	Query Query
	// Lock is the caller's own. It must be held to call any method but Run and those of Sink.
	Lock sync.Locker
	Key  func(Object) K
	// Reduce returns what to keep of an object, if anything. It is called without the lock.
	Reduce func(Object) (value V, wanted bool)
	// Track replaces Reduce for a caller whose own records outlast their objects. It is called with Lock held.
	// An object that it does not want is forgotten, with no call to Removed.
	Track func(Object) (value V, wanted bool)

	// Merge returns what to keep in place of two versions. By default that is the newer.
	Merge func(older, newer V) V
	// KeyIn returns Key's result in memory that value has already.
	KeyIn func(value V) K
	// Stored hears of each version. older is zero for a new object.
	Stored func(key K, older, stored V)
	// Removed gets the object as last seen, or nil if a list lacked it.
	Removed func(key K, value V, last Object)
	// Dropped hears of each object that the watch says has gone, also of one that is not mirrored.
	Dropped func(last Object)
	// Failed hears of each failure, before StateChanged does.
	Failed       func(cause error)
	StateChanged func(MirrorState)
	// ListBegan and ListEnded frame each list. One that fails has no end.
	ListBegan, ListEnded func()
}

// Mirror keeps a reduced copy of each object that matches a query, and knows whether those are up to date.
type Mirror[K comparable, V any] struct {
	config  MirrorConfig[K, V]
	entries map[K]mirrored[V]
	// list numbers the lists, to find the objects that the latest one lacks.
	list    uint32
	listing bool
	state   MirrorState
	// outdated lasts from Relist until the new list starts. What arrives meanwhile is old.
	outdated bool
	stopped  bool
	cancel   context.CancelFunc
}

type mirrored[V any] struct {
	value V
	list  uint32
}

// NewMirror returns a Mirror that is empty until Run.
func NewMirror[K comparable, V any](config MirrorConfig[K, V]) *Mirror[K, V] {
	return &Mirror[K, V]{config: config, entries: map[K]mirrored[V]{}, cancel: func() {}}
}

// Run keeps the mirror fed until ctx ends, or Stop.
func (m *Mirror[K, V]) Run(ctx context.Context, from Follower) {
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		if !m.beginRound(cancel) {
			cancel()
			return
		}
		from.Follow(round, m.config.Query, m)
		<-round.Done()
		cancel()
	}
}

func (m *Mirror[K, V]) beginRound(cancel context.CancelFunc) (begun bool) {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	m.cancel = cancel
	m.outdated = m.stopped
	return !m.stopped
}

// Relist distrusts all that the mirror has heard, until it has listed again.
func (m *Mirror[K, V]) Relist() {
	if m.state == Unserved {
		return
	}
	m.outdated = true
	m.cancel()
	if m.state == Current {
		m.setState(Syncing)
	}
}

// Stop ends Run, and empties the mirror without a call to Removed or StateChanged.
func (m *Mirror[K, V]) Stop() {
	m.stopped = true
	m.outdated = true
	m.state = Syncing
	m.entries = map[K]mirrored[V]{}
	m.cancel()
}

// State returns how far the mirror can be trusted.
func (m *Mirror[K, V]) State() MirrorState { return m.state }

// IsListing reports whether the objects that arrive are those of a list.
func (m *Mirror[K, V]) IsListing() bool { return m.listing }

// Expect adds an object that the caller knows from elsewhere, so that it is Removed if the next list lacks it.
func (m *Mirror[K, V]) Expect(key K, value V) {
	m.entries[key] = mirrored[V]{value: value, list: m.list}
}

// Forget removes an object until its next change, with no call to Removed.
func (m *Mirror[K, V]) Forget(key K) { delete(m.entries, key) }

// Get returns what was last heard of an object, whatever the State.
func (m *Mirror[K, V]) Get(key K) (value V, ok bool) {
	entry, ok := m.entries[key]
	return entry.value, ok
}

// All is Get for every object.
func (m *Mirror[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, entry := range m.entries {
			if !yield(key, entry.value) {
				return
			}
		}
	}
}

// Begin implements Sink.
func (m *Mirror[K, V]) Begin() {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	m.list++
	m.listing = true
	if m.config.ListBegan != nil {
		m.config.ListBegan()
	}
	if m.state != Failing {
		m.setState(Syncing)
	}
}

// Put implements Sink.
func (m *Mirror[K, V]) Put(object Object) {
	key := m.config.Key(object)
	if m.config.Track != nil {
		m.track(key, object)
		return
	}
	value, wanted := m.config.Reduce(object)
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	if !wanted || m.stopped {
		m.remove(key, object)
		return
	}
	older, existed := m.entries[key]
	if existed && m.config.Merge != nil {
		value = m.config.Merge(older.value, value)
	}
	// The assignment replaces the key too, which would else keep an earlier version alive.
	if m.config.KeyIn != nil {
		key = m.config.KeyIn(value)
	}
	m.entries[key] = mirrored[V]{value: value, list: m.list}
	if m.config.Stored != nil {
		m.config.Stored(key, older.value, value)
	}
}

func (m *Mirror[K, V]) track(key K, object Object) {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	if m.stopped {
		return
	}
	value, wanted := m.config.Track(object)
	if wanted {
		m.Expect(key, value)
	} else {
		m.Forget(key)
	}
}

// Drop implements Sink.
func (m *Mirror[K, V]) Drop(object Object) {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	m.remove(m.config.Key(object), object)
	if m.config.Dropped != nil && !m.stopped {
		m.config.Dropped(object)
	}
}

func (m *Mirror[K, V]) remove(key K, last Object) {
	entry, existed := m.entries[key]
	if !existed {
		return
	}
	delete(m.entries, key)
	if m.config.Removed != nil {
		m.config.Removed(key, entry.value, last)
	}
}

// Synced implements Sink.
func (m *Mirror[K, V]) Synced() {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	if m.outdated {
		return
	}
	if m.listing && m.config.ListEnded != nil {
		m.config.ListEnded()
	}
	m.listing = false
	for key, entry := range m.entries {
		if entry.list != m.list {
			m.remove(key, nil)
		}
	}
	m.setState(Current)
}

// Stale implements Sink.
func (m *Mirror[K, V]) Stale(cause error) {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	if m.config.Query.Optional && Classify(cause) == NotServed {
		m.setState(Unserved)
		return
	}
	if m.config.Failed != nil && !m.stopped {
		m.config.Failed(cause)
	}
	m.setState(Failing)
}

func (m *Mirror[K, V]) setState(state MirrorState) {
	if state == m.state || m.stopped {
		return
	}
	m.state = state
	if m.config.StateChanged != nil {
		m.config.StateChanged(state)
	}
}
