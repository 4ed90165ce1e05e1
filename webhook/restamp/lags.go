package restamp

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
)

// These bound the size of the Lease.
const (
	// A namespace with no more lagging objects than this has them named, so that they hold up no others.
	objectsPerNamespace = 10
	maxObjects          = 200
	maxNamespaces       = 1000
)

// lags collects what is behind the rest. It takes times on this machine's clock, and keeps them on the API server's.
type lags struct {
	until time.Time
	// offset is how far this machine's clock is ahead.
	offset     time.Duration
	kinds      map[stamp.Kind]time.Time
	namespaces map[string]*namespaceLag
}

type namespaceLag struct {
	name  string
	until time.Time
	// objects stops growing once it is past objectsPerNamespace.
	objects map[types.UID]time.Time
}

func newLags(until time.Time, offset time.Duration) *lags {
	l := &lags{offset: offset, kinds: map[stamp.Kind]time.Time{}, namespaces: map[string]*namespaceLag{}}
	l.until = l.onServer(until)
	return l
}

func (l *lags) onServer(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-l.offset).Truncate(time.Millisecond).UTC()
}

func (l *lags) addKind(kind stamp.Kind, until time.Time) {
	if until := l.onServer(until); until.Before(l.until) {
		l.kinds[kind] = earlier(l.kinds, kind, until)
	}
}

// addObject takes a record whose stamp has the edits up to a time, which is zero if unknown. It reports
// whether that matters: nothing has to wait for an object that cannot be due while this report counts.
func (l *lags) addObject(rec *record, until time.Time) (matters bool) {
	if rec.earliest == never {
		return false
	}
	until = l.onServer(until)
	if harmless := time.Unix(rec.earliest, 0).Add(-stamp.ProgressLife - time.Second).UTC(); harmless.After(until) {
		until = harmless
	}
	if !until.Before(l.until) {
		return false
	}
	lag := l.namespaces[rec.Namespace]
	if lag == nil {
		lag = &namespaceLag{name: rec.Namespace, until: until, objects: map[types.UID]time.Time{}}
		l.namespaces[rec.Namespace] = lag
	}
	if until.Before(lag.until) {
		lag.until = until
	}
	if len(lag.objects) <= objectsPerNamespace {
		lag.objects[rec.UID] = earlier(lag.objects, rec.UID, until)
	}
	return true
}

func earlier[K comparable](times map[K]time.Time, key K, at time.Time) time.Time {
	if known, ok := times[key]; ok && known.Before(at) {
		return known
	}
	return at
}

// progress names what lags most. What there is no room for holds up everything.
func (l *lags) progress() *stamp.Progress {
	p := &stamp.Progress{Until: l.until, Kinds: l.kinds, Namespaces: map[string]time.Time{}, Objects: map[types.UID]time.Time{}}
	byLag := slices.SortedFunc(maps.Values(l.namespaces), func(a, b *namespaceLag) int {
		return cmp.Or(a.until.Compare(b.until), cmp.Compare(a.name, b.name))
	})
	for _, lag := range byLag {
		switch {
		case len(lag.objects) <= objectsPerNamespace && len(p.Objects)+len(lag.objects) <= maxObjects:
			maps.Copy(p.Objects, lag.objects)
		case len(p.Namespaces) < maxNamespaces:
			p.Namespaces[lag.name] = lag.until
		default:
			p.Until = lag.until
			return p
		}
	}
	return p
}
