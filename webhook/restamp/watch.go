package restamp

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// watch has a record for each object of one query, also where the namespace has not
// opted in, so that an opt-in needs no list.
type watch struct {
	t      *term
	kind   stamp.Kind
	mirror *kube.Mirror[types.UID, *record]
	// reviewing is the start of the review that holds up the watch, or nil.
	reviewing atomic.Pointer[time.Time]
}

func (t *term) newWatch(ctx context.Context, q kube.Query) *watch {
	w := &watch{t: t, kind: q.Kind}
	w.mirror = kube.NewMirror(kube.MirrorConfig[types.UID, *record]{
		Query:  q,
		Lock:   &t.mu,
		Key:    kube.Object.GetUID,
		Reduce: func(object kube.Object) (*record, bool) { return w.reduce(ctx, object) },
		Merge:  w.merge,
		KeyIn:  func(rec *record) types.UID { return rec.UID },
		Stored: w.stored,
		Removed: func(_ types.UID, rec *record, _ kube.Object) {
			rec.forgotten = true
			t.noteOwing(rec)
		},
		Failed: func(cause error) {
			t.config.Log.Warn("lost a watch; edits and holds reach these objects once it is back", "kind", q.Kind, "error", cause)
		},
	})
	return w
}

// reduce reviews on the watch's own goroutine, so that a list is never in memory whole.
func (w *watch) reduce(ctx context.Context, object kube.Object) (*record, bool) {
	if object.GetDeletionTimestamp() != nil || w.t.config.Client.Rules().Exempt(w.kind, object) {
		return nil, false
	}
	fingerprint := fingerprintOf(object)
	if known := w.unchanged(object.GetUID(), fingerprint); known != nil {
		return known, true
	}
	w.reviewing.Store(new(time.Now()))
	defer w.reviewing.Store(nil)
	rec := w.t.newRecord(w.kind, object)
	rec.fingerprint = fingerprint
	rec.review, _ = w.t.review(ctx, rec, object) // A worker tries again, and logs the cause.
	return rec, true
}

// reviewedUntil returns the time up to which the watch has reviewed what it was sent, or limit if that is earlier.
func (w *watch) reviewedUntil(limit time.Time) time.Time {
	if since := w.reviewing.Load(); since != nil && since.Before(limit) {
		return *since
	}
	return limit
}

func (w *watch) unchanged(uid types.UID, fingerprint uint64) *record {
	w.t.mu.Lock()
	defer w.t.mu.Unlock()
	known, _ := w.mirror.Get(uid)
	if known == nil || known.fingerprint != fingerprint {
		return nil
	}
	return known
}

// fingerprintOf stays the same through the writes of a status, which are most of the events.
func fingerprintOf(object kube.Object) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, object.GetLabels(), object.GetAnnotations())
	for _, reference := range object.GetOwnerReferences() {
		fmt.Fprint(hash, reference.UID)
	}
	return hash.Sum64()
}

func (w *watch) merge(rec, newer *record) *record {
	if rec == newer {
		return rec
	}
	// A pod can own others, as Spark's driver does, and no cache watches pods.
	if rec.ownSettings != newer.ownSettings && w.kind == stamp.Pod {
		w.t.noteOwnerEdit(rec.UID, false)
	}
	rec.Label = newer.Label
	rec.fingerprint = newer.fingerprint
	rec.ownSettings = newer.ownSettings
	w.t.apply(rec, newer.review)
	w.t.schedule(rec, false)
	return rec
}

func (w *watch) stored(_ types.UID, older, rec *record) {
	if older == nil {
		w.t.catchUpWithEdits(rec, time.Now())
		w.t.schedule(rec, false)
	}
}
