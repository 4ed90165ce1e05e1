package store

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// readAhead bounds the gzipped bytes of the listings that one scan holds, which take about twenty times that.
const readAhead = 1 << 20

// Scan visits the records that match, the latest hour first, until visit returns false. It takes no name or owner.
func (s *Store) Scan(
	ctx context.Context, collections []archive.Folder, query api.Query, visible Visibility, visit func(*archive.Record) bool,
) (unreadable int, err error) {
	q, err := newFilter(query, visible)
	if err != nil {
		return 0, err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hours, states, err := s.survey(ctx, collections, q)
	if err != nil {
		return 0, err
	}
	room := semaphore.NewWeighted(readAhead)
	reads := make(chan *hourRead, requestsAtOnce)
	tasks.Go(func() {
		defer close(reads)
		for _, hour := range hours {
			read := &hourRead{weight: weightOf(hour, states[hour]), done: make(chan struct{})}
			if err := room.Acquire(ctx, read.weight); err != nil {
				return
			}
			reads <- read
			tasks.Go(func() {
				defer close(read.done)
				read.listing, read.err = s.recordsIn(ctx, hour, states[hour])
			})
		}
	})
	for read := range reads {
		<-read.done
		if read.err != nil {
			return unreadable, read.err
		}
		unreadable += read.unreadable
		for _, r := range read.rows {
			if !q.matches(r.Record) {
				continue
			}
			goOn := visit(r.Record)
			if !goOn {
				return unreadable, nil
			}
		}
		room.Release(read.weight)
	}
	return unreadable, ctx.Err()
}

type hourRead struct {
	*listing
	err    error
	weight int64
	done   chan struct{}
}

// weightOf lets few hours at once be read record by record, since each of those makes many requests.
func weightOf(hour period, state hourState) int64 {
	least := int64(readAhead / requestsAtOnce)
	if !state.isFinal(hour) {
		least = readAhead / 4
	}
	return min(max(state.listing.size, least), readAhead)
}

// survey returns the hours that a query touches, and which of them have listings.
func (s *Store) survey(ctx context.Context, collections []archive.Folder, q *filter) ([]period, map[period]hourState, error) {
	hours, err := s.allHours(ctx, collections, q)
	if err != nil {
		return nil, nil, err
	}
	inUse := sets.New[archive.Folder]()
	for _, hour := range hours {
		inUse.Insert(hour.collection)
	}
	each, err := Gather(ctx, inUse.UnsortedList(), func(ctx context.Context, collection archive.Folder) ([]map[period]hourState, error) {
		states, err := s.hourStates(ctx, collection, collection.Listings())
		maps.DeleteFunc(states, func(hour period, _ hourState) bool { return hour.start.Add(time.Hour).Before(q.Since) })
		return []map[period]hourState{states}, err
	})
	all := map[period]hourState{}
	for _, states := range each {
		maps.Copy(all, states)
	}
	return hours, all, err
}

func (s *Store) allHours(ctx context.Context, collections []archive.Folder, q *filter) ([]period, error) {
	days, err := s.days(ctx, collections, q)
	if err != nil {
		return nil, err
	}
	return s.hours(ctx, days, q)
}
