package server

import (
	"context"
	"sync"
	"time"
)

// slotWait is how long a request may wait for its turn.
const slotWait = 10 * time.Second

// slots bounds the requests that run at once, in all and for each user.
type slots struct {
	limit, limitForOne int

	mu     sync.Mutex
	taken  int
	byUser map[string]int
	// freed is closed when a slot is released.
	freed chan struct{}
}

func newSlots(limit, limitForOne int) *slots {
	return &slots{limit: limit, limitForOne: limitForOne, byUser: map[string]int{}, freed: make(chan struct{})}
}

func (s *slots) take(ctx context.Context, user string) bool {
	ctx, cancel := context.WithTimeout(ctx, slotWait)
	defer cancel()
	for {
		taken, freed := s.tryTake(user)
		if taken {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *slots) tryTake(user string) (taken bool, freed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.limit || s.byUser[user] >= s.limitForOne {
		return false, s.freed
	}
	s.taken++
	s.byUser[user]++
	return true, nil
}

func (s *slots) release(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	s.byUser[user]--
	if s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
	close(s.freed)
	s.freed = make(chan struct{})
}
