package restamp

import (
	"context"
	"maps"
	"time"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// reportEvery is also the time that a watch, and then the pass over the records, get to bring an edit.
	reportEvery = 500 * time.Millisecond
	// A process that stood still this long wakes with watches that have heard nothing.
	stallAfter = 3 * reportEvery
	// rereadEvery paces the reads that stand in for a watch on owners which is down.
	rereadEvery = 30 * time.Second
)

// reporter works out how far the loop has come. Its times are on this machine's clock.
type reporter struct {
	term *term
	// heardUntil is when each of the loop's own watches was last up to date.
	heardUntil map[*watch]time.Time
	// watched is the last result of lookup.Cached.Watched.
	watched map[stamp.Kind]time.Time
}

func newReporter(t *term) *reporter { return &reporter{term: t, heardUntil: map[*watch]time.Time{}} }

func (r *reporter) run(ctx context.Context) {
	config := &r.term.config
	for ctx.Err() == nil {
		until := time.Now()
		sleep(ctx, reportEvery)
		// The monotonic clock stops in a suspended machine.
		slept := max(time.Since(until), time.Since(until.Round(0)))
		if ctx.Err() != nil || slept > stallAfter {
			continue
		}
		if found, listed := r.findLags(until); listed {
			config.Report(found.progress())
		}
	}
}

// findLags has nothing to say until the pods have been listed, so the last leader's word stands.
func (r *reporter) findLags(until time.Time) (found *lags, listed bool) {
	t := r.term
	watched := t.config.Caches.Watched()
	found = newLags(until, t.config.Client.ClockOffset())
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watches {
		if state := w.mirror.State(); state == kube.Current || state == kube.Unserved {
			r.heardUntil[w] = w.reviewedUntil(until)
		}
		if w.kind == stamp.Pod && r.heardUntil[w].IsZero() {
			return nil, false
		}
		found.addKind(w.kind, r.heardUntil[w])
	}
	r.findUnwatched(watched, found)
	for rec := range t.owing {
		found.addObject(rec, time.Time{})
	}
	return found, true
}

// findUnwatched finds the records to whose owners an edit may have gone unheard, and has them read again.
func (r *reporter) findUnwatched(watched map[stamp.Kind]time.Time, found *lags) {
	t := r.term
	allWatched := true
	since := map[kindSet]int64{}
	for kinds := range t.ownerKinds {
		since[kinds] = kinds.watchedSince(watched)
		allWatched = allWatched && since[kinds] != never
	}
	if allWatched && maps.Equal(watched, r.watched) {
		return
	}
	r.watched = watched
	clear(t.ownerKinds)
	for rec := range t.records {
		t.noteOwing(rec)
		if rec.began >= since[rec.ownerKinds] {
			continue
		}
		reviewedAt := time.Unix(0, rec.began)
		isHeldBack := found.addObject(rec, reviewedAt)
		watchIsBack := since[rec.ownerKinds] != never
		_, owes := t.owing[rec]
		if !owes && (watchIsBack || (isHeldBack && time.Since(reviewedAt) > rereadEvery)) {
			rec.todo.read = true
			t.schedule(rec, false)
		}
	}
}
