package verdict

import (
	"slices"
	"time"
)

// Rank is a pod's place in its group: how many newer pods there are.
type Rank struct {
	// Finished counts those that are finished, not terminating and not held.
	Finished int
	// Expired counts those of them that are past their delay and share the
	// pod's keep count: the succeeded ones, or all the others.
	Expired int
}

// Groups ranks pods within their groups. Each call takes time logarithmic in
// the group's size. The zero Groups is empty and ready to use.
type Groups struct {
	byKey map[groupKey]*group
}

type groupKey struct{ namespace, name string }

type group struct {
	root *Seat
	// lines are the counts in the members' stamps. One event moves each pod by
	// one place at most, so only a pod next to a line can change its verdict.
	lines []line
}

type line struct {
	tally tally
	count int32
	users int32
}

// Place puts a pod in seat, which is empty or holds an earlier version of it.
// It returns the other pods whose verdicts may have changed, and the time, if
// any, at which the pod must be placed again.
func (g *Groups) Place(seat *Seat, pod *Pod, facts Facts, now time.Time) (moved []*Pod, again time.Time) {
	next, again := seatFor(pod, facts, now)
	if seat.pod != nil && next.pod != nil && seat.sameAs(&next) {
		seat.pod = pod
		return nil, again
	}
	moved = g.Leave(seat)
	if next.pod == nil {
		return moved, again
	}
	*seat = next
	if g.byKey == nil {
		g.byKey = map[groupKey]*group{}
	}
	grp := g.byKey[pod.groupKey()]
	if grp == nil {
		grp = &group{}
		g.byKey[pod.groupKey()] = grp
	}
	grp.root = insert(grp.root, seat)
	grp.useLines(seat, 1)
	return append(moved, grp.atLines(seat, 0)...), again
}

// Leave empties seat, and returns the pods whose verdicts may have changed.
func (g *Groups) Leave(seat *Seat) (moved []*Pod) {
	if seat.pod == nil {
		return nil
	}
	key := seat.pod.groupKey()
	grp := g.byKey[key]
	grp.root = remove(grp.root, seat)
	grp.useLines(seat, -1)
	moved = grp.atLines(seat, -1)
	if grp.root == nil {
		delete(g.byKey, key)
	}
	*seat = Seat{}
	return moved
}

// Rank returns the rank that a pod has or, if it is held, would have.
func (g *Groups) Rank(pod *Pod, facts Facts, now time.Time) Rank {
	grp := g.byKey[pod.groupKey()]
	if grp == nil {
		return Rank{}
	}
	newer := countNewer(grp.root, &Seat{pod: pod, finish: rankTime(pod, facts, now)})
	return Rank{Finished: int(newer[allFinished]), Expired: int(newer[pod.keepTally()])}
}

func seatFor(pod *Pod, facts Facts, now time.Time) (seat Seat, again time.Time) {
	if pod.barred != "" || pod.group == "" {
		return Seat{}, time.Time{}
	}
	t := newTrial(pod, facts, now)
	hold := pod.Hold()
	if hold.Active(now) {
		return Seat{}, hold.Until
	}
	if !t.grouped() {
		return Seat{}, time.Time{}
	}
	_, keepCount := t.keepCount()
	seat = Seat{
		pod: pod, finish: rankTime(pod, facts, now),
		maxFinished: t.policy.MaxFinished, keepCount: keepCount, keepTally: pod.keepTally(),
	}
	expiry := t.delayed().DeleteAt
	if seat.expired = !expiry.IsZero() && !now.Before(expiry); seat.expired {
		return seat, time.Time{}
	}
	return seat, expiry
}

// rankTime takes a pod with no known finish to be the newest, as a reaper that
// started now would.
func rankTime(pod *Pod, facts Facts, now time.Time) instant {
	if finish, source := pod.FinishTime(facts.FirstSeen); source != FinishUnknown {
		return instantOf(finish)
	}
	return instantOf(now)
}

func (p *Pod) groupKey() groupKey { return groupKey{p.Namespace, p.group} }

func (p *Pod) keepTally() tally {
	if p.outcome == Succeeded {
		return expiredSucceeded
	}
	return expiredOther
}

func (g *group) useLines(seat *Seat, change int32) {
	for _, l := range []line{{tally: allFinished, count: seat.maxFinished}, {tally: seat.keepTally, count: seat.keepCount}} {
		if l.count == 0 {
			continue
		}
		i := slices.IndexFunc(g.lines, func(have line) bool { return have.tally == l.tally && have.count == l.count })
		if i < 0 {
			i, g.lines = len(g.lines), append(g.lines, l)
		}
		if g.lines[i].users += change; g.lines[i].users == 0 {
			g.lines = slices.Delete(g.lines, i, i+1)
		}
	}
}

// atLines returns the pods that seat's arrival (offset 0) pushed just past a
// line, or that its departure (offset -1) pulled just inside one.
func (g *group) atLines(seat *Seat, offset int32) []*Pod {
	if len(g.lines) == 0 {
		return nil
	}
	var moved []*Pod
	newer := countNewer(g.root, seat)
	for _, l := range g.lines {
		if seat.weight()[l.tally] == 0 || newer[l.tally] >= l.count {
			continue
		}
		if other := nth(g.root, l.tally, l.count+offset); other != nil {
			moved = append(moved, other.pod)
		}
	}
	return moved
}
