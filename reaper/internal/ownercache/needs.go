package ownercache

import (
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Needs holds a pod's links to the owners that verdict.Object.Needs names. It is nil
// for most pods, whose verdicts depend on no owner.
type Needs[T Item] struct{ owner, run link[T] }

// link ties a pod to a neededOwner. The zero link is to none.
type link[T Item] struct {
	item  T
	owner *neededOwner[T]
	index int
}

// neededOwner is an owner with the pods whose verdicts depend on it.
type neededOwner[T Item] struct {
	scope *scope[T]
	uid   types.UID
	links []*link[T]
	// absence is the owner's state while its watch lacks it.
	absence owners.State
	reading bool
	// live is the latest read before a delete, or nil.
	live *LiveRead
}

// Link makes a pod depend on the owners that it now needs. It takes the pod's Needs, and returns the new ones.
func (c *Cache[T]) Link(needs *Needs[T], item T) *Needs[T] {
	owner, run := item.Object().Needs()
	if !owner.Exists() && !run.Exists() {
		needs.Unlink()
		return nil
	}
	if needs == nil {
		needs = &Needs[T]{}
	}
	c.point(&needs.owner, item, owner)
	c.point(&needs.run, item, run)
	return needs
}

// Unlink is for a pod that has gone.
func (n *Needs[T]) Unlink() {
	if n != nil {
		n.owner.cut()
		n.run.cut()
	}
}

// AddTo fills in the facts on the pod's owners.
func (n *Needs[T]) AddTo(known *verdict.Facts) {
	if n == nil {
		return
	}
	ofOwner := n.owner.status()
	known.Owner = ofOwner.Status
	known.RecordedAt = ofOwner.RecordedAt
	known.Run = n.run.status().Status
}

func (c *Cache[T]) point(l *link[T], item T, ref stamp.Ref) {
	if owner := l.owner; owner != nil && owner.uid == ref.UID && owner.scope.key.kind == ref.Kind {
		// The same UID, in a string that keeps no earlier version of the pod alive.
		owner.uid = ref.UID
		owner.scope.needed[ref.UID] = owner
		return
	}
	l.cut()
	if !ref.Exists() {
		return
	}
	s := c.scopeFor(scopeKey{kind: ref.Kind, namespace: item.Object().Namespace()})
	s.idle = false
	owner := s.needed[ref.UID]
	if owner == nil {
		owner = &neededOwner[T]{scope: s, uid: ref.UID, absence: owners.Unconfirmed}
		s.needed[ref.UID] = owner
	}
	*l = link[T]{item: item, owner: owner, index: len(owner.links)}
	owner.links = append(owner.links, l)
	c.confirm(owner)
}

func (l *link[T]) cut() {
	owner := l.owner
	if owner == nil {
		return
	}
	last := len(owner.links) - 1
	owner.links[l.index] = owner.links[last]
	owner.links[l.index].index = l.index
	owner.links[last] = nil
	owner.links = owner.links[:last]
	if last == 0 {
		delete(owner.scope.needed, owner.uid)
	}
	*l = link[T]{}
}

// status gives no old status, since an owner can finish and run again.
func (l *link[T]) status() facts.OwnerStatus {
	inState := func(state owners.State) facts.OwnerStatus {
		return facts.OwnerStatus{Status: owners.Status{State: state}}
	}
	if l.owner == nil {
		return inState(owners.Unreadable)
	}
	mirror := l.owner.scope.mirror
	known, ok := mirror.Get(l.owner.uid)
	switch {
	case mirror.State() == kube.Syncing:
		return inState(owners.Unconfirmed)
	case mirror.State() != kube.Current:
		return inState(owners.Unreadable)
	case !ok:
		return inState(l.owner.absence)
	}
	return known.status()
}

// address is what one of its pods says of the owner, which must have a link.
func (o *neededOwner[T]) address() (namespace string, ref stamp.Ref) {
	pod := o.links[0].item.Object()
	owner, run := pod.Needs()
	if owner.UID == o.uid && owner.Kind == o.scope.key.kind {
		return pod.Namespace(), owner
	}
	return pod.Namespace(), run
}

func (o *neededOwner[T]) isMissing() bool {
	_, known := o.scope.mirror.Get(o.uid)
	return len(o.links) > 0 && o.scope.mirror.State() == kube.Current && !known && o.absence != owners.Gone
}
