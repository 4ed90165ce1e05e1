package archiver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// Each pass of the expiry lists the whole bucket, so there are few.
	longestExpiryPeriod = 6 * time.Hour
	measurePeriod       = 2 * time.Second
)

// upkeep is the periodic work on the bucket.
type upkeep struct {
	store     *store.Store
	cluster   store.Cluster
	retention stamp.Duration
	clock     clock.PassiveClock
	log       *slog.Logger
	metrics   *metrics.Metrics
}

func (u upkeep) run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { u.keepExpiring(ctx) })
	tasks.Go(func() { u.keepCompacting(ctx) })
	tasks.Go(func() { u.keepMeasuring(ctx) })
	tasks.Wait()
}

func (u upkeep) keepExpiring(ctx context.Context) {
	retention, finite := u.retention.Finite()
	if !finite {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		removed, err := u.store.Expire(ctx, u.clock.Now().Add(-retention), u.cluster)
		u.report(ctx, "could not remove some old pods from the bucket; will retry", err)
		if removed > 0 {
			u.log.Info("removed old objects from the bucket", "objects", removed)
		}
	}, min(max(retention/30, time.Second), longestExpiryPeriod))
}

// keepCompacting spares the readers the making of listings. It leaves the first minute to the pods that wait.
func (u upkeep) keepCompacting(ctx context.Context) {
	const failure = "could not make the listings of some hours; will retry"
	var allAt time.Time
	_ = wait.PollUntilContextCancel(ctx, time.Minute, false, func(ctx context.Context) (bool, error) { // It ends with ctx.
		u.report(ctx, failure, u.store.CompactRecent(ctx))
		if u.clock.Since(allAt) > longestExpiryPeriod {
			allAt = u.clock.Now()
			u.report(ctx, failure, u.store.CompactAll(ctx))
		}
		return false, nil
	})
}

func (u upkeep) keepMeasuring(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		u.report(ctx, "could not measure the volume; will retry", u.store.Measure(ctx))
	}, measurePeriod)
}

func (u upkeep) report(ctx context.Context, message string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	u.metrics.CountFailure(err)
	u.log.Warn(message, "error", err)
}
