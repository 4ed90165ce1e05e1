// Package verdict decides what happens to a pod or a run. The reaper, its dry run and
// the CLI all call Decide. It has no client, no I/O and no clock.
package verdict

import (
	"time"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Action is what to do with a pod.
type Action string

// The actions.
const (
	// Delete means that the pod is due. An unfinished one is evicted.
	Delete Action = "delete"
	// Wait means that the pod may still go under its policy.
	Wait Action = "wait"
	// Keep means that the pod will not go under its policy.
	Keep Action = "keep"
)

// Verdict is the decision on one pod at one time.
type Verdict struct {
	Action Action
	Reason Reason
	// Rule is the setting behind Reason, if there is one.
	Rule stamp.Key
	// DeleteAt is when Wait turns to Delete if the facts stay as they are. It
	// is zero when no time will do that.
	DeleteAt time.Time
	// DryRunVerdict is the verdict that a dry run replaced with Keep.
	DryRunVerdict *Verdict
}

// WithoutDryRun returns the verdict that there would be but for a dry run.
func (v Verdict) WithoutDryRun() Verdict {
	if v.DryRunVerdict != nil {
		return *v.DryRunVerdict
	}
	return v
}

// Due reports whether v deletes, or would but for a dry run.
func (v Verdict) Due() bool { return v.WithoutDryRun().Action == Delete }

// Facts are the inputs to a verdict that are not on the pod.
type Facts struct {
	// Owner and Run are the statuses of the owners that Object.Needs names.
	Owner, Run owners.Status
	// RecordedAt is when Owner's finish was written, where that is known to be
	// later than the time that it gives.
	RecordedAt time.Time
	// Namespace is the present state of the pod's namespace.
	Namespace NamespaceState
	// NamespaceSettings is its present stamp.NamespaceDigest, or empty if the caller does not check that.
	NamespaceSettings string
	// WebhookBehind says that the reaper waits for the webhook, whose stamp.Progress does not cover the object.
	WebhookBehind bool
	// CopyUnconfirmed says that the reaper waits for the archiver, which has not just found the copy of an object that is Archived.
	CopyUnconfirmed bool
	// CopyWantedAt is when the reaper began that wait, which archive-timeout counts from at the earliest. Only the reaper knows it.
	CopyWantedAt time.Time
	// Rank comes from Groups.
	Rank Rank
	// FirstSeen is when the caller first saw the pod finished, or stuck. It
	// stands in for a time that the pod lacks, and may be zero.
	FirstSeen time.Time
	// DryRun acts as a dry-run flag in the stamp does.
	DryRun bool

	// RunHold is the hold on the pod's run, which Object.Holders names.
	RunHold RunHold
	// UnseenRuns is a kind for which Object.DependsOnRuns holds, and of which the caller has no present view.
	UnseenRuns UnseenRuns
	// Blocker is for an object that WaitsForDependents, and Scheduler for a run. A caller that deletes must read them live.
	Blocker   Blocker
	Scheduler SchedulerState
}

// Decide returns the verdict on a pod at now.
func Decide(object *Object, facts Facts, now time.Time) Verdict {
	if object.barred() != "" {
		return keep(object.barred(), "")
	}
	e := newEvaluation(object, facts, now)
	v := e.decide()
	if object.IsRun() {
		v.Rule = v.Rule.ForRuns()
	}
	if v.timed() && !now.Before(v.DeleteAt) {
		v.Action = Delete
	}
	if v.Action == Delete && e.outdated() {
		v = wait(ReasonStampOutdated, "")
	}
	if v.Action == Keep {
		return v
	}
	if reason := facts.Namespace.keepReason(); reason != "" {
		return keep(reason, "")
	}
	if e.policy.DryRun || facts.DryRun || facts.Namespace == NamespaceDryRun {
		return Verdict{Action: Keep, Reason: ReasonDryRun, DryRunVerdict: new(v)}
	}
	return e.onceConfirmed(e.afterEdits(v))
}

// evaluation holds the inputs of one decision.
type evaluation struct {
	object *Object
	policy stamp.Policy
	facts  Facts
	now    time.Time
	// doubtsMark decides as if the object had no mark.
	doubtsMark bool
}

// newEvaluation fixes the owners' statuses, so that the rules read only those
// that Needs asked for, whatever else the caller knows.
func newEvaluation(object *Object, facts Facts, now time.Time) evaluation {
	owner, run := object.Needs()
	if !owner.Exists() {
		facts.Owner = owners.Status{State: owners.Active}
	}
	if !run.Exists() {
		facts.Run = owners.Status{State: owners.Active}
	}
	if object.is(orphaned) {
		facts.Owner = owners.Status{State: owners.Gone}
		facts.Run = facts.Owner
	}
	return evaluation{object: object, policy: object.policy(), facts: facts, now: now}
}

func (e *evaluation) decide() Verdict {
	switch {
	case e.facts.Owner.State == owners.Unreadable || e.facts.Run.State == owners.Unreadable || e.facts.UnseenRuns.Unreadable:
		return keep(ReasonOwnerUnreadable, "")
	case e.facts.Owner.State == owners.Unconfirmed || e.facts.Run.State == owners.Unconfirmed || e.facts.UnseenRuns.Kind != "":
		return wait(ReasonOwnerUnconfirmed, "")
	case e.object.IsRun():
		return e.ofRun()
	case e.object.Finished():
		return e.finished()
	}
	return e.unfinished()
}

// outdated reports whether the namespace's settings have changed since the stamp was brought up to date.
func (e *evaluation) outdated() bool {
	return e.facts.NamespaceSettings != "" && e.facts.NamespaceSettings != e.policy.NamespaceSettings
}

// afterEdits puts a delete off while an edit of a workload or a cluster default may have yet to reach the stamp.
// No such edit could overrule max-delay.
func (e *evaluation) afterEdits(v Verdict) Verdict {
	if v.Action != Delete || !e.facts.WebhookBehind {
		return v
	}
	behind := wait(ReasonWebhookBehind, "")
	if e.object.Finished() {
		behind.DeleteAt = e.atMostMaxDelay(behind).DeleteAt
	}
	if behind.timed() && !e.now.Before(behind.DeleteAt) {
		return v
	}
	return behind
}

// excluded gives the verdict of the settings that leave a pod out altogether.
func (e *evaluation) excluded() (Verdict, bool) {
	switch {
	case e.policy.Invalid != "":
		return keep(ReasonInvalidSetting, ""), true
	case e.policy.Strategy == stamp.StrategyNever:
		return keep(ReasonStrategy, stamp.KeyStrategy), true
	case e.policy.KeptByUnread():
		return keep(ReasonOwnerUnreadable, ""), true
	case e.object.is(unselected):
		return keep(ReasonNotSelected, stamp.KeySelector), true
	}
	return Verdict{}, false
}

func (e *evaluation) hold() stamp.Hold { return e.object.Hold().Longer(e.facts.RunHold.Hold) }

// held applies the pod's hold, and its run's, to v.
func (e *evaluation) held(v Verdict) Verdict {
	hold := e.hold()
	switch {
	case e.object.is(holdUnreadable):
		return keep(ReasonHoldUnreadable, "")
	case hold.Indefinite:
		return keep(ReasonHeld, "")
	case v.timed() && hold.Until.After(v.DeleteAt):
		return due(hold.Until, ReasonHeld, "")
	}
	return v
}

// clock returns when a clock that starts at an event starts for this pod.
func (e *evaluation) clock(event time.Time) time.Time {
	if event.IsZero() {
		return event
	}
	return later(event, e.object.stampedAt.time())
}

func keep(reason Reason, rule stamp.Key) Verdict {
	return Verdict{Action: Keep, Reason: reason, Rule: rule}
}

func wait(reason Reason, rule stamp.Key) Verdict {
	return Verdict{Action: Wait, Reason: reason, Rule: rule}
}

func due(at time.Time, reason Reason, rule stamp.Key) Verdict {
	return Verdict{Action: Wait, Reason: reason, Rule: rule, DeleteAt: at}
}

// dueAfter waits without a deadline if the start is unknown.
func dueAfter(start time.Time, delay time.Duration, reason Reason, rule stamp.Key) Verdict {
	if start.IsZero() {
		return wait(ReasonTimeUnknown, rule)
	}
	return due(start.Add(delay), reason, rule)
}

func (v Verdict) timed() bool { return !v.DeleteAt.IsZero() }
