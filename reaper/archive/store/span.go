package store

import (
	"cmp"
	"iter"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
)

// span is a stretch of one namespace's index that can be read by itself: listings that overlap, and the journal's rows among them.
// Mostly it is one listing. Two overlap while one replaces the other, or after two replicas have folded at once.
type span struct {
	namespace      archive.Namespace
	newest, oldest position
	listings       []listing
	rows           []row
}

// size is that of its listings' text.
func (s span) size() (size int64) {
	for _, l := range s.listings {
		size += l.size
	}
	return size
}

// spansOf takes rows in their order, and returns spans in the same order. None overlaps another, or has more than one day.
func spansOf(namespace archive.Namespace, listings []listing, rows []row) (spans []span) {
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(b.newest, a.newest) })
	for len(listings) > 0 || len(rows) > 0 {
		next := span{namespace: namespace}
		if len(rows) == 0 || (len(listings) > 0 && listings[0].newest >= rows[0].position) {
			listings = next.takeListings(listings)
			rows = next.takeRows(rows, func(r row) bool { return r.position >= next.oldest })
		} else {
			next.newest = rows[0].position
			rows = next.takeRows(rows, func(r row) bool {
				isBeforeListings := len(listings) == 0 || r.position > listings[0].newest
				return isBeforeListings && r.position.day() == next.newest.day()
			})
			next.oldest = next.rows[len(next.rows)-1].position
		}
		spans = append(spans, next)
	}
	return spans
}

func (s *span) takeListings(listings []listing) (rest []listing) {
	s.newest = listings[0].newest
	s.oldest = listings[0].oldest
	n := 1
	for ; n < len(listings) && listings[n].newest >= s.oldest; n++ {
		s.oldest = min(s.oldest, listings[n].oldest)
	}
	s.listings = listings[:n:n]
	return listings[n:]
}

func (s *span) takeRows(rows []row, belongs func(row) bool) (rest []row) {
	n := 0
	for n < len(rows) && belongs(rows[n]) {
		n++
	}
	s.rows = rows[:n:n]
	return rows[n:]
}

// rowSource yields rows in their order.
type rowSource func() (row, bool)

func sourceOf(rows []row) rowSource {
	return func() (row, bool) {
		if len(rows) == 0 {
			return row{}, false
		}
		first := rows[0]
		rows = rows[1:]
		return first, true
	}
}

// byObject merges sources, and yields the rows of one pod or run together, each copy once. The slice is used again.
func byObject(sources ...rowSource) iter.Seq[[]row] {
	return func(yield func([]row) bool) {
		var rows []row
		for r := range merged(sources) {
			if len(rows) > 0 && rows[0].key.Prefix != r.key.Prefix {
				if !yield(rows) {
					return
				}
				rows = rows[:0]
			}
			if len(rows) == 0 || rows[len(rows)-1].key.ID != r.key.ID {
				rows = append(rows, r)
			}
		}
		if len(rows) > 0 {
			yield(rows)
		}
	}
}

func merged(sources []rowSource) iter.Seq[row] {
	type head struct {
		row
		next rowSource
	}
	return func(yield func(row) bool) {
		var heads []head
		for _, next := range sources {
			if r, ok := next(); ok {
				heads = append(heads, head{r, next})
			}
		}
		for len(heads) > 0 {
			first := 0
			for i := 1; i < len(heads); i++ {
				if newestFirst(heads[i].row, heads[first].row) < 0 {
					first = i
				}
			}
			if !yield(heads[first].row) {
				return
			}
			r, ok := heads[first].next()
			heads[first].row = r
			if !ok {
				heads = slices.Delete(heads, first, first+1)
			}
		}
	}
}

// within leaves out the rows that are not the span's, which a listing that has replaced one of its own may have.
func (s span) within(source rowSource) rowSource {
	return func() (row, bool) {
		r, ok := source()
		for ok && r.position > s.newest {
			r, ok = source()
		}
		return r, ok && r.position >= s.oldest
	}
}
