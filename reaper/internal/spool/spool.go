// Package spool keeps the logs of running pods, gzipped and within a limit: on their node, and as an archiver's interim copies.
package spool

import (
	"sync"
)

// Spool is the room that all logs share. A namespace may use all of it until others need their part.
type Spool struct {
	// mu guards all below, and each Log, since any may be cut for another.
	mu          sync.Mutex
	limit, used int64
	logs        map[*Log]bool
}

// New returns an empty Spool of limit bytes.
func New(limit int64) *Spool { return &Spool{limit: limit, logs: map[*Log]bool{}} }

// Limit returns the bytes that may be held.
func (s *Spool) Limit() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit
}

// SetLimit cuts logs at once if they no longer fit.
func (s *Spool) SetLimit(limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = max(limit, 0)
	s.makeRoom()
}

// Used returns the bytes that are held.
func (s *Spool) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// makeRoom cuts the largest log of the namespace that uses the most.
func (s *Spool) makeRoom() {
	for s.used > s.limit {
		largest := s.largestLogOf(s.heaviestNamespace())
		largest.index.Squeezed = true
		largest.dropSegment(largest.leastMissed())
	}
}

func (s *Spool) heaviestNamespace() (heaviest string) {
	used := map[string]int64{}
	for log := range s.logs {
		used[log.namespace] += log.packed
		if used[log.namespace] > used[heaviest] {
			heaviest = log.namespace
		}
	}
	return heaviest
}

func (s *Spool) largestLogOf(namespace string) (largest *Log) {
	for log := range s.logs {
		if log.namespace != namespace {
			continue
		}
		if largest == nil || log.packed > largest.packed {
			largest = log
		}
	}
	return largest
}
