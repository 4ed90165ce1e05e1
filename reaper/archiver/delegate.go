package archiver

import (
	"maps"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
)

const (
	// mendTime is how long a pod whose copy is not whole is kept for an agent that is out of order.
	mendTime = 24 * time.Hour
	// overdueShows is how long an agent that sent nothing is reported, since its next pods may go to another replica.
	overdueShows = 30 * time.Minute
)

// delegation says for how long a pod is left to someone else. It belongs to the pods' lock.
type delegation struct {
	fleet *fleet
	// patience is how long a pod that has ended is left to its node's agent, or to another replica.
	patience time.Duration
	// refusedAt is when an agent was last turned away for want of room, or by a fault of the bucket.
	refusedAt map[sender]time.Time
	// overdueAt is when a node's agent was last waited for in vain, if it has sent nothing since.
	overdueAt map[string]time.Time
}

type sender struct{ node, namespace string }

func newDelegation(f *fleet, patience time.Duration) *delegation {
	return &delegation{fleet: f, patience: patience, refusedAt: map[sender]time.Time{}, overdueAt: map[string]time.Time{}}
}

// leftUntil is until when a pod is left to its node's agent, or to another replica. It is zero if neither will save it.
func (d *delegation) leftUntil(p *pod, now time.Time) time.Time {
	patience := p.EndedAt.Add(d.patience)
	if !p.HasEnded() {
		patience = now.Add(time.Hour)
	}
	afterRefusal := d.refusedAt[sender{p.Node, p.Namespace}].Add(d.patience)
	switch {
	case p.agent >= deliveredInPart:
		return time.Time{}
	case d.hasReadyAgent(p):
		return slices.MaxFunc([]time.Time{patience, afterRefusal}, time.Time.Compare)
	case p.IsGone() && d.agentExpectedUntil(p).After(now):
		return d.agentExpectedUntil(p)
	case p.Progress == podstate.Finished && d.fleet.isAnothers(p.UID):
		// A pod that cannot wait is read by every replica, since its log goes before a failure of one would show.
		return patience
	}
	return time.Time{}
}

func (d *delegation) isLeft(p *pod, now time.Time) bool { return d.leftUntil(p, now).After(now) }

// hasReadyAgent is false once that has delivered the pod.
func (d *delegation) hasReadyAgent(p *pod) bool {
	return p.agent == undelivered && d.fleet.readyAgents[p.Node] > 0
}

// agentExpectedUntil is zero once an agent is ready again, since by then it holds the pod's files.
func (d *delegation) agentExpectedUntil(p *pod) time.Time {
	if p.agent != undelivered || d.hasReadyAgent(p) {
		return time.Time{}
	}
	return d.fleet.expectedUntil[p.Node]
}

// agentMayAdd reports whether a pod that has been read is to stay, with its files, for an agent that has yet to send them.
func (d *delegation) agentMayAdd(p *pod, now time.Time) bool {
	if p.agent != undelivered || p.IsLeaving() || p.hasMark {
		return false
	}
	mayMend := d.fleet.allAgents[p.Node] > 0 && now.Sub(p.EndedAt) < mendTime
	return d.agentExpectedUntil(p).After(now) || (mayMend && p.read == kubelet.Lacking)
}

// noteRefusal starts the wait for an agent again, since that has a better copy than a kubelet serves.
func (d *delegation) noteRefusal(s sender, now time.Time) {
	if _, known := d.refusedAt[s]; !known {
		maps.DeleteFunc(d.refusedAt, func(_ sender, at time.Time) bool { return now.Sub(at) > d.patience })
	}
	d.refusedAt[s] = now
	d.noteHeardFrom(s.node)
}

func (d *delegation) noteHeardFrom(node string) { delete(d.overdueAt, node) }

func (d *delegation) noteOverdue(node string, now time.Time) { d.overdueAt[node] = now }

func (d *delegation) overdueNodes(now time.Time) []string {
	maps.DeleteFunc(d.overdueAt, func(_ string, at time.Time) bool { return now.Sub(at) > overdueShows })
	return slices.Sorted(maps.Keys(d.overdueAt))
}
