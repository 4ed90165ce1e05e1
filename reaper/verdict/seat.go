package verdict

import (
	"cmp"
	"hash/maphash"
	"strings"
)

// Seat is a pod's entry in Groups. The caller provides one for each pod, and
// must not copy it once it is placed. The zero Seat is empty.
//
// A group's seats form a treap, newest first, in which each seat tallies its
// subtree. That gives the rank of a pod, and the pod at a rank, without a sort.
type Seat struct {
	pod          *Pod
	newer, older *Seat
	finish       instant
	subtree      tallies
	priority     uint32
	maxFinished  int32
	keepCount    int32
	keepTally    tally
	expired      bool
}

type tally uint8

const (
	allFinished tally = iota
	expiredSucceeded
	expiredOther
)

type tallies [3]int32

func (t tallies) plus(other tallies) tallies {
	return tallies{t[0] + other[0], t[1] + other[1], t[2] + other[2]}
}

// prioritySeed only shapes the tree. No result depends on it.
var prioritySeed = maphash.MakeSeed()

func (s *Seat) weight() tallies {
	weight := tallies{allFinished: 1}
	if s.expired {
		weight[s.keepTally] = 1
	}
	return weight
}

func (s *Seat) total() tallies {
	if s == nil {
		return tallies{}
	}
	return s.subtree
}

func (s *Seat) retally() *Seat {
	s.subtree = s.weight().plus(s.newer.total()).plus(s.older.total())
	return s
}

func (s *Seat) sameAs(other *Seat) bool {
	return s.pod.groupKey() == other.pod.groupKey() && s.compare(other) == 0 &&
		s.expired == other.expired && s.keepTally == other.keepTally &&
		s.maxFinished == other.maxFinished && s.keepCount == other.keepCount
}

// compare is positive if s is newer than other.
func (s *Seat) compare(other *Seat) int {
	if s.finish != other.finish {
		return cmp.Compare(s.finish, other.finish)
	}
	a, b := s.pod, other.pod
	return cmp.Or(cmp.Compare(a.created, b.created), strings.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

func insert(root, seat *Seat) *Seat {
	seat.priority = uint32(maphash.String(prioritySeed, seat.pod.Name) >> 32)
	newer, older := split(root, seat)
	return join(join(newer, seat.retally()), older)
}

func remove(root, seat *Seat) *Seat {
	switch {
	case root == seat:
		return join(seat.newer, seat.older)
	case root.compare(seat) > 0:
		root.older = remove(root.older, seat)
	default:
		root.newer = remove(root.newer, seat)
	}
	return root.retally()
}

// split parts a tree into the seats newer than pivot and the rest.
func split(root, pivot *Seat) (newer, older *Seat) {
	switch {
	case root == nil:
		return nil, nil
	case root.compare(pivot) > 0:
		root.older, older = split(root.older, pivot)
		return root.retally(), older
	default:
		newer, root.newer = split(root.newer, pivot)
		return newer, root.retally()
	}
}

func join(newer, older *Seat) *Seat {
	switch {
	case newer == nil || older == nil:
		return cmp.Or(newer, older)
	case newer.priority > older.priority:
		newer.older = join(newer.older, older)
		return newer.retally()
	default:
		older.newer = join(newer, older.newer)
		return older.retally()
	}
}

func countNewer(root, than *Seat) tallies {
	var newer tallies
	for root != nil {
		if root.compare(than) > 0 {
			newer = newer.plus(root.newer.total()).plus(root.weight())
			root = root.older
		} else {
			root = root.newer
		}
	}
	return newer
}

// nth returns the seat that has n newer ones in a tally, or nil.
func nth(root *Seat, of tally, n int32) *Seat {
	for root != nil {
		newer, own := root.newer.total()[of], root.weight()[of]
		switch {
		case n < newer:
			root = root.newer
		case n < newer+own:
			return root
		default:
			n -= newer + own
			root = root.older
		}
	}
	return nil
}
