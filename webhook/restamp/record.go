package restamp

import (
	"context"
	"math"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const requestTimeout = 15 * time.Second

// record is the loop's whole memory of one pod or run.
type record struct {
	kube.Stamped
	review
	// fingerprint stands for all that a review reads of the object, and ownSettings for its settings.
	fingerprint uint64
	ownSettings string
	// finishedAt is in Unix seconds. Where it is unknown, it is the creation, which came earlier.
	finishedAt int64
	outcome    verdict.Outcome
	// forgotten is set once the object has left its watch.
	forgotten bool
	// inFlight is set while a request for it is under way.
	inFlight bool
}

// review is what was found when the object was last compared with its settings and holds.
type review struct {
	// seenUntil is the time up to which edits have been counted, in Unix nanoseconds.
	seenUntil int64
	// began is the time of the review itself, likewise.
	began      int64
	namespace  unique.Handle[namespaceVersion]
	owners     []types.UID
	ownerKinds kindSet
	// earliest is before any deadline that the stamp can give, and holdEnds is zero for no end. Both are in Unix seconds.
	earliest, holdEnds int64
	todo               todo
	live, marked       bool
}

// reviewed is false after a review that failed.
func (r *review) reviewed() bool { return r.namespace != unique.Handle[namespaceVersion]{} }

// todo is the requests that an object needs.
type todo struct {
	// read is for an object that may have a hold, or whose review failed.
	read    bool
	refresh bool
	// holdPatch is nil if the pod has what its hold calls for.
	holdPatch []byte
}

func (t todo) any() bool { return t.read || t.refresh || t.holdPatch != nil }

func (t *todo) add(more todo) {
	t.read = t.read || more.read
	t.refresh = t.refresh || more.refresh
	if more.holdPatch != nil {
		t.holdPatch = more.holdPatch
	}
}

func (t *term) newRecord(kind stamp.Kind, object kube.Object) *record {
	rec := &record{
		Stamped:     kube.StampedOf(kind, object),
		ownSettings: stamp.SettingsDigest(object),
		finishedAt:  object.GetCreationTimestamp().Unix(),
	}
	rec.Namespace = unique.Make(rec.Namespace).Value()
	rec.Label = unique.Make(rec.Label).Value()
	if pod, whole := object.(*corev1.Pod); whole {
		observed := verdict.Observe(kind, pod, t.config.Client.Rules())
		finishedAt, _ := observed.FinishTime(pod.CreationTimestamp.Time)
		rec.finishedAt = finishedAt.Unix()
		rec.outcome = observed.Outcome()
	}
	return rec
}

// isFinishedPod needs no lock, since a record stays in one watch.
func (rec *record) isFinishedPod() bool { return rec.outcome != verdict.Unfinished }

// review is called without the lock. With an error, it asks for another.
func (t *term) review(ctx context.Context, rec *record, object kube.Object) (review, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	began := time.Now().UnixNano()
	result := review{began: began, seenUntil: began}
	found, err := t.config.Stamper.Review(ctx, rec.Kind, object, rec.isFinishedPod())
	if err != nil {
		own, _ := stamp.Read(rec.Kind, object) // With no stamp it has no deadline.
		result.earliest = rec.earliestDeadline(own)
		result.todo.read = true
		return result, err
	}
	version := t.versionOf(found.Namespace)
	result.namespace = unique.Make(version)
	result.owners = found.Owners
	result.ownerKinds = kindSetOf(found.OwnerKinds)
	result.live = found.Live
	result.marked = found.Marked
	result.earliest = rec.earliestDeadline(found.Stamp)
	result.todo.refresh = found.Outdated && (found.Live || t.backfills())
	if rec.Kind == owners.Pod {
		hold := planHold(object, rec.isFinishedPod(), found, version.mode, t.config.Client.Now())
		result.todo.holdPatch = hold.patch
		result.holdEnds = hold.ends
	}
	return result, nil
}

func (t *term) backfills() bool { return t.config.BackfillInterval > 0 }

// never is later than any deadline.
const never = math.MaxInt64

// earliestDeadline orders the work, so that an edit saves first what would go first. It also says which work the reaper must wait for.
func (rec *record) earliestDeadline(s *stamp.Stamp) int64 {
	if s == nil || s.DryRun || s.Reap() == stamp.ReapNever {
		return never
	}
	delays := []stamp.Duration{s.MaxDelay}
	if rec.outcome == verdict.Succeeded || !rec.isFinishedPod() {
		delays = append(delays, s.Delay.Succeeded)
	}
	if rec.outcome != verdict.Succeeded {
		delays = append(delays, s.Delay.Failed, s.Delay.Disrupted)
	}
	if s.MaxFinished > 0 {
		delays = append(delays, stamp.After(0))
	}
	start := rec.finishedAt
	if rec.Kind == owners.Pod && !rec.isFinishedPod() && s.Reap() != stamp.ReapAnyTime {
		start = time.Now().Unix()
	}
	earliest := int64(never)
	for _, delay := range append(delays, s.PendingDelay, s.MaxLifetime) {
		if length, finite := delay.Finite(); finite {
			earliest = min(earliest, start+int64(length.Seconds()))
		}
	}
	return earliest
}

// apply needs the lock. Two reviews can cross, so the later one adds to the work and drops none.
func (t *term) apply(rec *record, found review) {
	owed := rec.todo
	owed.add(found.todo)
	rec.review = found
	rec.todo = owed
	t.catchUpWithEdits(rec, time.Now())
}

// noteOwing needs the lock.
func (t *term) noteOwing(rec *record) {
	owes := rec.todo.read || rec.todo.refresh || rec.inFlight
	if owes && !rec.forgotten && rec.earliest != never {
		t.owing[rec] = struct{}{}
	} else {
		delete(t.owing, rec)
	}
	if rec.ownerKinds != (kindSet{}) {
		t.ownerKinds[rec.ownerKinds] = struct{}{}
	}
}

// schedule needs the lock.
func (t *term) schedule(rec *record, afterFailure bool) {
	t.noteOwing(rec)
	// A hold comes first: a Job's TTL can be 0.
	priority := new(math.MaxInt)
	if rec.todo.holdPatch == nil && !rec.todo.read {
		*priority = -int(min(rec.earliest, math.MaxInt))
	}
	switch {
	case rec.forgotten:
	case rec.todo.any():
		t.queue.AddWithOpts(priorityqueue.AddOpts{Priority: priority, RateLimited: afterFailure}, rec)
	case rec.holdEnds != 0:
		// The queue cannot drop an entry, so one for a distant end would outlast its pod.
		left := time.Unix(rec.holdEnds, 0).Sub(t.config.Client.Now())
		t.queue.AddWithOpts(priorityqueue.AddOpts{After: min(left, time.Hour)}, rec)
	}
}
