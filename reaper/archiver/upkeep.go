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
	store  *store.Store
	tender *store.Tender
	failed func(what string, err error)
}

func newUpkeep(config Config, settings store.Settings, f *fleet, committer *commit.Committer, failed func(string, error)) *upkeep {
	return &upkeep{store: config.Store, failed: failed, tender: store.NewTender(store.TenderConfig{
		Store: config.Store, Cluster: cluster.Cluster{Client: config.Client}, Settings: settings, HasImports: len(config.ImportFrom) > 0,
		IsChosen: func() bool { return !f.fallsToAnother(tenderKey) }, Join: committer.Join,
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

// failureReporter is for work that is tried again.
func failureReporter(log *slog.Logger, m *metrics.Metrics) func(what string, err error) {
	return func(what string, err error) {
		m.CountFailure(err)
		log.Warn(what, "error", err)
	}
}
