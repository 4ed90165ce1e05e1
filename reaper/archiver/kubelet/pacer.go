package kubelet

import (
	"context"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/internal/limiter"
)

const (
	// A namespace may have leastTurns even while others have all of maxTurns.
	maxTurns   = 32
	leastTurns = 2
	// longestTurn keeps a silent node from holding the turns. Its step goes on without one.
	longestTurn = 250 * time.Millisecond
)

// pacer spreads out the busy steps of following: a request's start, and the checks after its end. A drain
// brings thousands at once, and each takes several times the memory of a read that only waits.
type pacer struct{ turns *limiter.Limiter }

func newPacer() pacer {
	return pacer{limiter.New(limiter.Limits{Total: maxTurns, Reserve: leastTurns})}
}

// do returns when step has. The step gets a goroutine of its own, so that the caller's stack stays small.
func (p pacer) do(namespace string, step func()) {
	// A read that a shutdown has cut short still has its last step, which keeps the text.
	_ = p.turns.Acquire(context.Background(), namespace)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		release := sync.OnceFunc(func() { p.turns.Release(namespace) })
		defer release()
		timer := time.AfterFunc(longestTurn, release)
		defer timer.Stop()
		step()
	}()
	<-ended
}
