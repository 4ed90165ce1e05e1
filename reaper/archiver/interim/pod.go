package interim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
)

const (
	// deliveryWait is how long the agent of a pod that has gone may take to deliver it.
	deliveryWait = 15 * time.Second
	// quietTime must pass with no update before a pod is stored a second time. An agent can outlive its kubelet.
	quietTime = time.Minute
	// retryPause follows a rescue that has failed.
	retryPause = 5 * time.Second
	// maxCopies allows for an agent that is being replaced, and for one that has lost some of its spool.
	maxCopies = 3
)

// Pod is what is known of one that has interim copies.
type Pod struct {
	cluster.PodRef
	Node         string
	NamespaceUID types.UID
	podstate.Tracker
}

// pod belongs to the lock of its Copies, but copies belongs to its Claim.
type pod struct {
	Pod
	copies  []*Copy
	claimed bool
	// unwanted says that the archive is not to have the pod, and announced that the pod says that its node is lost.
	unwanted, announced bool
	// isEmpty says that its last claim left no copy, and agentOutlived that its last update came after the announcement.
	isEmpty, agentOutlived bool
	// orphanedAt is from when no delivery is expected for its copies, or zero.
	orphanedAt         time.Time
	updatedAt, retryAt time.Time
	// awaitsList says that the watch's latest list has yet to bring the pod.
	awaitsList bool
}

func (p *pod) observe(live *corev1.Pod, now time.Time) {
	p.awaitsList = false
	p.Observe(live, now)
	p.Keep(live.DeepCopy())
	p.announced = podstate.IsOnLostNode(live)
	p.unwanted = !podstate.Asks(live) || p.Progress == podstate.Finished && !podstate.Covers(live)
	if podstate.IsMarked(live) {
		p.orphan(now)
	}
}

func (p *pod) leave(now time.Time) {
	p.Leave(now)
	p.orphan(now.Add(deliveryWait))
}

func (p *pod) orphan(at time.Time) {
	if p.orphanedAt.IsZero() || at.Before(p.orphanedAt) {
		p.orphanedAt = at
	}
}

// isDue reports whether the pod's copies are to be stored.
func (p *pod) isDue(nodeIsLost bool, now time.Time) bool {
	if nodeIsLost && !p.isEmpty && (!p.announced || now.Sub(p.updatedAt) > quietTime) {
		return true
	}
	return !p.orphanedAt.IsZero() && !p.orphanedAt.After(now)
}

// awaitsReturn reports whether its agent may have nothing new to send when the node is back.
func (p *pod) awaitsReturn() bool {
	return p.agentOutlived && p.announced && !p.unwanted && p.orphanedAt.IsZero()
}

// hasReturned needs an update, since Kubernetes may not have noticed the loss yet.
func (p *pod) hasReturned(nodeIsLost bool) bool {
	return p.announced && !nodeIsLost && !p.IsGone() && !p.updatedAt.IsZero()
}

// adopt takes a new series in place of the same agent's earlier ones, unless those have more.
func (p *pod) adopt(added *Copy) {
	size := added.written()
	p.drop(func(c *Copy) bool { return c.agent == added.agent && c.written() <= size })
	if len(p.copies) == maxCopies {
		latest := p.copies[maxCopies-1]
		p.drop(func(c *Copy) bool { return c == latest })
	}
	p.copies = append(p.copies, added)
}

func (p *pod) drop(isDropped func(*Copy) bool) {
	p.copies = slices.DeleteFunc(p.copies, func(c *Copy) bool {
		if !isDropped(c) {
			return false
		}
		c.remove()
		return true
	})
}
