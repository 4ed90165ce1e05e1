package agent

import "sync"

// shares counts something of which the node has a limited amount, for each namespace.
type shares struct {
	mu    sync.Mutex
	total int64
	used  map[string]int64
}

func newShares() *shares { return &shares{used: map[string]int64{}} }

func (s *shares) add(namespace string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total += n
	s.used[namespace] += n
	if s.used[namespace] == 0 {
		delete(s.used, namespace)
	}
}

// isOver reports whether the limit is passed, and the namespace has more than an equal share of it.
func (s *shares) isOver(namespace string, limit int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total > limit && s.used[namespace] > limit/int64(len(s.used))
}
