package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// checkPeriod is spread by as much again, since every node learns of a new archiver at once.
	checkPeriod = 2 * time.Second
	// shutOutTime is more than a new pod's address takes to work.
	shutOutTime = 15 * time.Second
)

// reach is what an agent knows of its way to one archiver, which a mesh or a network policy may close.
// The way is checked once, and again after a request has failed.
type reach struct {
	mu     sync.Mutex
	proven bool
	// fault is that of the latest check, and faultSince when the first in a row failed.
	fault      error
	faultSince time.Time
}

func (r *reach) doubt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proven = false
}

func (r *reach) isProven() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.proven
}

// note takes the result of a check, and returns the fault of the one before.
func (r *reach) note(fault error) (earlier error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier = r.fault
	if earlier == nil {
		r.faultSince = time.Now()
	}
	r.fault = fault
	r.proven = fault == nil
	return earlier
}

func (r *reach) lastingFault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.faultSince) < shutOutTime {
		return nil
	}
	return r.fault
}

func (all *archivers) keepChecking(ctx context.Context) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		for _, one := range all.ready() {
			if !one.reach.isProven() {
				all.check(ctx, one)
			}
		}
	}, checkPeriod, 1, true)
}

func (all *archivers) check(ctx context.Context, one *archiver) {
	fault := one.ask(ctx, nil)
	if !errors.Is(fault, errShutOut) {
		fault = nil
	}
	earlier := one.reach.note(fault)
	switch {
	case ctx.Err() != nil:
	case fault != nil && earlier == nil:
		all.log.Warn("cannot deliver to an archiver that is ready; will retry", "error", fault)
	case fault == nil && earlier != nil:
		all.mu.Lock()
		defer all.mu.Unlock()
		all.announceChange()
	}
}

// fault is nil unless there are archivers that are ready, and the agent is shut out of them all.
func (all *archivers) fault() (fault error) {
	for _, one := range all.ready() {
		fault = one.reach.lastingFault()
		if fault == nil {
			return nil
		}
	}
	return fault
}
