package policy

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/stamp"
)

// extendPolicy says, for each setting, which of two values keeps an object longer.
func (e *extension) extendPolicy() {
	now, prior := &e.result.Policy, &e.request.Prior.Policy
	keepLonger(e, stamp.KeySucceededDelay, &now.Delay.Succeeded, prior.Delay.Succeeded, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyFailedDelay, &now.Delay.Failed, prior.Delay.Failed, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyKeepSucceeded, &now.KeepSucceeded, prior.KeepSucceeded, higher)
	keepLonger(e, stamp.KeyKeepFailed, &now.KeepFailed, prior.KeepFailed, higher)
	keepLonger(e, stamp.KeyMaxFinished, &now.MaxFinished, prior.MaxFinished, higherCap)
	keepLonger(e, stamp.KeyMinDelay, &now.MinDelay, prior.MinDelay, higherFloor)
	keepLonger(e, stamp.KeyStrategy, &now.Strategy, prior.Strategy, laterStrategy)
	e.extendInvalid(now, prior)
	e.extendUnread()
	e.extendArchive(now, prior)
	if e.result.Kind() == stamp.Pod {
		e.extendPodPolicy(now, prior)
	} else {
		now.Delay.Disrupted = now.Delay.Failed
	}
	e.extendGrouping(now, prior)
	e.finish()
}

func (e *extension) extendPodPolicy(now, prior *stamp.Policy) {
	keepLonger(e, stamp.KeyDisruptedDelay, &now.Delay.Disrupted, prior.Delay.Disrupted, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyPendingDelay, &now.PendingDelay, prior.PendingDelay, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyMaxLifetime, &now.MaxLifetime, prior.MaxLifetime, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyMaxDelay, &now.MaxDelay, prior.MaxDelay, stamp.Duration.Longer)
	keepLonger(e, stamp.KeyWaitForOwner, &now.SkipOwnerWait, prior.SkipOwnerWait, stricter)
	keepLonger(e, stamp.KeyForce, &now.Force, prior.Force, stricter)
	keepLonger(e, stamp.KeyDeleteEmptyDirData, &now.DeleteEmptyDirData, prior.DeleteEmptyDirData, stricter)
	e.extendSelector(now, prior)
	e.keepFailedPods(now, prior)
}

// extendInvalid lets a bad edit keep an object only until it is mended, as long as that can be seen.
func (e *extension) extendInvalid(now, prior *stamp.Policy) {
	q := e.request
	ownEdit := q.Before != nil && stamp.SettingsDigest(q.Before) != stamp.SettingsDigest(q.Object)
	if prior.Invalid != "" && (!prior.InvalidByEdit && !ownEdit || q.OwnerLost()) {
		now.Invalid = cmp.Or(now.Invalid, prior.Invalid)
		now.InvalidByEdit = prior.InvalidByEdit
		return
	}
	now.InvalidByEdit = now.Invalid != "" && (prior.Invalid == "" || prior.InvalidByEdit)
}

func keepLonger[T any](e *extension, key stamp.Key, now *T, prior T, longer func(a, b T) bool) {
	if !e.edited(key) && (e.stands(key) || longer(prior, *now)) {
		*now = prior
		e.take(key)
	}
}

func higher(a, b int32) bool { return a > b }

// higherCap takes 0 for no cap.
func higherCap(a, b int32) bool { return b != 0 && (a == 0 || a > b) }

// higherFloor takes unset for none.
func higherFloor(a, b stamp.Duration) bool {
	first, _ := a.Finite()
	second, _ := b.Finite()
	return first > second
}

// stricter compares two permissions.
func stricter(a, b bool) bool { return !a && b }

func laterStrategy(a, b stamp.Strategy) bool {
	return slices.Index(stamp.Strategies(), a) > slices.Index(stamp.Strategies(), b)
}

// keepFailedPods is for OnPodSuccess, which keeps the failed pods that a later strategy removes.
func (e *extension) keepFailedPods(now, prior *stamp.Policy) {
	if !now.Strategy.WaitsForRun() || e.stands(stamp.KeyStrategy) || e.edited(stamp.KeyStrategy) {
		return
	}
	for _, p := range []*stamp.Policy{prior, &e.fresh.Policy} {
		if p.Strategy == stamp.OnPodSuccess {
			now.Delay.Failed = stamp.Never()
			now.Delay.Disrupted = stamp.Never()
			e.taken[stamp.KeyFailedDelay] = p.From.Of(stamp.KeyStrategy)
			e.taken[stamp.KeyDisruptedDelay] = p.From.Of(stamp.KeyStrategy)
		}
	}
}

func (e *extension) extendArchive(now, prior *stamp.Policy) {
	switch {
	case prior.Archive == "":
	case now.Archive == "":
		now.ArchiveTimeout = prior.ArchiveWait()
		e.take(stamp.KeyArchiveTimeout)
	default:
		keepLonger(e, stamp.KeyArchiveTimeout, &now.ArchiveTimeout, prior.ArchiveWait(), stamp.Duration.Longer)
	}
	narrowestFirst := []stamp.Archive{"", stamp.ArchiveFailed, stamp.ArchiveFinished, stamp.ArchiveAll}
	keepLonger(e, stamp.KeyArchive, &now.Archive, prior.Archive, func(a, b stamp.Archive) bool {
		return slices.Index(narrowestFirst, a) > slices.Index(narrowestFirst, b)
	})
	if now.Archive == "" {
		now.ArchiveTimeout = stamp.Duration{}
		e.taken[stamp.KeyArchiveTimeout] = stamp.SourceBuiltIn
	}
}

// extendSelector selects only what both select.
func (e *extension) extendSelector(now, prior *stamp.Policy) {
	had, has := requirementsOf(prior.Selector), requirementsOf(now.Selector)
	switch {
	case e.edited(stamp.KeySelector):
	case e.stands(stamp.KeySelector), !containsAll(has, had) && containsAll(had, has):
		now.Selector = prior.Selector
		e.take(stamp.KeySelector)
	case containsAll(has, had):
	case len(prior.Selector)+len(now.Selector) >= stamp.MaxValueBytes:
		e.keepAll(stamp.KeySelector)
	default:
		both := slices.Sorted(slices.Values(slices.Concat(had, has)))
		now.Selector = strings.Join(slices.Compact(both), ",")
		e.take(stamp.KeySelector)
	}
}

func requirementsOf(selector string) (texts []string) {
	requirements, _ := labels.ParseToRequirements(selector) // A stamp's selector is valid.
	for _, requirement := range requirements {
		texts = append(texts, requirement.String())
	}
	return texts
}

func containsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// extendGrouping is for a changed group-by. An object has one rank, so the counts of two groupings cannot both apply.
func (e *extension) extendGrouping(now, prior *stamp.Policy) {
	keeps := func(p *stamp.Policy) bool { return p.KeepSucceeded > 0 || p.KeepFailed > 0 }
	switch {
	case e.edited(stamp.KeyGroupBy):
		return
	case e.stands(stamp.KeyGroupBy):
		now.GroupBy = prior.GroupBy
		e.take(stamp.KeyGroupBy)
		return
	case now.GroupBy == prior.GroupBy:
		return
	case keeps(prior) && keeps(&e.fresh.Policy):
		e.keepAll(stamp.KeyGroupBy)
	case keeps(prior):
		now.GroupBy = prior.GroupBy
		e.take(stamp.KeyGroupBy)
	}
	now.MaxFinished = 0
}

// keepAll is for two values of a setting that no one stamp can express.
func (e *extension) keepAll(cause stamp.Key) {
	e.result.Strategy = stamp.StrategyNever
	e.taken[stamp.KeyStrategy] = e.fresh.From.Of(cause)
}
