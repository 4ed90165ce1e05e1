package archiver

import (
	"context"
	"errors"
	"slices"
	"time"
)

// delivery is what a node's agent has done for a job's pod.
type handover uint8

const (
	undelivered handover = iota
	// deliveredInPart lacks a log that the kubelet may yet serve.
	deliveredInPart
	deliveredWhole
)

// leftUntil is until when a pod is left to its node's agent, or to another replica. It is zero if neither will save it.
func (a *Archiver) leftUntil(j *job, now time.Time) time.Time {
	patience := j.endedAt.time().Add(a.config.AgentWait)
	if !j.finished && !j.gone {
		patience = now.Add(time.Hour)
	}
	afterRefusal := a.conduct.refusedAt[sender{j.node, j.namespace}].Add(a.config.AgentWait)
	switch {
	case j.delivery != undelivered:
		return time.Time{}
	case j.hasCRILogs && a.fleet.readyAgents[j.node] > 0:
		return slices.MaxFunc([]time.Time{patience, afterRefusal}, time.Time.Compare)
	case j.gone && a.agentExpectedUntil(j).After(now):
		return a.agentExpectedUntil(j)
	case j.finished && !j.interrupted && a.fleet.isAnothers(j.uid):
		// A pod that cannot wait is read by every replica, since its log goes before a failure of one would show.
		return patience
	}
	return time.Time{}
}

// agentExpectedUntil is zero once an agent is ready again, since by then it holds the pod's files.
func (a *Archiver) agentExpectedUntil(j *job) time.Time {
	if !j.hasCRILogs || a.fleet.readyAgents[j.node] > 0 {
		return time.Time{}
	}
	return a.fleet.expectedUntil[j.node]
}

// mendTime is how long a pod whose copy is not whole is kept for an agent that is out of order.
const mendTime = 24 * time.Hour

// agentMayMend reports whether a pod's node has an agent, ready or not, that may yet send more than its kubelet serves.
func (a *Archiver) agentMayMend(j *job, now time.Time) bool {
	return j.hasCRILogs && a.fleet.allAgents[j.node] > 0 && now.Sub(j.endedAt.time()) < mendTime
}

// queueDelegated has the task run when the wait is over. For a pod that is leaving it runs once before, since its namespace may go too.
func (a *Archiver) queueDelegated(j *job) {
	now := time.Now()
	until := a.leftUntil(j, now)
	if until.After(now) {
		a.schedulers[delegated].Set(j, until, j.leaving() && j.work == nil)
	} else {
		a.schedulers[delegated].Set(j, time.Time{}, true)
	}
}

// reconsider follows a change in the fleet.
func (a *Archiver) reconsider() {
	for _, j := range a.jobs {
		if j.stage == delegated {
			a.queue(j)
		}
	}
}

// takeOver is the task of the stage delegated.
func (a *Archiver) takeOver(ctx context.Context, j *job, v view) (stage, error) {
	switch {
	case v.delivery == deliveredWhole:
		return done, nil
	case !v.isLeft && !v.finished && !v.gone:
		return following, nil
	}
	err := a.findNamespace(ctx, j)
	switch {
	case v.isLeft && errors.Is(err, errNothingLeft):
		// An agent knows the namespace that its pod was in.
		return done, nil
	case err != nil:
		return delegated, err
	}
	if v.gone {
		// No mark can show that another replica has taken the pod.
		hasCopy, err := a.hasRecord(ctx, j.folder())
		if hasCopy {
			return done, errHasCopy
		}
		if err != nil {
			return delegated, err
		}
	}
	if v.isLeft {
		return delegated, nil
	}
	if v.hasAgent && v.delivery == undelivered {
		a.noteOverdue(j)
		j.work.agentFailed = true
	}
	return urgent, nil
}

// noteDelivery ends the wait for a pod that an agent has handed over.
func (a *Archiver) noteDelivery(node string, pod podRef, how handover) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.conduct.overdueAt, node)
	j := a.jobs[pod.uid]
	if j == nil || j.stage == done {
		return
	}
	j.delivery = max(j.delivery, how)
	if j.stage == delegated && how == deliveredWhole && !j.Running() {
		a.end(j)
		return
	}
	a.hurry(j)
}
