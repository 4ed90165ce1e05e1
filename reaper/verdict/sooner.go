package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/stamp"
)

// AwaitsRestamp reports whether a restamp would give the object a setting that can remove it sooner.
// A restamp leaves alone a pod that has lost its owner.
func (o *Object) AwaitsRestamp() bool {
	return o.common.Value().shorter != "" && !o.is(orphaned) && !o.Terminating()
}

// DescribeRestamp continues Describe with those of today's settings that wait for a restamp and bear on
// this verdict, if there are any. maxDelay is today's, and unset if that is unknown.
func DescribeRestamp(v Verdict, object *Object, facts Facts, now time.Time, maxDelay stamp.Duration) string {
	if !object.AwaitsRestamp() || v.Action == Delete {
		return ""
	}
	var certain, possible []string
	for name := range strings.FieldsSeq(object.common.Value().shorter) {
		key := stamp.Key(name)
		switch {
		case key == stamp.KeyMaxDelay && object.Finished():
			if cutsShort(maxDelay, v, object, facts, now) {
				certain = append(certain, name)
			}
		case decidedBy(key, v):
			certain = append(certain, name)
		case mayCome(key.ForPods(), object):
			possible = append(possible, name)
		}
	}
	const advice = `; today's %s %s remove it sooner, after "podlapse restamp --confirm"`
	switch {
	case certain != nil:
		return fmt.Sprintf(advice, strings.Join(certain, ", "), "would")
	case possible != nil:
		return fmt.Sprintf(advice, strings.Join(possible, ", "), "may")
	}
	return ""
}

// cutsShort takes a limit that is unknown for the longest that there can be.
func cutsShort(maxDelay stamp.Duration, v Verdict, object *Object, facts Facts, now time.Time) bool {
	if object.barred() != "" {
		return false
	}
	e := newEvaluation(object, facts, now)
	e.policy.MaxDelay = maxDelay
	if !maxDelay.IsFinite() {
		e.policy.MaxDelay = stamp.After(stamp.MaxDuration)
	}
	limited := e.decide()
	if v.Action == Keep {
		return limited.Action != Keep && e.facts.Namespace.keepReason() == "" && v.DryRunVerdict == nil
	}
	return maxDelay.IsFinite() && limited.timed() && limited.DeleteAt.Before(v.DeleteAt)
}

// causes has the settings behind each reason, besides the verdict's own Rule.
var causes = map[Reason][]stamp.Key{
	ReasonIneligible:      {stamp.KeyOwners, stamp.KeyRunKinds},
	ReasonOwnerUnreadable: {stamp.KeyOwners},
	ReasonUnarchived:      {stamp.KeyArchive},
}

func decidedBy(key stamp.Key, v Verdict) bool {
	// A hold or a wait that ends later than the delay leaves the rule as it is.
	ruleDecides := v.Reason != ReasonUnacknowledged && v.Reason != ReasonTerminating
	return (key == v.Rule && ruleDecides) || slices.Contains(causes[v.Reason], key)
}

// mayCome reports whether a setting can decide later on.
func mayCome(key stamp.Key, object *Object) bool {
	if !object.Finished() {
		return true
	}
	return (key == stamp.KeyMaxFinished || key == stamp.KeyGroupBy) && object.group() != ""
}
