package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// foldsAtOnce is how many namespaces are folded at once, and maxFolded how much of their listings' text is held.
	foldsAtOnce = 8
	maxFolded   = 8 << 20
)

// fold is one pass that moves the journal's rows into the listings, and removes the copies that those rows replace.
type fold struct {
	rewriter *rewriter
	memory   *semaphore.Weighted

	mu sync.Mutex
	// contested has the pods and runs that are left with more than one copy.
	contested sets.Set[archive.Object]
}

func newFold(w *rewriter) *fold {
	return &fold{rewriter: w, memory: semaphore.NewWeighted(maxFolded), contested: sets.New[archive.Object]()}
}

// run retires the entries once all their rows are in listings. It goes on past a namespace that fails.
func (f *fold) run(ctx context.Context, entries []*journalEntry) error {
	var folds errgroup.Group
	folds.SetLimit(foldsAtOnce)
	for folder, rows := range rowsByFolder(entries, func(row) bool { return true }) {
		if namespace, ok := archive.NamespaceOf(folder); ok {
			folds.Go(func() error { return f.foldNamespace(ctx, namespace, rows) })
		}
	}
	if err := folds.Wait(); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.unreadable != nil {
			f.rewriter.store.sawDamage.Store(true)
		}
		f.rewriter.retire(entry.key)
	}
	return nil
}

func (f *fold) foldNamespace(ctx context.Context, namespace archive.Namespace, rows []row) error {
	replaced := sets.New[archive.CopyKey]()
	for _, r := range rows {
		replaced.Insert(r.replaces()...)
	}
	if err := f.change(ctx, namespace, rows, replaced); err != nil {
		return err
	}
	f.noteIfApart(rows, replaced)
	return f.removeCopies(ctx, replaced.UnsortedList())
}

// noteIfApart is for copies that differ in their finish, whose rows do not meet in a listing.
func (f *fold) noteIfApart(rows []row, replaced sets.Set[archive.CopyKey]) {
	latest := map[string]position{}
	for _, r := range rows {
		if replaced.Has(r.key) {
			continue
		}
		if at, seen := latest[r.key.Prefix]; seen && at != r.position {
			f.noteContested(r)
		}
		latest[r.key.Prefix] = r.position
	}
}

// change adds some rows to a namespace's listings, and takes those of some copies out.
func (f *fold) change(ctx context.Context, namespace archive.Namespace, added []row, dropped sets.Set[archive.CopyKey]) error {
	listings, err := f.rewriter.listingsOf(ctx, namespace)
	if err != nil {
		return err
	}
	var positions []position
	for key := range dropped {
		positions = append(positions, positionOf(key))
	}
	for _, p := range withNeighbours(spansOf(namespace, listings, added)) {
		hasDropped := slices.ContainsFunc(positions, func(at position) bool { return at >= p.oldest && at <= p.newest })
		if len(p.rows) == 0 && len(p.listings) == 1 && !hasDropped {
			continue
		}
		if err := f.foldSpan(ctx, p, dropped); err != nil {
			return err
		}
	}
	return nil
}

// withNeighbours joins each span to the one before it, if that is of the same day and both are small.
func withNeighbours(spans []span) (joined []span) {
	for _, p := range spans {
		if len(joined) == 0 {
			joined = append(joined, p)
			continue
		}
		last := &joined[len(joined)-1]
		if last.oldest.day() != p.newest.day() || last.size()+p.size() > maxListing*3/4 {
			joined = append(joined, p)
			continue
		}
		last.oldest = p.oldest
		last.listings = slices.Concat(last.listings, p.listings)
		last.rows = slices.Concat(last.rows, p.rows)
	}
	return joined
}

func (f *fold) foldSpan(ctx context.Context, p span, dropped sets.Set[archive.CopyKey]) error {
	weight := min(p.size(), maxFolded)
	if err := f.memory.Acquire(ctx, weight); err != nil {
		return err
	}
	defer f.memory.Release(weight)
	var replaced []archive.CopyKey
	r, err := f.rewriter.prepare(ctx, p, func(rows []row) []row {
		rows = slices.DeleteFunc(rows, func(r row) bool { return dropped.Has(r.key) })
		if len(rows) < 2 {
			return rows
		}
		// A row can come after that of its successor.
		for _, r := range rows {
			replaced = append(replaced, r.replaces()...)
		}
		rows = slices.DeleteFunc(rows, func(r row) bool { return slices.Contains(replaced, r.key) })
		if len(rows) > 1 {
			f.noteContested(rows[0])
		}
		return rows
	})
	if err != nil {
		return err
	}
	if err := f.rewriter.apply(ctx, r); err != nil {
		return err
	}
	return f.removeCopies(ctx, replaced)
}

func (f *fold) noteContested(r row) {
	c, err := r.decode(f.rewriter.store.bucket)
	if err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contested.Insert(c.Record.Object())
}

// removeCopies reads each first, for the logs that lie beside it.
func (f *fold) removeCopies(ctx context.Context, copies []archive.CopyKey) error {
	b := f.rewriter.store.bucket
	keys, err := Gather(ctx, copies, func(ctx context.Context, key archive.CopyKey) ([]string, error) {
		c, err := readCopy(ctx, b, key)
		switch {
		case IsAbsent(err), errors.Is(err, archive.ErrLaterFormat):
			return nil, nil
		case errors.Is(err, ErrUnreadable):
			return []string{key.String()}, nil
		case err != nil:
			return nil, err
		}
		return c.keys(), nil
	})
	if err != nil {
		return err
	}
	return bucket.RemoveAll(ctx, b, keys)
}
