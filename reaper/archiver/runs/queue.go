package runs

import (
	"context"
	"errors"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	workers = 8
	// maxCopies bounds the bytes of the runs that are held in case they go before their turn.
	maxCopies = 16 << 20
)

// queue has the runs that have ended, and gives each that needs work its turn. It belongs to the Saver's lock.
type queue struct {
	config    *Config
	lock      sync.Locker
	writer    writer
	scheduler *schedule.Scheduler[*run]
	runs      map[types.UID]*run
	// unwanted has those of that stage, by the name that a pod's stamp gives them.
	unwanted map[ownerKey]*run
	demand   demand
	copies   int
}

func newQueue(config *Config, lock sync.Locker) *queue {
	q := &queue{
		config: config, lock: lock, writer: writer{config}, runs: map[types.UID]*run{}, unwanted: map[ownerKey]*run{}, demand: newDemand(),
	}
	q.scheduler = schedule.New(schedule.Config[*run]{
		Clock: config.Clock, Lock: lock, Workers: workers, Reserve: 1, Start: q.startTask,
		Wake: func(r *run, _ time.Time) { q.scheduler.Set(r, time.Time{}, r.needsWork()) },
	})
	return q
}

// update adds what is known already to the state that the run itself shows.
func (q *queue) update(kind stamp.Kind, object kube.Object, shown state) *run {
	r := q.runs[object.GetUID()]
	if r == nil {
		r = &run{
			kind: unique.Make(kind), namespace: unique.Make(object.GetNamespace()).Value(), name: object.GetName(), uid: object.GetUID(),
			createdAt: object.GetCreationTimestamp().Unix(), seenAt: q.config.Clock.Now(),
		}
		q.runs[r.uid] = r
	}
	switch {
	case r.stage == saved && r.finishedAt == shown.finishedAt:
		shown.stage = saved
	case r.stage >= unsaved, q.demand.get(r.key(), r.createdAt).Covers(shown.succeeded):
		shown.stage = unsaved
	case shown.stage == podless && r.isResolved:
		shown.stage = unwanted
	case r.stage == podless && shown.stage == unwanted:
		shown.stage = podless
	}
	shown.packed = r.packed
	shown.isFirst = shown.isFirst || r.isFirst
	r.state = shown
	return r
}

// want takes an owner of a pod whose stamp asks for the archive.
func (q *queue) want(owner ownerKey, setting stamp.Archive, podCreatedAt int64, groupBy string) {
	q.demand.set(owner, setting, podCreatedAt, groupBy)
	r := q.unwanted[owner]
	if r != nil && q.demand.get(owner, r.createdAt).Covers(r.succeeded) {
		r.stage = unsaved
		q.settle(r, time.Time{})
	}
}

// leave takes a run that a list lacked.
func (q *queue) leave(uid types.UID) {
	if r := q.runs[uid]; r != nil {
		r.gone = true
		q.settle(r, time.Time{})
	}
}

// settle queues a run for a time if it needs work, and forgets one that has gone and needs none.
func (q *queue) settle(r *run, at time.Time) {
	q.unindex(r)
	switch {
	case q.runs[r.uid] != r, r.Running():
	case r.needsWork():
		q.scheduler.Set(r, at, at.IsZero())
	case r.gone:
		q.forget(r.uid)
	default:
		q.setCopy(r, nil)
		if r.stage == unwanted {
			q.unwanted[r.key()] = r
		}
	}
}

func (q *queue) unindex(r *run) {
	if q.unwanted[r.key()] == r {
		delete(q.unwanted, r.key())
	}
}

func (q *queue) forget(uid types.UID) {
	r := q.runs[uid]
	if r == nil {
		return
	}
	q.setCopy(r, nil)
	q.scheduler.Forget(r)
	q.unindex(r)
	delete(q.runs, uid)
}

// hasRoomForCopy leaves half of the room to the runs that are known to be wanted.
func (q *queue) hasRoomForCopy(r *run) bool {
	if r.stage == podless {
		return q.copies < maxCopies/2
	}
	return q.copies < maxCopies
}

func (q *queue) setCopy(r *run, packed []byte) {
	q.copies += len(packed) - len(r.packed)
	r.packed = packed
}

func (q *queue) startTask(r *run, _ time.Time) schedule.Task {
	if q.runs[r.uid] != r || !r.needsWork() {
		return nil
	}
	if r.stage == podless {
		return q.resolveTask(r)
	}
	worked := r.state
	worked.podsGroupBy = q.demand.groupByOf(r.key(), r.createdAt)
	worked.onlyFailures = q.demand.get(r.key(), r.createdAt) == stamp.ArchiveFailed
	// After any try, or a wait for another replica, there may be a copy.
	r.isFirst = false
	return func(ctx context.Context) {
		err := q.writer.save(ctx, r, worked)
		q.lock.Lock()
		defer q.lock.Unlock()
		q.finishTask(r, worked, err)
	}
}

func (q *queue) finishTask(r *run, worked state, err error) {
	q.scheduler.Finish(r, retry.Result(err))
	switch {
	case q.runs[r.uid] != r:
		// It has started again.
		q.scheduler.Forget(r)
	case err == nil && r.finishedAt == worked.finishedAt:
		r.stage = saved
		if r.mark == markMissing && worked.mark != noMarkNeeded {
			r.mark = markPresent
		}
	case errors.Is(err, errNothingLeft), errors.Is(err, cluster.ErrNamespaceGone):
		q.config.Log.Warn("a run went unsaved", "namespace", r.namespace, "kind", r.kind.Value(), "run", r.name)
		q.forget(r.uid)
	case retry.IsFailure(err):
		q.config.Metrics.CountFailure(err)
		q.config.Log.Warn("could not save a run; will retry", "namespace", r.namespace, "kind", r.kind.Value(), "run", r.name, "error", err)
	}
	q.settle(r, time.Time{})
}
