package diagnose

import (
	"cmp"
	"slices"
	"unique"
)

// retries has the latest pods of each task of a run.
type retries map[uint64]latest

// latest has, for each result that can make up for a failure, the pod that was made last. One that is missing has no time.
type latest struct{ passed, judged, any order }

// order is a pod's place among those of its task.
type order struct {
	createdAt int64
	try       uint8
	exists    bool
}

func (s Suspect) order() order { return order{s.createdAt, s.try, true} }

func (o order) isAfter(other order) bool {
	return o.exists && (!other.exists || cmp.Or(cmp.Compare(o.createdAt, other.createdAt), cmp.Compare(o.try, other.try)) > 0)
}

func (o *order) keepLater(other order) {
	if other.isAfter(*o) {
		*o = other
	}
}

// retriesOf covers only the tasks that have a pod which did not pass.
func retriesOf(pods []Suspect) (all retries) {
	for _, p := range pods {
		if p.result == passed {
			continue
		}
		if all == nil {
			all = retries{}
		}
		all[p.task] = latest{}
	}
	for _, p := range pods {
		l, isCovered := all[p.task]
		if !isCovered {
			continue
		}
		l.any.keepLater(p.order())
		if p.result == passed {
			l.passed.keepLater(p.order())
		}
		if slices.Contains([]result{passed, failed, crashing, timedOut}, p.result) {
			l.judged.keepLater(p.order())
		}
		all[p.task] = l
	}
	return all
}

// isFollowedBy reports whether another pod of its task took over from this one, and did not just run beside it.
func (s Suspect) isFollowedBy(next order) bool {
	// A Job replaces a pod that is being deleted before that has ended.
	return next.isAfter(s.order()) && (s.is(exactTask) || s.result == deleted || next.createdAt >= s.endedAt-1)
}

func (r retries) madeUpFor(p Suspect) bool { return p.isFollowedBy(r[p.task].passed) }

// replaced counts a retry that came to no end of its own only if anyRetry is set.
func (r retries) replaced(p Suspect, anyRetry bool) bool {
	if anyRetry || p.is(exactTask) {
		return p.isFollowedBy(r[p.task].any)
	}
	return p.isFollowedBy(r[p.task].judged)
}

// WhyRetried takes the pods of a run that passed on a retry, and says how the latest of them that was made up for had failed.
func WhyRetried(pods []Suspect) string {
	all := retriesOf(pods)
	var last *Suspect
	for i, p := range pods {
		hasFailure := p.Failure != (unique.Handle[Failure]{})
		if hasFailure && all.madeUpFor(p) && (last == nil || p.order().isAfter(last.order())) {
			last = &pods[i]
		}
	}
	if last == nil {
		return "a container failed, and was restarted"
	}
	return last.Failure.Value().String()
}
