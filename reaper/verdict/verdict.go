// Package verdict decides what happens to a pod. The reaper, its dry run and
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
	// Rehearsal is the verdict that a dry run replaced with Keep.
	Rehearsal *Verdict
}

// Facts are the inputs to a verdict that are not on the pod.
type Facts struct {
	// Owner and Run are the statuses of the owners that Pod.Needs names.
	Owner, Run owners.Status
	// Rank comes from Groups.
	Rank Rank
	// FirstSeen is when the caller first saw the pod finished, or stuck. It
	// stands in for a time that the pod lacks, and may be zero.
	FirstSeen time.Time
	// DryRun acts as a dry-run flag in the stamp does.
	DryRun bool
}

// Decide returns the verdict on a pod at now.
func Decide(pod *Pod, facts Facts, now time.Time) Verdict {
	if pod.barred() != "" {
		return keep(pod.barred(), "")
	}
	t := newTrial(pod, facts, now)
	v := t.decide()
	if v.timed() && !now.Before(v.DeleteAt) {
		v.Action = Delete
	}
	if v.Action != Keep && (t.policy.DryRun || facts.DryRun) {
		rehearsal := v
		return Verdict{Action: Keep, Reason: ReasonDryRun, Rehearsal: &rehearsal}
	}
	return v
}

// trial holds the inputs of one decision.
type trial struct {
	pod    *Pod
	policy stamp.Policy
	facts  Facts
	now    time.Time
}

// newTrial settles the owners' statuses, so that the rules read only those
// that Needs asked for, whatever else the caller knows.
func newTrial(pod *Pod, facts Facts, now time.Time) trial {
	owner, run := pod.Needs()
	if !owner.Exists() {
		facts.Owner = owners.Status{State: owners.Active}
	}
	if !run.Exists() {
		facts.Run = owners.Status{State: owners.Active}
	}
	if pod.is(orphaned) {
		facts.Owner = owners.Status{State: owners.Gone}
		facts.Run = facts.Owner
	}
	return trial{pod: pod, policy: pod.policy(), facts: facts, now: now}
}

func (t *trial) decide() Verdict {
	switch {
	case t.facts.Owner.State == owners.Unreadable || t.facts.Run.State == owners.Unreadable:
		return keep(ReasonOwnerUnreadable, "")
	case t.facts.Owner.State == owners.Unconfirmed || t.facts.Run.State == owners.Unconfirmed:
		return wait(ReasonOwnerUnconfirmed, "")
	case t.pod.Finished():
		return t.finished()
	}
	return t.unfinished()
}

// excluded gives the verdict of the settings that leave a pod out altogether.
func (t *trial) excluded() (Verdict, bool) {
	switch {
	case t.policy.Invalid != "":
		return keep(ReasonInvalidSetting, ""), true
	case t.policy.Strategy == stamp.StrategyNever:
		return keep(ReasonStrategy, stamp.KeyStrategy), true
	case t.pod.is(unselected):
		return keep(ReasonNotSelected, stamp.KeySelector), true
	}
	return Verdict{}, false
}

// held applies the pod's hold to v.
func (t *trial) held(v Verdict) Verdict {
	hold := t.pod.Hold()
	switch {
	case t.pod.is(holdUnreadable):
		return keep(ReasonHoldUnreadable, "")
	case hold.Indefinite:
		return keep(ReasonHeld, "")
	case v.timed() && hold.Until.After(v.DeleteAt):
		return due(hold.Until, ReasonHeld, "")
	}
	return v
}

// clock returns when a clock that starts at an event starts for this pod.
func (t *trial) clock(event time.Time) time.Time {
	if event.IsZero() {
		return event
	}
	return later(event, t.pod.stampedAt.time())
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
