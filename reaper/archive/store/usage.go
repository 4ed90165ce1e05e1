package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
)

// Sum is what some pods and runs take.
type Sum struct {
	// Copies leaves out the tombstones, and counts a pod or run once. Bytes has all that is stored.
	Copies int
	Bytes  int64
	// Oldest is the earliest finish among the Copies.
	Oldest time.Time
}

// Add makes s the sum of both.
func (s *Sum) Add(other Sum) {
	if other.Copies > 0 && (s.Copies == 0 || other.Oldest.Before(s.Oldest)) {
		s.Oldest = other.Oldest
	}
	s.Copies += other.Copies
	s.Bytes += other.Bytes
}

// Sum is what a pod or run takes.
func (s *Saved) Sum() (sum Sum) {
	for _, c := range s.Copies {
		sum.Bytes += c.Bytes
	}
	if s.Erased == nil {
		sum.Copies = 1
		sum.Oldest = s.FinishedAt
	}
	return sum
}

func (s *Sum) inKey() string {
	return fmt.Sprintf("%d-%d-%d", s.Copies, s.Bytes, max(s.Oldest.Unix(), 0))
}

// parseSum returns nil for another part of a key.
func parseSum(part string) *Sum {
	fields := strings.Split(part, "-")
	if len(fields) < 3 {
		return nil
	}
	copies, copiesErr := strconv.Atoi(fields[0])
	size, sizeErr := strconv.ParseInt(fields[1], 10, 64)
	oldest, oldestErr := strconv.ParseInt(fields[2], 10, 64)
	if errors.Join(copiesErr, sizeErr, oldestErr) != nil {
		return nil
	}
	return &Sum{Copies: copies, Bytes: size, Oldest: time.Unix(oldest, 0).UTC()}
}

func sumOfRows(sources ...rowSource) (sum Sum) {
	for rows := range byObject(sources...) {
		one := Sum{Copies: 1, Oldest: rows[0].key.FinishedAt}
		for _, r := range rows {
			one.Bytes += r.bytes
			if r.key.IsTombstone() {
				one.Copies = 0
			}
		}
		sum.Add(one)
	}
	return sum
}

// Sums returns those of some namespaces. They come from the listings' keys, so that only a listing which is being changed is read.
func (s *Store) Sums(ctx context.Context, namespaces []archive.Namespace) (map[archive.Namespace]Sum, error) {
	journal, err := s.journal.rows(ctx)
	if err != nil {
		return nil, err
	}
	type namespaceSum struct {
		namespace archive.Namespace
		sum       Sum
	}
	parts, err := Gather(ctx, namespaces, func(ctx context.Context, namespace archive.Namespace) ([]namespaceSum, error) {
		sum, err := s.sumOf(ctx, namespace, journal[namespace.Folder()])
		return []namespaceSum{{namespace, sum}}, err
	})
	sums := map[archive.Namespace]Sum{}
	for _, part := range parts {
		sums[part.namespace] = part.sum
	}
	return sums, err
}

func (s *Store) sumOf(ctx context.Context, namespace archive.Namespace, journal []row) (sum Sum, err error) {
	listings, err := s.listingsOf(ctx, namespace)
	if err != nil {
		return sum, err
	}
	for _, p := range spansOf(namespace, listings, journal) {
		if len(p.rows) == 0 && len(p.listings) == 1 && p.listings[0].sum != nil {
			sum.Add(*p.listings[0].sum)
			continue
		}
		part, err := s.readSum(ctx, p)
		if err != nil {
			return sum, err
		}
		sum.Add(part)
	}
	return sum, nil
}

func (s *Store) readSum(ctx context.Context, p span) (Sum, error) {
	if len(p.listings) == 0 {
		return sumOfRows(sourceOf(p.rows)), nil
	}
	weight := min(p.size(), readAhead)
	if err := s.summing.Acquire(ctx, weight); err != nil {
		return Sum{}, err
	}
	defer s.summing.Release(weight)
	packed, err := s.loadSpan(ctx, p)
	sources := []rowSource{sourceOf(p.rows)}
	for _, one := range packed {
		reader := newListingReader(one)
		defer reader.close()
		sources = append(sources, p.within(reader.next))
	}
	return sumOfRows(sources...), err
}
