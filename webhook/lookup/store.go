package lookup

import (
	"sync"
	"sync/atomic"
	"time"

	"podlapse.io/podlapse/reaper/kube"
)

// store keeps a trimmed value for each object. While its watch is down it
// answers nothing, since an old value would hide an override.
type store[K comparable, V any] struct {
	mu     sync.RWMutex
	mirror *kube.Mirror[K, V]
	// outdated holds the keys whose values are about to change.
	outdated map[K]bool
	// readLive holds what a caller last read for itself, of an object on which the mirror was behind.
	readLive map[K]V
	// tell hears of each pair of versions that may differ.
	tell       func(key K, older, newer V)
	everSynced atomic.Bool
	began      time.Time
	// used is set by each get.
	used atomic.Bool
}

// newStore takes a config with no Lock, Removed or StateChanged. Stored also hears of the
// versions that were read live, since a list does not show an edit that has been undone.
func newStore[K comparable, V any](config kube.MirrorConfig[K, V]) *store[K, V] {
	s := &store[K, V]{outdated: map[K]bool{}, readLive: map[K]V{}, tell: config.Stored, began: time.Now()}
	config.Lock = &s.mu
	config.Stored = func(key K, older, stored V) {
		delete(s.outdated, key)
		s.tell(key, older, stored)
		if live, read := s.readLive[key]; read {
			s.tell(key, live, stored)
			delete(s.readLive, key)
		}
	}
	config.Removed = func(key K, _ V, _ kube.Object) { delete(s.readLive, key) }
	config.StateChanged = func(state kube.MirrorState) {
		if state == kube.Current {
			s.everSynced.Store(true)
			s.readLive = map[K]V{}
		}
	}
	s.mirror = kube.NewMirror(config)
	return s
}

// noteLiveRead lets an edit be noticed that comes between a live read and the list.
func (s *store[K, V]) noteLiveRead(key K, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mirror.State() == kube.Current && !s.outdated[key] {
		return
	}
	if earlier, read := s.readLive[key]; read {
		s.tell(key, earlier, value)
	}
	s.readLive[key] = value
}

func (s *store[K, V]) get(key K) (value V, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.used.Store(true)
	value, ok = s.mirror.Get(key)
	return value, ok && s.mirror.State() == kube.Current && !s.outdated[key]
}

func (s *store[K, V]) isCurrent() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.mirror.State() == kube.Current
}

// editTime ends the wait for an edit that was admitted, but never stored.
const editTime = 5 * time.Second

// invalidate makes get miss until the object's next event.
func (s *store[K, V]) invalidate(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.mirror.Get(key); !ok {
		return
	}
	s.outdated[key] = true
	time.AfterFunc(editTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.outdated, key)
	})
}

func (s *store[K, V]) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mirror.Stop()
}
