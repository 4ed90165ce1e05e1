package reaper

import (
	"context"
	"time"
)

// signal wakes one waiter, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// maxSleep bounds the lateness after a step of the wall clock.
const maxSleep = time.Minute

// await returns at the signal, at until unless that is zero, or, with false,
// when ctx ends.
func (s signal) await(ctx context.Context, until time.Time) bool {
	var deadline <-chan time.Time
	if !until.IsZero() {
		deadline = time.After(min(time.Until(until), maxSleep))
	}
	select {
	case <-s:
	case <-deadline:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
