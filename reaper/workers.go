package reaper

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"podlapse.io/podlapse/reaper/verdict"
)

const (
	// Only an unlimited rate or a slow API server keeps this many busy. With fewer, its
	// writes to etcd batch less well: 16 drained a fifth slower.
	workers = 64
	// burstShare is the part of a second's deletes that may go at once. Deadlines
	// fall on whole seconds, so even a steady load comes in bursts.
	burstShare = 0.2
	// drainTime is how long a shutdown waits for replies, so that each delete is logged.
	drainTime = 3 * time.Second
)

func (r *Reaper) runWorkers(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Inf, 1)
	if limit := r.config.MaxDeletesPerSecond; limit > 0 {
		limiter = rate.NewLimiter(rate.Limit(limit), int(min(max(limit*burstShare, 1), 1e6)))
	}
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, abandon) })

	// A pod is picked only once a worker is free, so that its verdict does not age.
	busy := make(chan struct{}, workers)
	var running sync.WaitGroup
	for {
		busy <- struct{}{}
		d := r.nextDeletion(ctx, limiter)
		if d == nil {
			break
		}
		running.Go(func() {
			r.settle(d, r.send(requests, d))
			<-busy
		})
	}
	running.Wait()
}

// nextDeletion waits for the rate limit before it picks a pod, so that the
// verdict is fresh when the request leaves. It returns nil once ctx has ended.
func (r *Reaper) nextDeletion(ctx context.Context, limiter *rate.Limiter) *deletion {
	for {
		ready, retry := r.hasWork()
		if !ready {
			if !r.queue.ready.await(ctx, retry) {
				return nil
			}
			continue
		}
		if limiter.Wait(ctx) != nil {
			return nil
		}
		if d := r.take(); d != nil {
			return d
		}
	}
}

func (r *Reaper) hasWork() (ready bool, retry time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.synced() {
		return false, time.Time{}
	}
	turn, retry := r.queue.next(time.Now())
	return turn >= 0, retry
}

// take returns the next queued pod that is still due, or nil.
func (r *Reaper) take() *deletion {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for r.synced() {
		rec := r.queue.pop(now)
		if rec == nil {
			break
		}
		rec.progress = idle
		if rec.forgotten {
			continue
		}
		if v, facts := r.decide(rec, now); v.Action == verdict.Delete {
			rec.progress = inFlight
			return newDeletion(rec, v, facts, now)
		}
		r.judge(rec, now)
	}
	return nil
}
