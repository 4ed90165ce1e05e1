package runs

import (
	"context"
	"errors"
	"time"

	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/stamp"
)

// resolveTask takes a run out of the stage podless.
func (q *queue) resolveTask(r *run) schedule.Task {
	worked := r.state
	return func(ctx context.Context) {
		asking, err := q.writer.podlessStamp(ctx, r, worked)
		q.lock.Lock()
		defer q.lock.Unlock()
		q.finishResolving(r, asking, err)
	}
}

func (q *queue) finishResolving(r *run, asking *stamp.Stamp, err error) {
	q.scheduler.Finish(r, retry.Result(err))
	switch {
	case q.runs[r.uid] != r:
		q.scheduler.Forget(r)
	case r.stage != podless:
	case err == nil, errors.Is(err, errNothingLeft):
		q.resolve(r, asking)
	case retry.IsFailure(err):
		q.config.Metrics.CountFailure(err)
		q.config.Log.Warn("could not read the settings of a run that had no pod; will retry",
			"namespace", r.namespace, "kind", r.kind.Value(), "run", r.name, "error", err)
	}
	q.settle(r, time.Time{})
}

// resolve gives the last word to a pod that the watch has brought meanwhile. asking may be nil.
func (q *queue) resolve(r *run, asking *stamp.Stamp) {
	r.isResolved = true
	r.stage = unwanted
	if asking == nil && r.gone {
		// A pod that asks by its name is its successor's.
		return
	}
	if asking != nil && !q.demand.hasPod(r.key(), r.uid, r.createdAt) {
		q.demand.set(r.key(), asking.Archive, r.createdAt, asking.GroupBy)
	}
	if q.demand.get(r.key(), r.createdAt).Covers(r.succeeded) {
		r.stage = unsaved
	}
}
