package store

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// entry is one object of a namespace's ledger. It has a retention or a hold.
type entry struct {
	Version int       `json:"v"`
	At      time.Time `json:"at"`
	By      string    `json:"by,omitempty"`
	// Sequence orders the entries of one topic. Of two with the same, each keeps what it would alone.
	Sequence  uint64          `json:"sequence"`
	Retention stamp.Retention `json:"retention,omitzero"`
	Hold      *holdEntry      `json:"hold,omitempty"`

	key string
	// unreadable says that it is damaged, or of a later format.
	unreadable bool
}

// holdEntry that is neither Indefinite nor has an Until is a release.
type holdEntry struct {
	Object stamp.Ref `json:"object"`
	// Annotation says that it mirrors the object's own hold, whose value was Asked.
	Annotation bool      `json:"annotation,omitempty"`
	Asked      string    `json:"asked,omitempty"`
	Indefinite bool      `json:"indefinite,omitempty"`
	Until      time.Time `json:"until,omitzero"`
}

func (h *holdEntry) hold() stamp.Hold { return stamp.Hold{Indefinite: h.Indefinite, Until: h.Until} }

// topic is what an entry is about. That of the retention is zero.
type topic struct {
	object     types.UID
	annotation bool
}

func (e *entry) topic() topic {
	if e.Hold == nil {
		return topic{}
	}
	return topic{object: e.Hold.Object.UID, annotation: e.Hold.Annotation}
}

// covers reports whether an entry keeps all that another of its topic does.
func (e *entry) covers(other *entry) bool {
	if e.Hold == nil {
		return e.Retention.Covers(other.Retention)
	}
	return e.Hold.Indefinite || (!other.Hold.Indefinite && !e.Hold.Until.Before(other.Hold.Until))
}

// supersedes is true for only one of two entries that say the same.
func (e *entry) supersedes(other *entry) bool {
	if e.Sequence != other.Sequence {
		return e.Sequence > other.Sequence
	}
	return e.covers(other) && (!other.covers(e) || e.key > other.key)
}

// Ledger is what the bucket remembers of a namespace: the longest retention that it has had, and the holds on its copies.
type Ledger struct {
	// Retention is zero if none is remembered.
	Retention stamp.Retention
	// IsUnreadable says that an entry could not be read, which may be a hold.
	IsUnreadable bool

	entries []*entry
	// current has the entry that counts for each topic. For the retention it has one of them.
	current map[topic]*entry
	// named has the UIDs of the objects that have had a hold, by their kind and name.
	named map[stamp.Ref][]types.UID
}

// ledgerOf takes entries in the order of their keys.
func ledgerOf(entries []*entry) *Ledger {
	l := &Ledger{entries: entries, current: map[topic]*entry{}, named: map[stamp.Ref][]types.UID{}}
	for _, e := range entries {
		if e.unreadable {
			l.IsUnreadable = true
		} else if other := l.current[e.topic()]; other == nil || e.supersedes(other) {
			l.current[e.topic()] = e
		}
	}
	for _, e := range entries {
		if !e.unreadable && e.Hold == nil && e.Sequence == l.sequenceOf(topic{}) {
			l.Retention = l.Retention.Longer(e.Retention)
		}
	}
	for _, e := range l.holds() {
		name := stamp.Ref{Kind: e.Hold.Object.Kind, Name: e.Hold.Object.Name}
		l.named[name] = append(l.named[name], e.Hold.Object.UID)
	}
	return l
}

func (l *Ledger) sequenceOf(s topic) uint64 {
	if e := l.current[s]; e != nil {
		return e.Sequence
	}
	return 0
}

// WasConfirmed reports whether a user has ever lowered the retention.
func (l *Ledger) WasConfirmed() bool { return l.sequenceOf(topic{}) > 0 }

// holds returns the entries that count, releases included.
func (l *Ledger) holds() []*entry {
	return slices.DeleteFunc(slices.Collect(maps.Values(l.current)), func(e *entry) bool { return e.Hold == nil })
}

func (l *Ledger) equal(other *Ledger) bool {
	return slices.EqualFunc(l.entries, other.entries, func(a, b *entry) bool { return a.key == b.key })
}

// Held is the longest hold on a copy.
type Held struct {
	stamp.Hold
	// On is the pod or run that has the hold, and By who asked for it, if that is known.
	On stamp.Ref
	By string
}

// HoldOn also counts the holds on a record's owners. One whose UID the record lacks goes by its name.
func (l *Ledger) HoldOn(record *archive.Record) (held Held) {
	if len(l.named) == 0 {
		return held
	}
	for _, ref := range append([]stamp.Ref{record.Ref()}, record.Owners...) {
		uids := []types.UID{ref.UID}
		if ref.UID == "" {
			uids = l.named[ref]
		}
		for _, uid := range uids {
			held.extend(l.current[topic{object: uid, annotation: true}])
			held.extend(l.current[topic{object: uid}])
		}
	}
	return held
}

func (h *Held) extend(e *entry) {
	if e == nil || h.Indefinite {
		return
	}
	if e.Hold.Indefinite || e.Hold.Until.After(h.Until) {
		*h = Held{Hold: e.Hold.hold(), On: e.Hold.Object, By: e.By}
	}
}

// Annotated returns the pods and runs whose own hold is on their copies at a time.
func (l *Ledger) Annotated(now time.Time) (objects []stamp.Ref) {
	for _, e := range l.holds() {
		if e.Hold.Annotation && e.Hold.hold().Active(now) {
			objects = append(objects, e.Hold.Object)
		}
	}
	return objects
}

// AskedBy returns the value of an object's own hold, as it was last seen.
func (l *Ledger) AskedBy(object types.UID) string {
	if e := l.current[topic{object: object, annotation: true}]; e != nil {
		return e.Hold.Asked
	}
	return ""
}

const (
	// supersededFor is how long an entry's successor must have been there, since a list is not taken at one moment.
	supersededFor = 10 * time.Minute
	// endedFor is how long a hold that has ended still beats an older view of its object.
	endedFor = 24 * time.Hour
)

// needless returns the keys of the entries that no longer count. With keepsEnded, a release stays.
func (l *Ledger) needless(now time.Time, keepsEnded bool) (keys []string) {
	count := map[topic]int{}
	for _, e := range l.entries {
		count[e.topic()]++
	}
	for _, e := range l.entries {
		if e.unreadable {
			continue
		}
		winner := l.current[e.topic()]
		isSuperseded := winner.supersedes(e) && now.Sub(winner.At) > supersededFor
		hasEnded := e.Hold != nil && !e.Hold.hold().Active(now.Add(-endedFor)) && now.Sub(e.At) > endedFor
		// A hold that max-retention has cut would begin again if its object were seen anew.
		wasCut := hasEnded && e.Hold.Annotation && e.Hold.Asked != e.Hold.hold().String()
		if isSuperseded || (hasEnded && !wasCut && !keepsEnded && count[e.topic()] == 1) {
			keys = append(keys, e.key)
		}
	}
	return keys
}
