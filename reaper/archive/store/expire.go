package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

// Cluster says what time it is, and what still exists. An error keeps the copies.
type Cluster interface {
	Now(ctx context.Context) (time.Time, error)
	// UIDs returns those of a namespace's pods, or of its runs of a kind that is not empty.
	UIDs(ctx context.Context, namespace string, kind stamp.Kind) (sets.Set[types.UID], error)
}

// expiry is one pass over one namespace. It reads only the listings whose keys say that a row is due.
type expiry struct {
	rewriter  *rewriter
	cluster   Cluster
	namespace archive.Namespace
	// now was read before any list of what exists. cutoff is a retention before it.
	now, cutoff int64
	existing    map[stamp.Kind]sets.Set[types.UID]
	removed     int
	// fault is the first failure that the pass has gone on past.
	fault error
}

// run calls meanwhile between two spans.
func (e *expiry) run(ctx context.Context, meanwhile func(context.Context)) error {
	listings, err := e.rewriter.listingsOf(ctx, e.namespace)
	if err != nil {
		return err
	}
	for _, p := range slices.Backward(spansOf(e.namespace, listings, nil)) {
		if slices.ContainsFunc(p.listings, func(l listing) bool { return l.savedAt < e.cutoff }) && ctx.Err() == nil {
			e.fault = cmp.Or(e.fault, e.expireSpan(ctx, p))
			meanwhile(ctx)
		}
	}
	return e.fault
}

// expireSpan removes the copies before their rows, so that none is left that nothing names.
func (e *expiry) expireSpan(ctx context.Context, p span) error {
	var keys []string
	removed := 0
	r, err := e.rewriter.prepare(ctx, p, func(rows []row) []row {
		due := e.judge(ctx, rows)
		if len(due) == 0 {
			return rows
		}
		keys = append(keys, due...)
		removed++
		return nil
	})
	if err != nil {
		return err
	}
	if err := bucket.RemoveAll(ctx, e.rewriter.store.bucket, keys); err != nil {
		return err
	}
	e.removed += removed
	return e.rewriter.apply(ctx, r)
}

// judge returns the keys of a pod or run that has expired. Of one that outlives its retention it changes the rows.
func (e *expiry) judge(ctx context.Context, rows []row) (keys []string) {
	if slices.ContainsFunc(rows, func(r row) bool { return r.savedAt >= e.cutoff }) {
		return nil
	}
	var object archive.Object
	for _, r := range rows {
		c, err := r.decode(e.rewriter.store.bucket)
		if err != nil {
			// It is of a later format.
			return nil
		}
		object = c.Record.Object()
		keys = append(keys, c.keys()...)
	}
	exists, isKnown := e.exists(ctx, object)
	hadOutlived := slices.ContainsFunc(rows, func(r row) bool { return r.outlived })
	switch {
	case !isKnown:
		return nil
	case !exists && !hadOutlived:
		return keys
	}
	for i := range rows {
		rows[i].outlived = exists
		if !exists {
			// Else the copy would go with a pod that was held for long.
			rows[i].savedAt = e.now
		}
	}
	return nil
}

// exists asks once for each kind.
func (e *expiry) exists(ctx context.Context, object archive.Object) (exists, isKnown bool) {
	uids, asked := e.existing[object.Kind]
	if !asked {
		var err error
		uids, err = e.cluster.UIDs(ctx, object.Namespace, object.Kind)
		if err != nil {
			e.fault = cmp.Or(e.fault, err)
			uids = nil
		} else if uids == nil {
			uids = sets.New[types.UID]()
		}
		e.existing[object.Kind] = uids
	}
	return uids.Has(object.UID), uids != nil
}
