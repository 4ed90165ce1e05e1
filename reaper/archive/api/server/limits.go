package server

import (
	"context"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/internal/limiter"
)

// turnWait is how long a request may wait for its turn.
const turnWait = 10 * time.Second

// class is a kind of request, with its bounds.
type class struct {
	timeout time.Duration
	turns   *limiter.Limiter
}

func newClass(timeout time.Duration, total, perUser int) class {
	return class{timeout: timeout, turns: limiter.New(limiter.Limits{Total: total, PerKey: perUser})}
}

// limits are shared by all callers, whichever way they come.
type limits struct{ search, download, scan, summary class }

func newLimits() *limits {
	const scanTime = grepTime + 10*time.Second
	return &limits{
		// A search takes memory. A download takes little, and lasts for as long as its reader likes,
		// so downloads have turns of their own. Together they stay below the server's limit.
		search:   newClass(30*time.Second, 16, 8),
		download: newClass(10*time.Minute, 192, 48),
		// A scan takes the processor. A report also takes about 1 KiB for each pod.
		scan:    newClass(scanTime, 2, 2),
		summary: newClass(scanTime, 1, 1),
	}
}

// begin waits for a user's turn, and returns the context of the work. Unless it fails, end must follow, once or more.
func (c class) begin(ctx context.Context, user string) (_ context.Context, end func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	waiting, stopWaiting := context.WithTimeout(ctx, turnWait)
	defer stopWaiting()
	if err := c.turns.Acquire(waiting, user); err != nil {
		cancel()
		return nil, nil, errNoTurn
	}
	return ctx, sync.OnceFunc(func() {
		cancel()
		c.turns.Release(user)
	}), nil
}
