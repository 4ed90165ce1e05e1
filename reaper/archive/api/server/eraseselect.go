package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// selected is a pod or run that an erasure takes.
type selected struct {
	*store.Saved
	why string
}

// selector finds what a query and a pattern select.
type selector struct {
	store      *store.Store
	namespaces []archive.Namespace
	query      api.Query
	// finder is nil with no pattern.
	finder  *secretFinder
	workers int
	// mayRead says which runs the caller may see.
	mayRead store.Visibility

	// searched counts the copies that were looked at, unread what could not be searched, and hidden the runs that the caller may not see.
	searched, unread, hidden atomic.Int64
}

var errEraseLimit = errors.New("it reached its limit")

// run sends what it selects, in no order.
func (s *selector) run(ctx context.Context, to chan<- selected) error {
	searches, ctx := errgroup.WithContext(ctx)
	searches.SetLimit(s.workers)
	var overLimit error
	err := s.eachCandidate(ctx, func(saved *store.Saved) bool {
		if saved.IsRun() && !s.mayRead(saved.Record) {
			s.hidden.Add(1)
			return true
		}
		// If tombstones counted, a repeated request would stop at the same place.
		if saved.Erased == nil {
			if s.searched.Load() == int64(s.query.Limit) {
				overLimit = errEraseLimit
				return false
			}
			s.searched.Add(1)
		}
		searches.Go(func() error { return s.test(ctx, saved, to) })
		return ctx.Err() == nil
	})
	return cmp.Or(searches.Wait(), err, overLimit)
}

func (s *selector) test(ctx context.Context, saved *store.Saved, to chan<- selected) error {
	one := selected{Saved: saved}
	if s.finder != nil {
		where, err := s.search(ctx, saved)
		if where == "" {
			return err
		}
		one.why = "found in " + where
	}
	select {
	case to <- one:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// search fails only with the bucket.
func (s *selector) search(ctx context.Context, saved *store.Saved) (where string, err error) {
	if saved.Erased != nil {
		return "", nil
	}
	where, err = s.finder.find(ctx, saved)
	if store.IsAbsent(err) {
		// It has been replaced, or has expired.
		saved, err = s.store.Find(ctx, saved.Object())
		if saved != nil && saved.Erased == nil {
			where, err = s.finder.find(ctx, saved)
		}
	}
	isBucketsFault := errors.Is(err, store.ErrBucket) && !store.IsAbsent(err)
	if err == nil || isBucketsFault || ctx.Err() != nil {
		return where, cmp.Or(err, ctx.Err())
	}
	s.unread.Add(1)
	return "", nil
}

// eachCandidate visits what the query selects, until visit returns false. A run's name stands for all that is under it too.
func (s *selector) eachCandidate(ctx context.Context, visit func(*store.Saved) bool) error {
	q := s.query
	if q.Name == "" {
		return s.scan(ctx, store.Selection{Both: true, Query: q}, visit)
	}
	stopped := false
	err := s.eachNamed(ctx, func(saved *store.Saved) bool {
		stopped = !visit(saved)
		return !stopped
	})
	if err != nil || stopped || q.Kind == "" {
		return err
	}
	under := q
	under.Owner = q.Kind + "/" + q.Name
	under.Kind = ""
	under.Name = ""
	under.UID = ""
	isUnder := func(record *archive.Record) bool {
		uid := ownerNamed(record, q).UID
		return q.UID == "" || uid == q.UID
	}
	return s.scan(ctx, store.Selection{Both: true, Query: under, Visible: isUnder}, visit)
}

// eachNamed asks the index where the copies cannot say all, since one is damaged or there are too many.
func (s *selector) eachNamed(ctx context.Context, visit func(*store.Saved) bool) error {
	selection := store.Selection{Namespaces: s.namespaces, Runs: s.query.Kind != "", Query: s.query}
	selection.Query.Limit = api.MaxLimit
	found, err := s.store.Search(ctx, selection, namesakesRoom(s.query))
	if err != nil {
		return err
	}
	if found.More || found.Unreadable > 0 {
		selection.Visible = func(record *archive.Record) bool {
			return strings.EqualFold(record.Kind.GroupKind().Kind, s.query.Kind)
		}
		return s.scanAfter(ctx, found, selection, visit)
	}
	for i, saved := range found.Items {
		// A pod holds a part of its copy once it has been opened.
		found.Items[i] = nil
		if !visit(saved) {
			break
		}
	}
	return nil
}

// scanAfter counts the damaged copies as unread that the index does not know either.
func (s *selector) scanAfter(ctx context.Context, found *store.Found, selection store.Selection, visit func(*store.Saved) bool) error {
	visited := 0
	err := s.scan(ctx, selection, func(saved *store.Saved) bool {
		visited++
		return visit(saved)
	})
	s.unread.Add(int64(max(len(found.Items)+found.Unreadable-visited, 0)))
	return err
}

func (s *selector) scan(ctx context.Context, selection store.Selection, visit func(*store.Saved) bool) error {
	selection.Namespaces = s.namespaces
	unreadable, err := s.store.Scan(ctx, selection, visit)
	s.unread.Add(int64(unreadable))
	return err
}

// gaps says what may match, and was not looked at.
func (s *selector) gaps() (all []string) {
	if n := s.unread.Load(); n > 0 {
		all = append(all, fmt.Sprintf("%d could not be searched, as damaged or from a later release; erase those by name or by time", n))
	}
	if n := s.hidden.Load(); n > 0 {
		all = append(all, fmt.Sprintf("%d of the runs were left out, since you may not list their kind", n))
	}
	return all
}
