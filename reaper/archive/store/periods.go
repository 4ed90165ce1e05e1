package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive"
)

// requestsAtOnce is for one step of one search. A cloud's bucket is slow to answer, and answers many at once.
const requestsAtOnce = 64

// Gather calls get for each of some things at once, and joins the results in no order.
func Gather[T, R any](ctx context.Context, things []T, get func(context.Context, T) ([]R, error)) (all []R, err error) {
	var mu sync.Mutex
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(requestsAtOnce)
	for _, thing := range things {
		requests.Go(func() error {
			more, err := get(ctx, thing)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, more...)
			return err
		})
	}
	return all, requests.Wait()
}

// period is a day or an hour of one collection's index by time.
type period struct {
	collection archive.Folder
	start      time.Time
}

func (p period) dayFolder() string {
	return p.collection.Finished() + p.start.Format(archive.DayLayout)
}

func (p period) hourFolder() string { return p.collection.Finished() + archive.HourFolder(p.start) }

// days returns those that a query touches, the latest first. So does hours.
func (s *Store) days(ctx context.Context, collections []archive.Folder, q *filter) ([]period, error) {
	return sorted(Gather(ctx, collections, func(ctx context.Context, collection archive.Folder) ([]period, error) {
		return s.periods(ctx, collection, collection.Finished(), archive.DayLayout, q)
	}))
}

func (s *Store) hours(ctx context.Context, days []period, q *filter) ([]period, error) {
	return sorted(Gather(ctx, days, func(ctx context.Context, day period) ([]period, error) {
		return s.periods(ctx, day.collection, day.dayFolder(), archive.HourLayout, q)
	}))
}

func (s *Store) periods(ctx context.Context, collection archive.Folder, under, layout string, q *filter) (found []period, err error) {
	length := time.Hour
	if layout == archive.DayLayout {
		length = 24 * time.Hour
	}
	names, err := s.Folders(ctx, under)
	for _, name := range names {
		start, err := time.Parse(layout, strings.TrimPrefix(name, collection.Finished()))
		if err == nil && start.Add(length).After(q.Since) && !q.isAfterEnd(start) {
			found = append(found, period{collection, start})
		}
	}
	return found, err
}

func sorted(periods []period, err error) ([]period, error) {
	slices.SortFunc(periods, func(a, b period) int {
		return cmp.Or(b.start.Compare(a.start), cmp.Compare(a.collection, b.collection))
	})
	return periods, err
}

// latest splits off a few periods to ask for at once. All that it leaves are earlier.
func latest(periods []period) (batch, rest []period) {
	n := min(len(periods), 3)
	for n < len(periods) && periods[n].start.Equal(periods[n-1].start) {
		n++
	}
	return periods[:n], periods[n:]
}
