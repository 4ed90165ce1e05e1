package importer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// quietTime is how long a source must have been unchanged before it goes, for a writer that is not known to be running.
	quietTime = time.Minute
	// lookPeriod is how often the archive's own place is looked at for more of format 1.
	lookPeriod    = 10 * time.Minute
	replicaPeriod = time.Second
	firstRetry    = 2 * time.Second
	longestRetry  = 5 * time.Minute
)

var errEarlierReplica = errors.New(api.AwaitsUpgrade)

// job is the import of one source, in as many passes as that takes.
type job struct {
	config Config
	source Source
	copier *copier
	log    *slog.Logger

	progress progress
	// isSettled says that the source is known to have nothing more.
	isSettled      atomic.Bool
	foreignFolders atomic.Int64
	// countedUntil is the time of the newest entry of the last whole pass.
	countedUntil time.Time
}

func newJob(config Config, c *copier, source Source) *job {
	j := &job{config: config, source: source, copier: c, log: config.Log.With("source", cmp.Or(source.Name, "format 1"))}
	j.progress.status.Source = source.Name
	j.progress.status.IsOwnPlace = source.IsOwnPlace
	switch {
	case source.Fault != nil:
		j.progress.isShown = true
		j.progress.setFault(source.Fault.Error())
	case !j.moves():
		j.progress.begin()
	}
	return j
}

// moves reports whether the source is removed.
func (j *job) moves() bool { return j.source.Name == "" }

func (j *job) run(ctx context.Context) {
	if j.source.Fault != nil {
		j.log.Error("cannot open the place to import from", "error", j.source.Fault)
		return
	}
	retry := firstRetry
	for ctx.Err() == nil {
		hasMore, err := j.runPass(ctx)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, errEarlierReplica):
			j.awaitUpgrade(ctx)
		case err != nil:
			j.config.Failed("could not import some older pods and runs; will retry", err)
			j.sleep(ctx, retry)
			retry = min(2*retry, longestRetry)
		case hasMore:
			j.sleep(ctx, quietTime)
		case j.moves():
			retry = firstRetry
			j.sleep(ctx, lookPeriod)
		default:
			return
		}
	}
}

func (j *job) awaitUpgrade(ctx context.Context) {
	for ctx.Err() == nil && j.config.MayHaveEarlierReplica() {
		j.sleep(ctx, replicaPeriod)
	}
	j.progress.setFault("")
}

func (j *job) sleep(ctx context.Context, length time.Duration) {
	timer := j.config.Clock.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-ctx.Done():
	}
}

// runPass reports whether the source has something that was too new to finish with.
func (j *job) runPass(ctx context.Context) (hasMore bool, err error) {
	p := newPass(j)
	defer p.queue.close()
	err = p.run(ctx)
	if err != nil {
		j.progress.setFault(err.Error())
		return true, err
	}
	before, _ := j.progress.get()
	j.progress.finish()
	j.countedUntil = p.queue.newest
	hasMore = p.hasMore.Load()
	j.isSettled.Store(!hasMore)
	if p.hasImported.Load() {
		j.log.Info("imported older pods and runs", "count", before.Imported, "damaged", before.Damaged)
	}
	return hasMore, nil
}

// fetch leaves the source, and any damage, to a pass.
func (j *job) fetch(ctx context.Context, object archive.Object) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	originals, err := j.originalsOf(ctx, object)
	for _, o := range originals {
		c, copyErr := j.copier.copy(ctx, o)
		if c != nil {
			copyErr = j.config.Store.Index(ctx, c)
		}
		err = cmp.Or(err, copyErr)
	}
	if errors.Is(err, store.ErrUnreadable) || errors.Is(err, bucket.ErrAbsent) {
		return nil
	}
	return err
}
