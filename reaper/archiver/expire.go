package archiver

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Each pass of the expiry lists the whole bucket, so there are few.
	longestExpiryPeriod = 6 * time.Hour
	measurePeriod       = 2 * time.Second
)

func (a *Archiver) keepExpiring(ctx context.Context) {
	retention, finite := a.config.Retention.Finite()
	if !finite {
		return
	}
	period := min(max(retention/30, time.Second), longestExpiryPeriod)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		removed, err := a.config.Store.Expire(ctx, time.Now().Add(-retention), a.cluster)
		a.reportUpkeep(ctx, "could not remove some old pods from the bucket; will retry", err)
		if removed > 0 {
			a.config.Log.Info("removed old objects from the bucket", "objects", removed)
		}
	}, period)
}

// keepListing spares the readers the making of listings. It leaves the first minute to the pods that wait.
func (a *Archiver) keepListing(ctx context.Context) {
	const failure = "could not make the listings of some hours; will retry"
	var allAt time.Time
	_ = wait.PollUntilContextCancel(ctx, time.Minute, false, func(ctx context.Context) (bool, error) { // It ends with ctx.
		a.reportUpkeep(ctx, failure, a.config.Store.CompactRecent(ctx))
		if time.Since(allAt) > longestExpiryPeriod {
			allAt = time.Now()
			a.reportUpkeep(ctx, failure, a.config.Store.CompactAll(ctx))
		}
		return false, nil
	})
}

func (a *Archiver) keepMeasuring(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		a.reportUpkeep(ctx, "could not measure the volume; will retry", a.config.Store.Measure(ctx))
	}, measurePeriod)
}

func (a *Archiver) reportUpkeep(ctx context.Context, message string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	a.metrics.errors.WithLabelValues(operationOf(err)).Inc()
	a.config.Log.Warn(message, "error", err)
}
