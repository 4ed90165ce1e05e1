package policy

import (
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
	// The limits come last among the keys, and they decide on the others.
	for _, key := range slices.Backward(allKeys) {
		if key != stamp.KeyDelay {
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
	for _, f := range l.faults {
		_, locked := m.lockOn(f.key)
		if locked && !l.scope.admin() && f.key != "" {
			continue
		}
		m.faults = append(m.faults, note{source: l.source, key: f.key, text: f.text})
	}
}

func (m *merged) sourceOf(key stamp.Key) stamp.Source {
	if o, ok := m.origins[key]; ok {
		return o.source
	}
	return stamp.SourceBuiltIn
}

// limit names a limit with its value and source.
func (m *merged) limit(key stamp.Key) string {
	return fmt.Sprintf("%s=%.64s, from %s", key.Annotation(), m.show(key), m.sourceOf(key))
}

// clamps returns a note for each setting that min-delay or max-delay overrules.
func (m *merged) clamps() []note {
	var notes []note
	add := func(key stamp.Key, verb string, limit stamp.Key) {
		as := key
		if o, ok := m.origins[key]; ok {
			as = o.as
		}
		text := fmt.Sprintf("%s: %s is %s %s", as.Annotation(), stamp.Quote(m.show(key)), verb, m.limit(limit))
		notes = append(notes, note{source: m.sourceOf(key), key: key, text: text})
	}
	for i, delay := range []stamp.Duration{m.Delay.Succeeded, m.Delay.Failed, m.Delay.Disrupted} {
		if m.raisedByMinDelay(delay) {
			add(delayParts[i], "raised to", stamp.KeyMinDelay)
		} else if delay.Longer(m.MaxDelay) {
			add(delayParts[i], "cut to", stamp.KeyMaxDelay)
		}
	}
	if m.raisedByMinDelay(m.jobTTL) {
		add(stamp.KeyJobTTL, "raised to", stamp.KeyMinDelay)
	}
	if m.MaxDelay.IsFinite() {
		for _, key := range m.keepers() {
			add(key, "overruled after", stamp.KeyMaxDelay)
		}
	}
	return notes
}

func (m *merged) raisedByMinDelay(d stamp.Duration) bool {
	return m.MinDelay.IsFinite() && m.MinDelay.Longer(d)
}

// keepers lists the settings in use that could keep a pod for ever.
func (m *merged) keepers() []stamp.Key {
	var keys []stamp.Key
	for key, inUse := range map[stamp.Key]bool{
		stamp.KeyStrategy:      m.Strategy != stamp.OnPodCompletion,
		stamp.KeySelector:      m.Selector != "",
		stamp.KeyKeepSucceeded: m.KeepSucceeded > 0,
		stamp.KeyKeepFailed:    m.KeepFailed > 0,
	} {
		if inUse {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// crossedLimits describes a min-delay above max-delay.
func (m *merged) crossedLimits() (string, bool) {
	if !m.MinDelay.IsFinite() || !m.MinDelay.Longer(m.MaxDelay) {
		return "", false
	}
	return fmt.Sprintf("%s is above %s; lower the first or raise the second",
		m.limit(stamp.KeyMinDelay)+",", m.limit(stamp.KeyMaxDelay)), true
}
