package alert

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/internal/recent"
)

// workloadID is a digest of a workload and its namespace's name. A namespace that is made again has only later failures.
type workloadID string

func idOf(namespace, workload string) workloadID {
	digest := sha256.Sum256([]byte(namespace + "/" + workload))
	return workloadID(hex.EncodeToString(digest[:12]))
}

// maxSuccesses is how many workloads' successes are remembered at least, and how many are stored at most.
const maxSuccesses = 50_000

// successes knows when each workload last passed. It is safe for concurrent use.
//
// Those that have ended a failure are stored, since the archive may not save them, or may keep them for less long than the failure.
type successes struct {
	mu      sync.Mutex
	latest  recent.Map[workloadID, store.End]
	closing store.Successes
	// since is when this or any earlier replica began to take note of them.
	since time.Time
	// version counts the changes to closing and since.
	version int
}

func newSuccesses(now time.Time) *successes {
	return &successes{latest: recent.Map[workloadID, store.End]{Size: maxSuccesses}, closing: store.Successes{}, since: now}
}

func (s *successes) add(id workloadID, end store.End) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.latest.Get(id); known.After(end) {
		end = known
	}
	s.latest.Set(id, end)
}

// follow reports whether a workload has passed since a failure.
func (s *successes) follow(id workloadID, failure store.End) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	workload := string(id)
	closing, isKnown := s.closing[workload]
	if closing.After(failure) {
		return true
	}
	latest := s.latest.Get(id)
	if !latest.After(failure) {
		return false
	}
	if isKnown || len(s.closing) < maxSuccesses {
		s.closing[workload] = latest
		s.version++
	}
	return true
}

// watchedSince is when alerts were first turned on.
func (s *successes) watchedSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.since
}

func (s *successes) addStored(stored *store.SuccessLog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored.Since.IsZero() || stored.Since.After(s.since) {
		s.version++
	} else {
		s.since = stored.Since
	}
	for workload, end := range stored.Successes {
		s.closing.Add(workload, end)
	}
}

// toStore forgets those from before a time. It returns nil if nothing has changed since a version.
func (s *successes) toStore(storedVersion int, since time.Time) (_ *store.SuccessLog, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version == storedVersion {
		return nil, s.version
	}
	maps.DeleteFunc(s.closing, func(_ string, end store.End) bool { return end.FinishedAt < since.Unix() })
	return &store.SuccessLog{Since: s.since, Successes: maps.Clone(s.closing)}, s.version
}

// successKeeper moves the successes between memory and the bucket.
type successKeeper struct {
	store     *store.Store
	successes *successes
	// keys are the objects that memory has all of, and version that of the last write.
	keys    []string
	version int
}

func (k *successKeeper) load(ctx context.Context) error {
	stored, keys, err := k.store.ReadSuccesses(ctx)
	if err != nil {
		return err
	}
	k.successes.addStored(stored)
	k.keys = keys
	return nil
}

func (k *successKeeper) flush(ctx context.Context) (err error) {
	changed, version := k.successes.toStore(k.version, k.store.Now().Add(-lifetime))
	if changed == nil {
		return nil
	}
	k.keys, err = k.store.WriteSuccesses(ctx, changed, k.keys)
	if err == nil {
		k.version = version
	}
	return err
}
