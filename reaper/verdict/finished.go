package verdict

import (
	"time"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// finished applies the rules from the weakest to the strongest, so that each
// can overrule those before it.
func (t *trial) finished() Verdict {
	v := t.counted(t.delayed())
	v = t.held(v)
	v = t.atMostMaxDelay(v)
	v = t.atLeastMinDelay(v)
	return t.acknowledged(v)
}

// delayed gives the verdict of the strategy and the delay alone.
func (t *trial) delayed() Verdict {
	if v, ok := t.excluded(); ok {
		return v
	}
	rule, setting := t.delay()
	delay, finite := setting.Finite()
	onSuccess := t.policy.Strategy == stamp.OnPodSuccess || t.policy.Strategy == stamp.OnOwnerSuccess
	switch run := t.facts.Run.State; {
	case !t.pod.run().Exists() && onSuccess && t.pod.outcome != Succeeded:
		return keep(ReasonStrategy, stamp.KeyStrategy)
	case !finite:
		return keep(ReasonDelayNever, rule)
	case !t.pod.run().Exists():
	case onSuccess && (run == owners.Gone || t.facts.Owner.State == owners.Gone):
		return keep(ReasonRunGone, stamp.KeyStrategy)
	case onSuccess && run == owners.Failed:
		return keep(ReasonRunFailed, stamp.KeyStrategy)
	case run != owners.Gone && !run.Finished():
		return wait(ReasonRunActive, stamp.KeyStrategy)
	}
	return dueAfter(t.delayStart(), delay, ReasonDelay, rule)
}

func (t *trial) delay() (stamp.Key, stamp.Duration) {
	switch t.pod.outcome {
	case Succeeded:
		return stamp.KeySucceededDelay, t.policy.Delay.Succeeded
	case Disrupted:
		return stamp.KeyDisruptedDelay, t.policy.Delay.Disrupted
	default:
		return stamp.KeyFailedDelay, t.policy.Delay.Failed
	}
}

// limitStart is where min-delay and max-delay count from. It is zero if unknown.
func (t *trial) limitStart() time.Time {
	finish, _ := t.pod.FinishTime(t.facts.FirstSeen)
	return t.clock(finish)
}

// delayStart is zero if the pod's finish or its run's is unknown.
func (t *trial) delayStart() time.Time {
	start, run := t.limitStart(), t.facts.Run
	if start.IsZero() || !run.State.Finished() {
		return start
	}
	if run.FinishedAt.IsZero() {
		return time.Time{}
	}
	return later(start, run.FinishedAt)
}

// counted lets the keep count stop, and the cap cut short, a running delay.
func (t *trial) counted(v Verdict) Verdict {
	if !v.timed() || !t.grouped() {
		return v
	}
	rule, count := t.pod.keepCount()
	kept := t.facts.Rank.Expired < int(count)
	overCap := t.policy.MaxFinished > 0 && t.facts.Rank.Finished >= int(t.policy.MaxFinished)
	switch {
	case overCap && t.pod.stampedAt == 0 && (kept || t.now.Before(v.DeleteAt)):
		return due(t.delayStart(), ReasonOverCap, stamp.KeyMaxFinished)
	case overCap && kept:
		return due(v.DeleteAt, ReasonOverCap, stamp.KeyMaxFinished)
	case kept:
		return wait(ReasonKeepCount, rule)
	}
	return v
}

func (t *trial) grouped() bool {
	state := t.facts.Owner.State
	return t.pod.group() != "" && (state == owners.Active || state.Finished())
}

func (p *Pod) keepCount() (stamp.Key, int32) {
	if p.outcome == Succeeded {
		return stamp.KeyKeepSucceeded, p.policy().KeepSucceeded
	}
	return stamp.KeyKeepFailed, p.policy().KeepFailed
}

func (t *trial) atMostMaxDelay(v Verdict) Verdict {
	limit, ok := t.policy.MaxDelay.Finite()
	if !ok {
		return v
	}
	latest := dueAfter(t.limitStart(), limit, ReasonMaxDelay, stamp.KeyMaxDelay)
	if v.timed() && !v.DeleteAt.After(latest.DeleteAt) {
		return v
	}
	return latest
}

func (t *trial) atLeastMinDelay(v Verdict) Verdict {
	limit, ok := t.policy.MinDelay.Finite()
	if earliest := t.limitStart().Add(limit); ok && v.timed() && v.DeleteAt.Before(earliest) {
		return due(earliest, ReasonMinDelay, stamp.KeyMinDelay)
	}
	return v
}

func (t *trial) acknowledged(v Verdict) Verdict {
	owner := t.facts.Owner.State
	switch {
	case v.Action == Keep:
		return v
	case t.pod.ack == owners.AckUnknown:
		return keep(ReasonNoOwnerRule, stamp.KeyWaitForOwner)
	case t.pod.is(trackedByJob),
		t.pod.ack == owners.AckOnFinalizer,
		t.pod.ack == owners.AckOnFinish && owner != owners.Gone && !owner.Finished():
		return wait(ReasonUnacknowledged, "")
	}
	return v
}
