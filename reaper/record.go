package reaper

import (
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/verdict"
)

// record is the reaper's whole memory of one pod. Times are Unix nanoseconds,
// or zero, to keep it small.
type record struct {
	pod  *verdict.Pod
	seat verdict.Seat
	// Most pods need no owner and go at the first request, so these two are nil.
	needs *needs
	retry *retry

	firstSeen int64
	wakeAt    int64
	// dueSince is the deadline, or when the pod fell due for another cause.
	dueSince   int64
	timerIndex int32
	list       uint32
	progress   progress
	action     action
	reason     reason
	rehearsed  bool
	// removed is set once the watch has shown that the pod is going or gone.
	removed   bool
	forgotten bool
}

type progress uint8

const (
	idle progress = iota
	queued
	inFlight
	// done means that this version of the pod needs no further request.
	done
)

// action is a verdict.Action in one byte.
type action uint8

const (
	unjudged action = iota
	keeping
	waiting
	due
)

var actions = map[verdict.Action]action{verdict.Keep: keeping, verdict.Wait: waiting, verdict.Delete: due}

// reason is a verdict.Reason in one byte: its index in reasons.
type reason uint8

var reasons = verdict.Reasons()

func (rec *record) replace(pod *verdict.Pod, now time.Time) {
	if pod.Stuck() && !rec.pod.Stuck() {
		rec.firstSeen = now.UnixNano()
	}
	rec.pod = pod
	if rec.progress == done {
		rec.progress = idle
	}
	// A finished pod changes seldom, and that is what a conflict was waiting for.
	// A running one changes all the time, and its refusals must still back off.
	if pod.Finished() && rec.retry != nil {
		rec.retry.at = 0
	}
}

// judge brings a record's rank, timer and place in the queue up to date.
func (r *Reaper) judge(rec *record, now time.Time) {
	var moved []*verdict.Pod
	if rec.forgotten || rec.progress == done {
		moved = r.groups.Leave(&rec.seat)
		r.timers.set(rec, 0)
		rec.action = unjudged
	} else {
		var again time.Time
		moved, again = r.groups.Place(&rec.seat, rec.pod, r.ownerFacts(rec), now)
		r.schedule(rec, again, now)
	}
	for _, pod := range moved {
		if other := r.finished.records[pod.UID()]; other != nil && other != rec {
			r.judge(other, now)
		}
	}
}

func (r *Reaper) ownerFacts(rec *record) verdict.Facts {
	facts := verdict.Facts{FirstSeen: time.Unix(0, rec.firstSeen), DryRun: r.config.DryRun}
	if rec.needs != nil {
		facts.Owner, facts.Run = rec.needs.owner.status(), rec.needs.run.status()
	}
	return facts
}

func (r *Reaper) decide(rec *record, now time.Time) (verdict.Verdict, verdict.Facts) {
	facts := r.ownerFacts(rec)
	facts.Rank = r.groups.Rank(rec.pod, facts, now)
	return verdict.Decide(rec.pod, facts, now), facts
}

func (r *Reaper) schedule(rec *record, placeAgain, now time.Time) {
	v, facts := r.decide(rec, now)
	rec.note(v, now)
	if v.Rehearsal != nil {
		v = *v.Rehearsal
		if v.Action == verdict.Delete && !rec.rehearsed {
			r.rehearse(newDeletion(rec, v, facts, now))
		}
		rec.rehearsed = v.Action == verdict.Delete
	}
	wake := nanos(placeAgain)
	switch {
	case v.Action == verdict.Wait:
		wake = earliest(wake, nanos(v.DeleteAt))
	case rec.action != due || rec.progress != idle:
	case rec.retry != nil && now.UnixNano() < rec.retry.at:
		wake = earliest(wake, rec.retry.at)
	default:
		rec.progress = queued
		r.queue.push(rec)
	}
	r.timers.set(rec, wake)
}

// note records a verdict for the metrics. A pod that waited for its owner or
// its group is late only from the end of that wait.
func (rec *record) note(v verdict.Verdict, now time.Time) {
	deadline := nanos(v.DeleteAt)
	switch {
	case v.Action != verdict.Delete, rec.action == unjudged:
		rec.dueSince = deadline
	case rec.action != due && rec.dueSince != deadline:
		rec.dueSince = now.UnixNano()
	}
	rec.action, rec.reason = actions[v.Action], reason(slices.Index(reasons, v.Reason))
}

// farFuture is before the year 2262, where Unix nanoseconds overflow. A hold
// can end later than that.
var farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func nanos(t time.Time) int64 {
	switch {
	case t.IsZero():
		return 0
	case t.After(farFuture):
		return farFuture.UnixNano()
	}
	return t.UnixNano()
}

func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
