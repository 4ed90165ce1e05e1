package kubelet

import "podlapse.io/podlapse/reaper/archiver/scratch"

const (
	// maxHeld is how many finished pods may have been read and not yet stored. One namespace gets half.
	maxHeld = 1000
	// maxUntried is how far the backlog's reads run ahead of the bucket.
	maxUntried = 2 * Workers
)

// holding is how a save counts among the finished pods that have been read, and wait for the bucket.
type holding uint8

const (
	holdsNothing holding = iota
	// untried lasts until the first try at storing, and tried from then on.
	untried
	tried
)

// readAhead keeps the reads from outrunning the bucket. It belongs to the lock, apart from held.
type readAhead struct {
	held           *scratch.Budget
	untried        int
	suspendBacklog func(bool)
}

func newReadAhead(suspendBacklog func(bool)) *readAhead {
	return &readAhead{held: scratch.NewBudget(maxHeld), suspendBacklog: suspendBacklog}
}

func (r *readAhead) set(v *save, next holding) {
	if next == v.holding {
		return
	}
	r.count(v, -1)
	v.holding = next
	r.count(v, 1)
	r.suspendBacklog(r.untried >= maxUntried)
}

func (r *readAhead) noteTry(v *save) {
	if v.holding == untried {
		r.set(v, tried)
	}
}

func (r *readAhead) count(v *save, n int) {
	if v.holding != holdsNothing {
		r.held.Take(v.pod.Namespace, int64(n))
	}
	if v.holding == untried {
		r.untried += n
	}
}
