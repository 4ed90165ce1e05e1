package reaper

import (
	"time"

	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/verdict"
)

// reconcile brings a record's rank, timer and place in the queue up to date.
func (r *Reaper) reconcile(rec *record, now time.Time) {
	var moved []*verdict.Object
	if rec.forgotten || rec.done {
		moved = r.groups.Leave(&rec.seat)
		rec.action = undecided
		r.scheduler.Forget(rec)
		r.webhook.note(rec, false)
		r.archiver.forget(rec)
	} else {
		var placeAgain time.Time
		moved, placeAgain = r.groups.Place(&rec.seat, rec.object, r.knownFacts(rec), now)
		deadline := r.nextDeadline(rec, now)
		r.scheduler.Set(rec, schedule.Earliest(placeAgain, deadline), rec.isDue())
	}
	for _, object := range moved {
		if other := r.recordOf(object); other != nil && other != rec {
			r.reconcile(other, now)
		}
	}
}

// recordOf takes an object that has a rank.
func (r *Reaper) recordOf(object *verdict.Object) *record {
	if object.IsRun() {
		return r.runs.recordOf(object.UID())
	}
	rec, _ := r.finished.Get(object.UID())
	return rec
}

// records yields those of all pods and runs.
func (r *Reaper) records(yield func(*record) bool) {
	for _, pods := range []*podMirror{r.finished, r.unfinished} {
		for _, rec := range pods.All() {
			if !yield(rec) {
				return
			}
		}
	}
	for _, kind := range r.runs.kinds {
		for _, run := range kind.mirror.All() {
			if run.record != nil && !yield(run.record) {
				return
			}
		}
	}
}

// reconcileWhere is for a change that can reach any number of records.
func (r *Reaper) reconcileWhere(concerns func(*verdict.Object) bool) {
	now := r.clock.Now()
	for rec := range r.records {
		if concerns(rec.object) {
			r.reconcile(rec, now)
		}
	}
}

// nextDeadline notes the record's verdict, and returns when time alone will change it, or its copy is to be asked for.
func (r *Reaper) nextDeadline(rec *record, now time.Time) time.Time {
	snapshot := r.snapshot(rec, now)
	v := snapshot.Decide()
	rec.note(v, now)
	r.webhook.note(rec, v.Reason == verdict.ReasonWebhookBehind)
	if v.DryRunVerdict != nil {
		r.noteDryRun(rec, facts.Decision{Snapshot: snapshot, Verdict: v})
	}
	askAt := r.archiver.note(rec, v, now)
	if would := v.WithoutDryRun(); would.Action == verdict.Wait {
		return schedule.Earliest(askAt, would.DeleteAt)
	}
	return time.Time{}
}

// noteDryRun has each record logged once when it falls due.
func (r *Reaper) noteDryRun(rec *record, decision facts.Decision) {
	switch {
	case !decision.Verdict.Due():
		rec.dryRunLogged = false
	case rec.dryRunLogged:
	case rec.object.WaitsForDependents(): // Only a look at its pods shows whether it would go.
		rec.action = dryRunDue
	default:
		r.reportDryRun(newDeletion(rec, decision))
		rec.dryRunLogged = true
	}
}

// knownFacts has all but the rank, which depends on them.
func (r *Reaper) knownFacts(rec *record) verdict.Facts {
	known := verdict.Facts{
		FirstSeen: time.Unix(0, rec.firstSeen),
		DryRun:    r.config.DryRun,
	}
	r.namespaces.addFacts(rec.object.Namespace(), &known)
	rec.needs.AddTo(&known)
	r.runs.addFacts(rec, &known)
	return known
}

func (r *Reaper) snapshot(rec *record, now time.Time) facts.Snapshot {
	known := r.knownFacts(rec)
	known.WebhookBehind = r.webhook.isBehind(rec, now)
	r.archiver.addFacts(rec, now, &known)
	known.Rank = r.groups.Rank(rec.object, known, now)
	return facts.Snapshot{Object: rec.object, Facts: known, Now: now}
}
