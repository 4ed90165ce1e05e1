package limiter

import (
	"context"
	"slices"
)

// Share is what one task holds.
type Share struct {
	limiter *Limiter
	key     string
	// weight belongs to the limiter's lock. It is zero once the share has been released.
	weight int
}

// Take is Acquire for a task of any weight from 1 to what a key may hold. Unless it fails, the share must be released.
func (l *Limiter) Take(ctx context.Context, key string, weight int) (*Share, error) {
	if err := l.acquire(ctx, key, weight); err != nil {
		return nil, err
	}
	return &Share{limiter: l, key: key, weight: weight}, nil
}

// Grow raises the share to a weight if there is room. It never waits, since two tasks that did could each hold what the other needs.
func (s *Share) Grow(weight int) bool {
	l := s.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	more := weight - s.weight
	switch {
	case more <= 0:
		return true
	case s.weight == 0, !l.fitsKey(s.key, more), !l.fitsTotal(more):
		return false
	}
	l.add(s.key, more)
	s.weight = weight
	return true
}

// Shrink gives back what the share holds above a weight.
func (s *Share) Shrink(weight int) {
	l := s.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if weight >= s.weight {
		return
	}
	l.add(s.key, weight-s.weight)
	s.weight = weight
	l.admit()
}

// Release may be called more than once.
func (s *Share) Release() { s.Shrink(0) }

// IsAwaited reports whether the share is in the way of a waiting task. It is not for one that waits only for another key's own tasks.
func (s *Share) IsAwaited() bool {
	l := s.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.weight > 0 && slices.ContainsFunc(l.turns, func(key string) bool {
		return key == s.key || l.fitsKey(key, l.waiting[key][0].weight)
	})
}
