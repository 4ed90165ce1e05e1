package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// readAhead bounds the text of the listings that one scan holds, gzipped, at about a sixth of that.
	readAhead = 8 << 20
	// firstSpans is how many a scan asks for at first. Each further step asks for four times as many.
	firstSpans = 4
	// headerRead is more than the header of a listing takes.
	headerRead = 48 << 10
)

var errJournalBehind = errors.New("the journal is too long to read, since no archiver has folded it")

// Scan visits what matches, until visit returns false. A namespace's come newest first, and see Selection.Reached.
// It reads no copy, and takes no name.
func (s *Store) Scan(ctx context.Context, selection Selection, visit func(*Saved) bool) (unreadable int, err error) {
	f, err := newFilter(selection)
	if err != nil {
		return 0, err
	}
	scan := &scan{store: s, filter: f, visit: visit}
	err = scan.run(ctx)
	return scan.unreadable, err
}

// scan is one pass over the index. Its visitor may move the filter's start forward.
type scan struct {
	store  *Store
	filter *filter
	visit  func(*Saved) bool
	// sift, unless it is nil, gets the rows of each pod or run in place of visitObject.
	sift func([]row)
	// isThorough is for a scan that will not stop early, and that has the memory of a trace.
	isThorough bool
	// replaced has the copies that the journal says are, and whose rows may be far from their successors'.
	replaced   sets.Set[archive.CopyKey]
	unreadable int
	// decoded counts the records so far, of which maxDecoded, unless it is zero, ends the scan.
	decoded, maxDecoded int
	stopped             bool
}

func (s *scan) run(ctx context.Context) error {
	spans, err := s.survey(ctx)
	n := firstSpans
	if s.isThorough {
		n = bucket.RequestsAtOnce
	}
	for ; err == nil && s.goesOn(spans); n = min(4*n, bucket.RequestsAtOnce) {
		step := spans[:min(n, len(spans))]
		spans = spans[len(step):]
		step, err = s.withOwner(ctx, step)
		for err == nil && s.goesOn(step) {
			step, err = s.visitSome(ctx, step)
		}
	}
	return err
}

func (s *scan) goesOn(spans []span) bool {
	return !s.stopped && len(spans) > 0 && !s.filter.isBeforeStart(spans[0].newest.time())
}

// survey returns the spans of all the namespaces, by their newest rows.
func (s *scan) survey(ctx context.Context) ([]span, error) {
	entries, isWhole, err := s.store.journal.read(ctx)
	if err != nil {
		return nil, err
	}
	if !isWhole {
		return nil, errJournalBehind
	}
	rows := s.journalRows(entries)
	spans, err := Gather(ctx, s.filter.Namespaces, func(ctx context.Context, namespace archive.Namespace) ([]span, error) {
		listings, err := s.store.listingsOf(ctx, namespace)
		return slices.DeleteFunc(spansOf(namespace, listings, rows[namespace.Folder()]), func(p span) bool {
			return s.filter.isAfterEnd(p.oldest.time()) || s.filter.isBeforeStart(p.newest.time())
		}), err
	})
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(b.newest, a.newest) })
	return spans, err
}

func (s *scan) journalRows(entries []*journalEntry) map[string][]row {
	folders := sets.New[string]()
	for _, namespace := range s.filter.Namespaces {
		folders.Insert(namespace.Folder())
	}
	byFolder := rowsByFolder(entries, func(r row) bool { return s.filter.admitsKind(r.key) && folders.Has(folderOf(r.key.Prefix)) })
	s.replaced = sets.New[archive.CopyKey]()
	for _, rows := range byFolder {
		for _, r := range rows {
			s.replaced.Insert(r.replaces()...)
		}
	}
	for _, entry := range entries {
		if entry.unreadable != nil {
			s.unreadable++
		}
	}
	return byFolder
}

// withOwner leaves out the listings whose header lacks the owner, unless reading them whole takes no longer.
func (s *scan) withOwner(ctx context.Context, spans []span) ([]span, error) {
	var large []listing
	for _, p := range spans {
		for _, l := range p.listings {
			if s.filter.owner != "" && l.size > readAhead/bucket.RequestsAtOnce {
				large = append(large, l)
			}
		}
	}
	lacking, err := Gather(ctx, large, func(ctx context.Context, l listing) ([]listing, error) {
		start, _, err := bucket.ReadBytes(ctx, s.store.bucket, l.key, 0, headerRead)
		reader := newListingReader(start)
		defer reader.close()
		if reader.err == nil && !hasOwner(reader.owners, s.filter.owner) {
			return []listing{l}, nil
		}
		return nil, IgnoreAbsent(err)
	})
	for i, p := range spans {
		spans[i].listings = slices.DeleteFunc(p.listings, func(l listing) bool { return slices.Contains(lacking, l) })
	}
	return spans, err
}

// loadedSpan has the listings of a span, still gzipped.
type loadedSpan struct {
	span
	packed [][]byte
}

// visitSome takes as many spans as it may hold, and returns the others.
func (s *scan) visitSome(ctx context.Context, spans []span) (rest []span, err error) {
	ahead := int64(readAhead)
	if s.isThorough {
		ahead = traceAhead
	}
	n := 1
	for size := spans[0].size(); n < len(spans) && size+spans[n].size() <= ahead; n++ {
		size += spans[n].size()
	}
	loaded, err := Gather(ctx, spans[:n], func(ctx context.Context, p span) ([]loadedSpan, error) {
		packed, err := s.store.loadSpan(ctx, p)
		return []loadedSpan{{span: p, packed: packed}}, err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(loaded, func(a, b loadedSpan) int { return cmp.Compare(b.newest, a.newest) })
	for _, p := range loaded {
		if !s.stopped {
			s.visitSpan(ctx, p)
		}
	}
	return spans[n:], ctx.Err()
}

// loadSpan takes, for a listing that a fold has removed meanwhile, those that now have the span's rows. They may have others too.
func (s *Store) loadSpan(ctx context.Context, p span) ([][]byte, error) {
	listings := p.listings
	for range maxRelists {
		packed, err := Gather(ctx, listings, func(ctx context.Context, l listing) ([][]byte, error) {
			packed, err := readListing(ctx, s.bucket, l.key)
			return [][]byte{packed}, err
		})
		if !IsAbsent(err) {
			return packed, err
		}
		listings, err = s.listingsOf(ctx, p.namespace)
		if err != nil {
			return nil, err
		}
		listings = slices.DeleteFunc(listings, func(l listing) bool { return l.oldest > p.newest || l.newest < p.oldest })
	}
	return nil, errKeepsChanging
}

func (s *scan) visitSpan(ctx context.Context, p loadedSpan) {
	sources := []rowSource{sourceOf(p.rows)}
	var readers []*listingReader
	for _, packed := range p.packed {
		reader := newListingReader(packed)
		defer reader.close()
		readers = append(readers, reader)
		sources = append(sources, reader.next)
	}
	take := s.sift
	if take == nil {
		take = s.visitObject
	}
	folder := p.namespace.Folder()
	for rows := range byObject(sources...) {
		at := rows[0].position
		if at < p.oldest || s.filter.isBeforeStart(at.time()) || s.stopped || ctx.Err() != nil {
			break
		}
		if at <= p.newest && strings.HasPrefix(rows[0].key.Prefix, folder) && slices.ContainsFunc(rows, s.filter.admitsRow) {
			take(rows)
		}
	}
	for _, reader := range readers {
		if reader.err != nil {
			s.unreadable++
			s.store.sawDamage.Store(true)
		}
	}
}

func (s *scan) visitObject(rows []row) {
	s.decoded++
	saved := s.matching(rows)
	if saved != nil {
		s.stopped = !s.visit(saved)
	}
	s.stopped = s.stopped || s.decoded == s.maxDecoded
}

// matching decodes the rows of a pod or run. It returns nil for one that the filter leaves out.
func (s *scan) matching(rows []row) *Saved {
	var copies []*Copy
	for _, r := range rows {
		if s.replaced.Has(r.key) {
			continue
		}
		c, err := r.decode(s.store.bucket)
		if err != nil {
			s.unreadable++
			continue
		}
		copies = append(copies, c)
	}
	saved := s.store.savedOf(copies)
	if saved == nil || !s.filter.matches(saved.Record) {
		return nil
	}
	return saved
}
