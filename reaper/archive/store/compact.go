package store

import (
	"context"
	"maps"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

// touched remembers the hours that this process has saved to, until their listings are final.
type touched struct {
	mu    sync.Mutex
	hours map[period]touch
}

type touch struct {
	// dueAt is when the hour can be made final, and marked is the slot of the latest marker that was written.
	dueAt, marked time.Time
}

// noteSave leaves a marker if the record's hour may have a listing that is, or is about to be, final.
func (s *Store) noteSave(ctx context.Context, record *archive.Record) error {
	hour := period{record.Collection(), record.FinishedAt.UTC().Truncate(time.Hour)}
	now := s.now()
	next := touch{dueAt: hour.start.Add(time.Hour + finalAfter)}
	if now.After(hour.start.Add(time.Hour + markAfter)) {
		next.marked = now.UTC().Truncate(markerSlot)
		next.dueAt = next.marked.Add(markerSlot + saveTakes + buildTakes)
	}
	if !next.marked.IsZero() && !s.touched.get(hour).marked.Equal(next.marked) {
		if err := s.bucket.put(ctx, hour.collection.Marker(hour.start, next.marked), sectionOf(nil)); err != nil {
			return bucketError(err)
		}
	}
	s.touched.set(hour, next)
	return nil
}

func (t *touched) get(hour period) touch {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hours[hour]
}

func (t *touched) set(hour period, next touch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hours == nil {
		t.hours = map[period]touch{}
	}
	t.hours[hour] = next
}

func (t *touched) takeDue(now time.Time) (due []period) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.hours, func(hour period, last touch) bool {
		if now.After(last.dueAt) {
			due = append(due, hour)
		}
		return now.After(last.dueAt)
	})
	return due
}

// CompactRecent makes the listings of the hours that this process has saved to. What it fails at is left to CompactAll.
func (s *Store) CompactRecent(ctx context.Context) error {
	var failed failures
	for _, hour := range s.touched.takeDue(s.now()) {
		states, err := s.hourStates(ctx, hour.collection, hour.collection.Listings()+archive.HourFolder(hour.start))
		if err == nil {
			err = s.compact(ctx, hour, states[hour])
		}
		failed.add(err)
	}
	return failed.first
}

// CompactAll makes every listing that is missing or out of date, as for an archive of an earlier release.
// It removes those of hours that have expired.
func (s *Store) CompactAll(ctx context.Context) error {
	buckets, err := s.readable(ctx)
	if err != nil {
		return err
	}
	var failed failures
	for _, namespace := range namespacesIn(ctx, &failed, buckets...) {
		failed.add(s.compactCollection(ctx, namespace))
		failed.add(s.compactCollection(ctx, namespace.Runs()))
	}
	return failed.first
}

func (s *Store) compactCollection(ctx context.Context, collection archive.Folder) error {
	states, err := s.hourStates(ctx, collection, collection.Listings())
	if err != nil {
		return err
	}
	hours, err := s.allHours(ctx, []archive.Folder{collection}, &filter{})
	if err != nil {
		return err
	}
	var failed failures
	for _, hour := range hours {
		if s.now().After(hour.start.Add(time.Hour+finalAfter)) && !states[hour].isFinal(hour) {
			failed.add(s.compact(ctx, hour, states[hour]))
		}
		delete(states, hour)
	}
	for hour, state := range states {
		failed.add(s.removeListing(ctx, hour))
		failed.add(s.removeMarkers(ctx, state, s.now()))
		s.bucket.prune(sets.New(path.Dir(hour.collection.Listing(hour.start))))
	}
	return failed.first
}

func (s *Store) compact(ctx context.Context, hour period, state hourState) error {
	began := s.now()
	fresh, err := s.recordsIn(ctx, hour, state)
	if err != nil {
		return err
	}
	if fresh.fault != nil {
		return fresh.fault
	}
	return s.removeMarkers(ctx, state, began)
}

// removeMarkers takes those whose saves had all ended by a time, and which no listing that is being made can have missed.
func (s *Store) removeMarkers(ctx context.Context, state hourState, by time.Time) error {
	var failed failures
	for _, marker := range state.markers {
		if by.After(archive.MarkerSlot(marker.key).Add(markerSlot + saveTakes + buildTakes)) {
			failed.add(s.bucket.remove(ctx, marker.key))
		}
	}
	return bucketError(failed.first)
}

func (s *Store) removeListing(ctx context.Context, hour period) error {
	return bucketError(s.bucket.remove(ctx, hour.collection.Listing(hour.start)))
}
