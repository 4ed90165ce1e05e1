package archiver

import (
	"maps"
	"slices"
	"time"
)

// overdueShows is how long an agent that sent nothing is reported, since its next pods may go to another replica.
const overdueShows = 30 * time.Minute

// conduct is how the agents' deliveries have gone of late. It belongs to the Archiver's lock.
type conduct struct {
	// refusedAt is when an agent was last turned away for want of room, or by a fault of the bucket.
	refusedAt map[sender]time.Time
	// overdueAt is when a node's agent was last waited for in vain, if it has sent nothing since.
	overdueAt map[string]time.Time
}

type sender struct{ node, namespace string }

func newConduct() conduct {
	return conduct{refusedAt: map[sender]time.Time{}, overdueAt: map[string]time.Time{}}
}

// refuse forgets the refusals that are older than patience.
func (c conduct) refuse(s sender, now time.Time, patience time.Duration) {
	if _, known := c.refusedAt[s]; !known {
		maps.DeleteFunc(c.refusedAt, func(_ sender, at time.Time) bool { return now.Sub(at) > patience })
	}
	c.refusedAt[s] = now
}

func (c conduct) overdueNodes(now time.Time) []string {
	maps.DeleteFunc(c.overdueAt, func(_ string, at time.Time) bool { return now.Sub(at) > overdueShows })
	return slices.Sorted(maps.Keys(c.overdueAt))
}

// noteRefusal starts the wait for an agent again, since that has a better copy than a kubelet serves.
func (a *Archiver) noteRefusal(node, namespace string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.conduct.refuse(sender{node, namespace}, time.Now(), a.config.AgentWait)
	delete(a.conduct.overdueAt, node)
}

func (a *Archiver) noteOverdue(j *job) {
	a.metrics.overdue.Inc()
	a.config.Log.Warn("a node's agent has not sent a pod in time", "node", j.node, "namespace", j.namespace, "pod", j.name)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.conduct.overdueAt[j.node] = time.Now()
}
