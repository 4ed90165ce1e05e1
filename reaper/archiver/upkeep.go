package archiver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/metrics"
)

const measurePeriod = 2 * time.Second

// tenderKey stands for the tending of the archive, which falls to one replica as a pod does.
const tenderKey = "tender"

// upkeep is the periodic work on the bucket.
type upkeep struct {
	store   *store.Store
	tender  *store.Tender
	log     *slog.Logger
	metrics *metrics.Metrics
}

func newUpkeep(config Config, f *fleet, committer *commit.Committer, m *metrics.Metrics) *upkeep {
	u := &upkeep{store: config.Store, log: config.Log, metrics: m}
	u.tender = store.NewTender(store.TenderConfig{
		Store: config.Store, Cluster: cluster.Cluster{Client: config.Client}, Retention: config.Retention,
		IsChosen: func() bool { return !f.fallsToAnother(tenderKey) }, Join: committer.Join,
		Clock: config.Clock, Log: config.Log, Failed: u.report,
	})
	return u
}

func (u *upkeep) run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { u.tender.Run(ctx) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := u.store.Measure(ctx); err != nil && ctx.Err() == nil {
			u.report("could not measure the volume; will retry", err)
		}
	}, measurePeriod)
	tasks.Wait()
}

func (u *upkeep) report(what string, err error) {
	u.metrics.CountFailure(err)
	u.log.Warn(what, "error", err)
}
