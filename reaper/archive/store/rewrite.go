package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// retireAfter is how long what a rewrite has replaced stays in the bucket. A list of many keys is
// not taken at one moment, and could else miss both an old listing and its successor.
const retireAfter = 3 * time.Second

// rewriter replaces listings. It writes the new before it removes the old, so a crash, or another replica
// that does the same, leaves only rows that show twice, which every reader drops.
type rewriter struct {
	store *Store
	clock clock.PassiveClock

	mu sync.Mutex
	// retired has, for each object that waits for its removal, when it was replaced.
	retired map[string]time.Time
	// unsettled has the namespaces in which a rewrite may have put back a row that another replica had just erased.
	unsettled sets.Set[archive.Namespace]
}

func newRewriter(s *Store, clock clock.PassiveClock) *rewriter {
	return &rewriter{store: s, clock: clock, retired: map[string]time.Time{}, unsettled: sets.New[archive.Namespace]()}
}

func (w *rewriter) retire(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retired[key] = w.clock.Now()
}

func (w *rewriter) isRetired(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, retired := w.retired[key]
	return retired
}

// removeRetired takes those that have waited for at least so long.
func (w *rewriter) removeRetired(ctx context.Context, waited time.Duration) error {
	var due []string
	w.mu.Lock()
	for key, at := range w.retired {
		if w.clock.Since(at) >= waited {
			due = append(due, key)
		}
	}
	w.mu.Unlock()
	if err := bucket.RemoveAll(ctx, w.store.bucket, due); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range due {
		delete(w.retired, key)
	}
	return nil
}

func (w *rewriter) listingsOf(ctx context.Context, namespace archive.Namespace) ([]listing, error) {
	listings, err := w.store.listingsOf(ctx, namespace)
	return slices.DeleteFunc(listings, func(l listing) bool { return w.isRetired(l.key) }), err
}

// edit returns what is to stay of the rows of one pod or run. It may change them.
type edit func(rows []row) []row

// rewrite is the change of one span.
type rewrite struct {
	namespace archive.Namespace
	// rows are the span's after the edit, and old has the keys of the listings that they were read from.
	rows    []row
	old     []string
	changed bool
	// buried has the keys of the copies whose rows a tombstone has displaced.
	buried []string
}

// drop takes out the rows of the pods and runs with some prefixes.
func (r *rewrite) drop(prefixes sets.Set[string]) {
	r.rows = slices.DeleteFunc(r.rows, func(one row) bool { return prefixes.Has(one.key.Prefix) })
	r.changed = r.changed || prefixes.Len() > 0
}

// bury returns a copy of an object's rows, or only that of its tombstone if it has one.
func (r *rewrite) bury(rows []row) []row {
	i := slices.IndexFunc(rows, func(one row) bool { return one.key.IsTombstone() })
	if i < 0 {
		return slices.Clone(rows)
	}
	for _, one := range rows {
		if !one.key.IsTombstone() {
			r.buried = append(r.buried, one.keys()...)
		}
	}
	return []row{rows[i]}
}

// prepare reads a span, and edits its rows. A listing that has gone was replaced, and one of a later format is left alone.
func (w *rewriter) prepare(ctx context.Context, p span, change edit) (*rewrite, error) {
	r := &rewrite{namespace: p.namespace, changed: len(p.rows) > 0}
	sources := []rowSource{sourceOf(p.rows)}
	for _, l := range p.listings {
		rows, err := w.read(ctx, l)
		switch {
		case IsAbsent(err), errors.Is(err, archive.ErrLaterFormat):
			continue
		case errors.Is(err, ErrUnreadable):
			w.store.sawDamage.Store(true)
			r.changed = true
		case err != nil:
			return nil, err
		}
		r.old = append(r.old, l.key)
		sources = append(sources, sourceOf(rows))
	}
	r.changed = r.changed || len(r.old) > 1
	folder := p.namespace.Folder()
	for rows := range byObject(sources...) {
		var edited []row
		// Nothing is removed for a row that has strayed into another namespace's listing.
		if strings.HasPrefix(rows[0].key.Prefix, folder) {
			edited = change(r.bury(rows))
		}
		r.changed = r.changed || !slices.Equal(edited, rows)
		r.rows = append(r.rows, edited...)
	}
	return r, nil
}

func (w *rewriter) read(ctx context.Context, l listing) ([]row, error) {
	if w.isRetired(l.key) {
		return nil, bucket.ErrAbsent
	}
	packed, err := readListing(ctx, w.store.bucket, l.key)
	if err != nil {
		return nil, err
	}
	return decodeListing(packed)
}

func (w *rewriter) apply(ctx context.Context, r *rewrite) error {
	if !r.changed {
		return nil
	}
	if err := bucket.RemoveAll(ctx, w.store.bucket, r.buried); err != nil {
		return err
	}
	// A write that fails may have taken effect.
	defer w.noteIfErasing(ctx, r.namespace)
	for _, rows := range split(r.rows) {
		packed, err := encodeListing(rows)
		if err != nil {
			return err
		}
		if err := bucket.PutBytes(ctx, w.store.bucket, listingOf(r.namespace, rows).key, packed); err != nil {
			return err
		}
	}
	for _, key := range r.old {
		w.retire(key)
	}
	return nil
}

// erasingFor is more than an erasure takes from its announcement to its last fold.
const erasingFor = time.Hour

// noteIfErasing follows a write. Of two replicas that each write and then list, one sees both listings.
func (w *rewriter) noteIfErasing(ctx context.Context, namespace archive.Namespace) {
	isErasing, err := w.store.erasures.reach(ctx, namespace, w.store.now().Add(-erasingFor))
	if isErasing || err != nil {
		w.noteUnsettled(namespace)
	}
}

func (w *rewriter) noteUnsettled(namespace archive.Namespace) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsettled.Insert(namespace)
}

// buryUnsettled is buryAgain for the namespaces that noteIfErasing has found.
func (w *rewriter) buryUnsettled(ctx context.Context) error {
	w.mu.Lock()
	namespaces := w.unsettled.UnsortedList()
	w.unsettled.Clear()
	w.mu.Unlock()
	var first error
	for _, namespace := range namespaces {
		if _, err := w.buryAgain(ctx, namespace); err != nil {
			w.noteUnsettled(namespace)
			first = cmp.Or(first, err)
		}
	}
	return first
}

// buryAgain rewrites the listings that overlap, if one has a row that another's tombstone displaces.
// It leaves any others, which two replicas would else take turns in replacing.
func (w *rewriter) buryAgain(ctx context.Context, namespace archive.Namespace) (changed bool, err error) {
	listings, err := w.listingsOf(ctx, namespace)
	if err != nil {
		return false, err
	}
	for _, p := range spansOf(namespace, listings, nil) {
		if len(p.listings) < 2 {
			continue
		}
		r, err := w.prepare(ctx, p, func(rows []row) []row { return rows })
		if err == nil && len(r.buried) > 0 {
			changed = true
			err = w.apply(ctx, r)
		}
		if err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// split makes parts of about equal size, and keeps the rows of one position together.
func split(rows []row) (parts [][]row) {
	total := 0
	for _, r := range rows {
		total += r.size()
	}
	each := total / (total/maxListing + 1)
	start, size := 0, 0
	for i, r := range rows {
		size += r.size()
		isLast := i == len(rows)-1
		if isLast || (size > each && rows[i+1].position != r.position) {
			parts = append(parts, rows[start:i+1])
			start = i + 1
			size = 0
		}
	}
	return parts
}
