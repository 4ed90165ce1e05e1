package copycheck

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// leastPause between two requests bounds the writes to the Lease.
	leastPause = time.Second
	// longestPause keeps Progress true while nothing is due.
	longestPause = 15 * time.Second
)

// round is one request.
type round[T Item] struct {
	beganAt time.Time
	checks  []*check[T]
	objects []stamp.Marked
}

func (c *Checker[T]) keepAsking(ctx context.Context) {
	for ctx.Err() == nil {
		r := c.begin()
		answer := c.exchange.ask(ctx, r.objects)
		if ctx.Err() != nil {
			return
		}
		c.end(r, answer)
		c.pause(ctx, min(leastPause-c.config.Clock.Since(r.beganAt), leastPause), nil)
		c.pause(ctx, longestPause-leastPause, c.added)
	}
}

func (c *Checker[T]) pause(ctx context.Context, length time.Duration, interrupt <-chan struct{}) {
	if length <= 0 {
		return
	}
	timer := c.config.Clock.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-interrupt:
	case <-ctx.Done():
	}
}

func (c *Checker[T]) begin() round[T] {
	c.config.Lock.Lock()
	defer c.config.Lock.Unlock()
	r := round[T]{beganAt: c.config.Clock.Now(), checks: c.next}
	c.next = nil
	select {
	case <-c.added:
	default:
	}
	for _, ch := range r.checks {
		r.objects = append(r.objects, markedOf(ch.item.Object()))
	}
	return r
}

// end takes a nil answer if there was none.
func (c *Checker[T]) end(r round[T], answer *stamp.CopyAnswer) {
	c.config.Lock.Lock()
	defer c.config.Lock.Unlock()
	c.isAnswering = answer != nil && !answer.BucketFails
	if !c.isAnswering {
		// No item is to blame, so none backs off, and the first archiver to return finds a request.
		for _, ch := range r.checks {
			c.retry(ch, schedule.Obsolete, r.beganAt)
		}
		return
	}
	c.answeredAt = r.beganAt
	found := sets.New(answer.Found...)
	for i, ch := range r.checks {
		if ch.isWanted() && found.Has(r.objects[i].UID) {
			c.confirm(ch, r.beganAt)
		} else {
			c.retry(ch, schedule.ItemFailed, r.beganAt)
		}
	}
}

func (c *Checker[T]) confirm(ch *check[T], askedAt time.Time) {
	c.scheduler.Finish(ch, schedule.Succeeded)
	ch.foundAfter = askedAt
	c.settle(ch)
	c.config.Confirmed(ch.item, c.config.Clock.Now())
}

func (c *Checker[T]) retry(ch *check[T], result schedule.Result, askedAt time.Time) {
	c.scheduler.Finish(ch, result)
	if !ch.isWanted() {
		c.scheduler.Forget(ch)
		return
	}
	if c.unconfirmed[ch].IsZero() {
		c.unconfirmed[ch] = askedAt
	}
	c.scheduler.Set(ch, time.Time{}, true)
}
