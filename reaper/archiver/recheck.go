package archiver

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archiver/metrics"
)

const (
	// canaryPeriod is how often the bucket is asked for one record that it is known to have.
	canaryPeriod = 5 * time.Second
	// missPause bounds the cost of copies that keep going, since a pass reads the copy of every marked pod.
	missPause = time.Hour
)

// rechecker has every mark checked again at a sign that copies were removed. So pods that
// are not due yet are saved again while they, and their logs, still exist.
type rechecker struct {
	wasEmptied func(context.Context) bool
	checkAll   func(context.Context) error
	clock      clock.PassiveClock
	log        *slog.Logger
	metrics    *metrics.Metrics

	hasMissed atomic.Bool
	// These belong to run.
	isOwed      bool
	afterMissAt time.Time
}

// noteMiss takes a mark that was found to have no copy.
func (r *rechecker) noteMiss() { r.hasMissed.Store(true) }

func (r *rechecker) run(ctx context.Context) { wait.UntilWithContext(ctx, r.look, canaryPeriod) }

func (r *rechecker) look(ctx context.Context) {
	if r.hasMissed.Load() && r.clock.Since(r.afterMissAt) >= missPause {
		r.afterMissAt = r.clock.Now()
		r.isOwed = true
	}
	r.isOwed = r.isOwed || r.wasEmptied(ctx)
	if !r.isOwed {
		return
	}
	r.hasMissed.Store(false)
	err := r.checkAll(ctx)
	r.isOwed = err != nil
	if err != nil && ctx.Err() == nil {
		r.metrics.WatchErrors.Inc()
		r.log.Warn("could not list the pods to check their marks; will retry", "error", err)
	}
}
