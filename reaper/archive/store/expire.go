package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// expiredAtOnce is how many pods and runs are removed after one look at the ledger.
const expiredAtOnce = 500

var errTermsChanged = errors.New("a hold or the retention has changed meanwhile")

// expiry is one pass over one namespace. It reads only the listings whose keys say that a row may be due.
type expiry struct {
	rewriter  *rewriter
	existence *Existence
	namespace archive.Namespace
	terms     Terms
	// ledger is what the bucket must still have for a copy to be removed. It is nil for a preview, which changes nothing.
	ledger *Ledger
	// now was read before any list of what exists.
	now time.Time
	// keepsTombstones is for an archive into which an import could bring back what they stand for.
	keepsTombstones bool
	// visit hears of each pod or run that has been removed, and meanwhile of the end of each span.
	visit     func(*Saved)
	meanwhile func(context.Context)
	// waits has, for each listing of which nothing was due, when the retentions of its rows began. It may be nil.
	waits map[string]earliest
	// fault is the first failure that the pass has gone on past.
	fault error
}

// earliest has the least savedAt for each outcome.
type earliest map[string]int64

// mayBeDue is true of a listing whose rows have not been seen, unless its key says otherwise.
func (e *expiry) mayBeDue(l listing) bool {
	retention := e.terms.Applied()
	seen := e.waits[l.key]
	if seen == nil {
		return isOver(retention.Shortest(), l.savedAt, e.now)
	}
	for outcome, savedAt := range seen {
		if isOver(lengthFor(retention, outcome), savedAt, e.now) {
			return true
		}
	}
	return false
}

// run takes the namespace's listings, and for a preview the journal's rows.
func (e *expiry) run(ctx context.Context, listings []listing, journal []row) error {
	for _, p := range slices.Backward(spansOf(e.namespace, listings, journal)) {
		if len(p.rows) == 0 && !slices.ContainsFunc(p.listings, e.mayBeDue) {
			continue
		}
		err := cmp.Or(ctx.Err(), e.expireSpan(ctx, p))
		if errors.Is(err, errTermsChanged) || ctx.Err() != nil {
			return err
		}
		e.fault = cmp.Or(e.fault, err)
		e.meanwhile(ctx)
	}
	return e.fault
}

// expired is a pod or run that is due, with the keys of all its objects.
type expired struct {
	*Saved
	keys []string
}

// expireSpan removes the copies before their rows, so that none is left that nothing names.
func (e *expiry) expireSpan(ctx context.Context, p span) error {
	var due []*expired
	seen := earliest{}
	r, err := e.rewriter.prepare(ctx, p, func(rows []row) []row {
		seen.note(rows[0])
		if saved := e.judge(ctx, rows); saved != nil {
			due = append(due, saved)
		}
		return rows
	})
	if err != nil {
		return err
	}
	if e.ledger == nil {
		e.report(due)
		return nil
	}
	if e.waits != nil && len(r.old) == 1 {
		e.waits[r.old[0]] = seen
	}
	removed, removeErr := e.remove(ctx, due)
	r.drop(removed)
	return cmp.Or(removeErr, e.rewriter.apply(ctx, r))
}

func (seen earliest) note(r row) {
	if savedAt, isKnown := seen[r.outcome]; !isKnown || r.savedAt < savedAt {
		// The row's own text would hold on to its whole line.
		seen[strings.Clone(r.outcome)] = r.savedAt
	}
}

func (e *expiry) report(removed []*expired) {
	for _, saved := range removed {
		e.visit(saved.Saved)
	}
}

// remove returns the prefixes of those that have gone, also when it fails.
func (e *expiry) remove(ctx context.Context, due []*expired) (sets.Set[string], error) {
	removed := sets.New[string]()
	for some := range slices.Chunk(due, expiredAtOnce) {
		present, err := e.rewriter.store.Ledger(ctx, e.namespace)
		if err != nil {
			return removed, err
		}
		if !present.equal(e.ledger) {
			return removed, errTermsChanged
		}
		var keys []string
		for _, saved := range some {
			keys = append(keys, saved.keys...)
		}
		if err := bucket.RemoveAll(ctx, e.rewriter.store.bucket, keys); err != nil {
			return removed, err
		}
		for _, saved := range some {
			removed.Insert(saved.Newest().Key.Prefix)
		}
		e.report(some)
	}
	return removed, nil
}

// judge returns a pod or run that has expired, or nil. Of one that outlives its retention it changes the rows.
func (e *expiry) judge(ctx context.Context, rows []row) *expired {
	retention := e.terms.Applied()
	if slices.ContainsFunc(rows, func(r row) bool { return !isOver(lengthFor(retention, r.outcome), r.savedAt, e.now) }) {
		return nil
	}
	var copies []*Copy
	for _, r := range rows {
		c, err := r.decode(e.rewriter.store.bucket)
		if err != nil {
			// It is of a later format.
			return nil
		}
		copies = append(copies, c)
	}
	saved := e.rewriter.store.savedOf(copies)
	if saved == nil || (saved.Erased != nil && e.keepsTombstones) {
		return nil
	}
	exists, err := e.existence.Exists(ctx, saved.Object())
	if err != nil {
		e.fault = cmp.Or(e.fault, err)
		return nil
	}
	if exists || slices.ContainsFunc(rows, func(r row) bool { return r.outlived }) {
		e.prolong(rows, exists)
		return nil
	}
	if e.terms.Ledger.HoldOn(saved.Record).Active(e.now) {
		return nil
	}
	due := &expired{Saved: saved}
	for _, c := range copies {
		due.keys = append(due.keys, c.keys()...)
	}
	return due
}

func (e *expiry) prolong(rows []row, exists bool) {
	for i := range rows {
		rows[i].outlived = exists
		if !exists {
			// Else the copy would go with a pod that was held for long.
			rows[i].savedAt = e.now.Unix()
		}
	}
}
