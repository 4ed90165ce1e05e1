package runs

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// lastEventsWait lets a run's last Events arrive, which its controller writes after its status.
const lastEventsWait = time.Second

// watch passes the top-level runs of one kind on to the queue. It belongs to the Saver's lock.
type watch struct {
	config *Config
	kind   stamp.Kind
	queue  *queue
	// mirror says of each whether it is still running.
	mirror *kube.Mirror[types.UID, bool]
	// currentSince is since when no change can have been missed.
	currentSince time.Time
	// startedAt is since when the pods have been watched.
	startedAt time.Time
}

func newWatch(config *Config, lock sync.Locker, kind stamp.Kind, q *queue) *watch {
	w := &watch{config: config, kind: kind, queue: q, startedAt: config.Clock.Now()}
	w.mirror = kube.NewMirror(kube.MirrorConfig[types.UID, bool]{
		Query:   kube.Query{Kind: kind, Form: kube.Whole, Optional: true},
		Lock:    lock,
		Key:     kube.Object.GetUID,
		Track:   func(object kube.Object) (isRunning, isTopLevel bool) { return w.observe(object, false) },
		Dropped: func(last kube.Object) { w.observe(last, true) },
		Removed: func(uid types.UID, _ bool, last kube.Object) {
			if last == nil {
				q.leave(uid)
			}
		},
		Failed:       w.reportFailure,
		StateChanged: func(kube.MirrorState) { w.currentSince = config.Clock.Now().Truncate(time.Second) },
	})
	return w
}

// reportFailure keeps a kind that stays unreadable from filling the log.
func (w *watch) reportFailure(cause error) {
	w.config.Metrics.WatchErrors.Inc()
	if w.mirror.State() != kube.Failing {
		w.config.Log.Warn("lost the watch on a kind of run", "kind", w.kind, "error", cause)
	}
}

// observe also takes a run that was deleted before it finished.
func (w *watch) observe(object kube.Object, gone bool) (isRunning, isTopLevel bool) {
	owner := stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences()))
	isTopLevel = !w.config.Rules.Rule(owner.Kind).IsRun()
	if isTopLevel {
		w.config.Seen(w.kind, object, gone)
	}
	status := verdict.OwnerStatus(w.config.Rules.Rule(w.kind), object)
	isRunning = !status.State.Finished() && !gone
	if isRunning || !isTopLevel {
		w.queue.forget(object.GetUID())
		return isRunning, isTopLevel
	}
	shown := w.stateOf(object, status, gone)
	shown.isFirst = w.hasWatchedAllOf(object) && shown.mark != markPresent
	r := w.queue.update(w.kind, object, shown)
	// A list may bring thousands, which are unlikely to go just now.
	if r.needsObject() && !w.mirror.IsListing() && w.queue.hasRoomForCopy(r) {
		w.queue.setCopy(r, pack(w.kind, object))
	}
	w.queue.settle(r, w.config.Clock.Now().Add(lastEventsWait))
	w.tellOfEnd(r, object)
	return false, true
}

// tellOfEnd lets a run's creation stand in for a finish that it lacks, since that may be long over.
func (w *watch) tellOfEnd(r *run, object kube.Object) {
	switch {
	case w.config.Witness == nil:
		return
	case !r.succeeded:
		w.config.Witness.NoteFailure()
		return
	}
	slimmed, err := slim(w.kind, object)
	if err != nil {
		return
	}
	ended := diagnose.Run{
		Kind: w.kind, Object: slimmed, SeenAt: time.Unix(r.createdAt, 0), PodsGroupBy: w.queue.demand.groupByOf(r.key(), r.createdAt),
	}
	w.config.Witness.NoteSuccess(diagnose.RunRecord(ended, w.config.Rules))
}

// hasWatchedAllOf reports whether a run was made since the latest list, and has just been seen to end.
func (w *watch) hasWatchedAllOf(object kube.Object) bool {
	wasRunning, _ := w.mirror.Get(object.GetUID())
	return wasRunning && w.mirror.State() == kube.Current && !object.GetCreationTimestamp().Time.Before(w.currentSince)
}

// mayHaveHadNoPod needs the status to say so of a run that is older than the archiver, since its pods may have gone unseen.
func (w *watch) mayHaveHadNoPod(object kube.Object) bool {
	createdAt := object.GetCreationTimestamp().Time
	key := keyOf(object.GetNamespace(), w.kind, object.GetName())
	if w.queue.demand.hasPod(key, object.GetUID(), createdAt.Unix()) {
		return false
	}
	if createdAt.After(w.startedAt) {
		return true
	}
	slimmed, err := slim(w.kind, object)
	return err == nil && diagnose.NeverHadAPod(w.kind, slimmed)
}

func (w *watch) stateOf(object kube.Object, status owners.Status, gone bool) state {
	s := state{finishedAt: max(status.FinishedAt.Unix(), 0), succeeded: status.State == owners.Succeeded, gone: gone}
	own, err := stamp.Read(w.kind, object)
	if err != nil && !s.succeeded && w.mayHaveHadNoPod(object) {
		s.stage = podless
	}
	if err != nil || !own.Archive.Covers(s.succeeded) {
		return s
	}
	s.stage = unsaved
	switch {
	case !w.config.Mark:
	case object.GetAnnotations()[stamp.ArchivedAnnotation] == stamp.RunMark(object.GetUID(), status.FinishedAt):
		s.mark = markPresent
		s.copyID = object.GetAnnotations()[stamp.CopyAnnotation]
	default:
		s.mark = markMissing
	}
	return s
}
