package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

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
			edited = change(slices.Clone(rows))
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
