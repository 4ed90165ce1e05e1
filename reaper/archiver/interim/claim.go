package interim

import (
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// Claim lets one task use a pod's copies.
type Claim struct {
	all *Copies
	pod *pod
}

// Release forgets a pod that has no copy left, unless it has to be told when its node is back.
func (c *Claim) Release() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.pod.claimed = false
	c.pod.isEmpty = len(c.pod.copies) == 0
	if c.pod.isEmpty && !c.pod.awaitsReturn() {
		delete(c.all.pods, c.pod.UID)
	}
}

// Pod returns what is known of the pod now. Its NamespaceUID is empty until Admit.
func (c *Claim) Pod() Pod {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	return c.pod.Pod
}

// Admit takes a pod that has been read since it was claimed, unless the watch has brought it meanwhile.
func (c *Claim) Admit(live *corev1.Pod, namespace types.UID) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.pod.NamespaceUID = namespace
	if c.pod.Kept == nil {
		c.pod.observe(live, c.all.config.Clock.Now())
	}
}

// Refresh takes what a read of the pod's name has found, which may be nil or another pod.
func (c *Claim) Refresh(live *corev1.Pod) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	switch now := c.all.config.Clock.Now(); {
	case c.pod.IsGone():
	case live == nil || live.UID != c.pod.UID:
		c.pod.leave(now)
	default:
		c.pod.observe(live, now)
	}
}

// Add takes an update, and its pieces, from the agent whose pod has that UID.
func (c *Claim) Add(agent string, u *delivery.Update, pieces io.Reader) (*Copy, error) {
	i := slices.IndexFunc(c.pod.copies, func(held *Copy) bool { return held.series == u.Series })
	if i < 0 && !u.Starts {
		return nil, ErrOutOfStep
	}
	target := &Copy{series: u.Series, agent: agent, open: func() *spool.Log { return c.all.openText(u.Namespace) }}
	if i >= 0 {
		target = c.pod.copies[i]
	}
	err := target.add(u, pieces)
	c.all.config.Scratch.NoteWrite(err)
	switch {
	case i < 0 && err != nil:
		target.remove()
	case i < 0:
		c.pod.adopt(target)
	}
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.pod.updatedAt = c.all.config.Clock.Now()
	c.pod.agentOutlived = c.pod.announced
	return target, err
}

// Delivered takes the record that an agent's delivery has led to. used is the copy that this completed, or nil.
// Any other copy that may have more is due at once.
func (c *Claim) Delivered(record *archive.Record, used *Copy) {
	c.pod.drop(func(held *Copy) bool { return held == used || held.isOutdoneBy(record) })
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.pod.orphan(c.all.config.Clock.Now())
}

// DropIfUnwanted removes the copies of a pod that the archive is not to have, and reports whether it did.
func (c *Claim) DropIfUnwanted() bool {
	c.all.mu.Lock()
	isUnwanted := c.pod.unwanted
	c.all.mu.Unlock()
	c.pod.drop(func(*Copy) bool { return isUnwanted })
	return isUnwanted
}

// Due returns the copies that are to be stored now.
func (c *Claim) Due(nodeIsLost bool) []*Copy {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if !c.pod.isDue(nodeIsLost, c.all.config.Clock.Now()) {
		return nil
	}
	return slices.Clone(c.pod.copies)
}

// HasReturned reports whether the pod says that its node is lost, though it is not.
func (c *Claim) HasReturned(nodeIsLost bool) bool {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	return c.pod.hasReturned(nodeIsLost)
}

// Drop removes a copy.
func (c *Claim) Drop(done *Copy) { c.pod.drop(func(held *Copy) bool { return held == done }) }

// Postpone follows a rescue that has failed.
func (c *Claim) Postpone() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.pod.retryAt = c.all.config.Clock.Now().Add(retryPause)
}
