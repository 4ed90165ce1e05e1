package archiver

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/holds"
	"podlapse.io/podlapse/reaper/archiver/metrics"
)

const measurePeriod = 2 * time.Second

// upkeep is the periodic work on the bucket.
type upkeep struct {
	store  *store.Store
	tender *store.Tender
	failed func(what string, err error)
}

func newUpkeep(
	config Config, watched watchedCluster, settings store.Settings, f *fleet, committer *commit.Committer, failed func(string, error),
) *upkeep {
	return &upkeep{store: config.Store, failed: failed, tender: store.NewTender(store.TenderConfig{
		Store: config.Store, Cluster: watched, Settings: settings, HasImports: len(config.ImportFrom) > 0,
		IsChosen: f.isTender, Join: committer.Join,
		Clock: config.Clock, Log: config.Log, Failed: failed,
	})}
}

func (u *upkeep) run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { u.tender.Run(ctx) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := u.store.Measure(ctx); err != nil && ctx.Err() == nil {
			u.failed("could not measure the volume; will retry", err)
		}
	}, measurePeriod)
	tasks.Wait()
}

// watchedCluster keeps an expiry from starting before the bucket has the holds that were set while no archiver ran.
type watchedCluster struct {
	cluster.Cluster
	// hasListed reports whether the pods and the runs have been.
	hasListed func() bool
	holds     *holds.Recorder
}

// listPatience is how long an expiry waits for the first lists.
const listPatience = 5 * time.Minute

// Now implements store.Cluster. Each expiry calls it first.
func (c watchedCluster) Now(ctx context.Context) (time.Time, error) {
	isListed := func(context.Context) (bool, error) { return c.hasListed(), nil }
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, listPatience, true, isListed); err != nil {
		return time.Time{}, fmt.Errorf("the pods and runs have not been listed, and may have holds: %w", err)
	}
	if err := c.holds.Flush(ctx); err != nil {
		return time.Time{}, fmt.Errorf("a hold has yet to be put on its copies: %w", err)
	}
	return c.Cluster.Now(ctx)
}

// failureReporter is for work that is tried again.
func failureReporter(log *slog.Logger, m *metrics.Metrics) func(what string, err error) {
	return func(what string, err error) {
		m.CountFailure(err)
		log.Warn(what, "error", err)
	}
}
