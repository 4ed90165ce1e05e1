package policy

import (
	"cmp"
	"fmt"
	"slices"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// merged is the outcome of applying precedence and limits to a list of levels.
type merged struct {
	values
	origins map[stamp.Key]origin
	// ignored holds a note for each override that a lock set aside.
	ignored []note
	// faults are the bad settings that no lock makes harmless, nearest first.
	faults []note
	// broken lists the settings whose winning value is invalid.
	broken []stamp.Key
	// unsure lists the settings that an unknown profile may have. The cluster's values stand in for them,
	// since those remove nothing beside the fault, and the archive has to go on saving.
	unsure []stamp.Key
}

type origin struct {
	source stamp.Source
	// as is the key as written, which is delay for a part that delay set.
	as stamp.Key
}

// note is a remark on one setting of one level.
type note struct {
	source stamp.Source
	key    stamp.Key
	text   string
}

// merge takes levels nearest first.
func merge(levels []level, rules *owners.Table) *merged {
	m := &merged{values: builtinValues(), origins: map[stamp.Key]origin{}}
	// A max-delay would remove a pod despite the fault, where the profile may lift it or leave the pod out.
	lacksProfile := slices.ContainsFunc(levels, func(l level) bool { return l.unknown })
	// The limits come last among the keys, and they decide on the others.
	for _, key := range slices.Backward(objectKeys) {
		if lacksProfile && key == stamp.KeyMaxDelay {
			continue
		}
		if key.ForPods() != stamp.KeyDelay {
			m.pick(key, levels, rules)
		}
	}
	for i := range levels {
		m.collectFaults(&levels[i])
	}
	return m
}

func (m *merged) pick(key stamp.Key, levels []level, rules *owners.Table) {
	for i := range levels {
		l := &levels[i]
		if l.unknown {
			m.unsure = append(m.unsure, key)
		}
		text, as, ok := l.lookup(key)
		if !ok {
			continue
		}
		if lock, locked := m.lockOn(key); locked && !l.scope.admin() {
			m.ignore(l, key, as, lock)
			continue
		}
		// An invalid value hides the levels behind it: no default stands in for it.
		parsed := m.values
		if parsed.set(key, text, rules) != nil {
			m.broken = append(m.broken, key)
			return
		}
		m.values, m.origins[key] = parsed, origin{source: l.source, as: as}
		return
	}
}

// lockOn returns the limit that stops workloads and pods from overriding key.
func (m *merged) lockOn(key stamp.Key) (limit stamp.Key, locked bool) {
	if key == stamp.KeyOwners && m.MaxDelay.IsFinite() {
		return stamp.KeyMaxDelay, true
	}
	return stamp.KeyLocked, m.locked.has(key)
}

func (m *merged) ignore(l *level, key, as, lock stamp.Key) {
	what := "is ignored"
	if as != key && !m.locked.has(as) {
		what = "is ignored for " + string(key)
	}
	text := fmt.Sprintf("%s %s: locked by %s", as.Annotation(), what, m.limit(lock))
	m.ignored = append(m.ignored, note{source: l.source, key: key, text: text})
}

// collectFaults leaves out a bad override that would be ignored whatever it
// said. Otherwise a typo would be a way around a lock.
func (m *merged) collectFaults(l *level) {
	for _, f := range slices.Concat(l.faults, l.asLabels) {
		_, locked := m.lockOn(f.key)
		if locked && !l.scope.admin() && slices.Contains(allKeys, f.key) {
			continue
		}
		m.faults = append(m.faults, note{source: l.source, key: f.key, text: f.text})
		if l.scope.admin() && slices.Contains(l.asLabels, f) {
			m.broken = append(m.broken, f.key)
		}
	}
}

func (m *merged) sourceOf(key stamp.Key) stamp.Source {
	return cmp.Or(m.origins[key].source, stamp.SourceBuiltIn)
}

// limit names a limit with its value and source.
func (m *merged) limit(key stamp.Key) string {
	return fmt.Sprintf("%s=%.64s, from %s", key.Annotation(), m.show(key), m.sourceOf(key))
}

// Overruled returns the limit, min-delay or max-delay, that overrules a setting
// of p, and how: "raised to", for one. Both are empty if neither does.
func Overruled(p *stamp.Policy, key stamp.Key) (how string, limit stamp.Key) {
	keeps := key == stamp.KeyStrategy && p.Strategy != stamp.OnPodCompletion || key == stamp.KeySelector && p.Selector != "" ||
		key == stamp.KeyKeepSucceeded && p.KeepSucceeded > 0 || key == stamp.KeyKeepFailed && p.KeepFailed > 0
	delays := []stamp.Duration{p.Delay.Succeeded, p.Delay.Failed, p.Delay.Disrupted}
	switch i := slices.Index(delayParts, key); {
	case i >= 0 && p.MinDelay.IsFinite() && p.MinDelay.Longer(delays[i]):
		return raisedTo, stamp.KeyMinDelay
	case i >= 0 && delays[i].Longer(p.MaxDelay):
		return "cut to", stamp.KeyMaxDelay
	case keeps && p.MaxDelay.IsFinite():
		return "overruled after", stamp.KeyMaxDelay
	}
	return "", ""
}

const raisedTo = "raised to"

// clamps returns a note for each setting that min-delay or max-delay overrules.
func (m *merged) clamps() (notes []note) {
	for _, key := range objectKeys {
		how, limit := Overruled(&m.Policy, key)
		if key == stamp.KeyJobTTL && m.MinDelay.IsFinite() && m.MinDelay.Longer(m.jobTTL) {
			how, limit = raisedTo, stamp.KeyMinDelay
		}
		if runHow, _ := Overruled(&stamp.Policy{Delay: m.run.Delay, MinDelay: m.MinDelay}, key.ForPods()); key.IsRun() && runHow == raisedTo {
			how, limit = raisedTo, stamp.KeyMinDelay
		}
		if how != "" {
			text := fmt.Sprintf("%s: %s is %s %s", cmp.Or(m.origins[key].as, key).Annotation(), stamp.Quote(m.show(key)), how, m.limit(limit))
			notes = append(notes, note{source: m.sourceOf(key), key: key, text: text})
		}
	}
	return notes
}

// crossedLimits describes a min-delay above max-delay.
func (m *merged) crossedLimits() (string, bool) {
	if !m.MinDelay.IsFinite() || !m.MinDelay.Longer(m.MaxDelay) {
		return "", false
	}
	return fmt.Sprintf("%s is above %s; lower the first or raise the second",
		m.limit(stamp.KeyMinDelay)+",", m.limit(stamp.KeyMaxDelay)), true
}
