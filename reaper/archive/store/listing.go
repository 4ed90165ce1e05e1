package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"

	"podlapse.io/podlapse/reaper/archive"
)

// A listing is all the records of one hour in one object. It is only a copy, and is checked against the
// hour's index unless it is final: written after the hour had closed, with no marker of a later change.
//
// No bucket is asked for a conditional write. These times keep the writers apart, with room for their clocks.
const (
	// A save this long after its hour's end leaves a marker, before it writes its record.
	markAfter = 5 * time.Minute
	// saveTakes and buildTakes are more than a save and the making of a listing take.
	saveTakes  = 10 * time.Minute
	buildTakes = 5 * time.Minute
	// finalAfter is how long after its hour's end a listing must have been written to have all saves that left no marker.
	finalAfter = markAfter + saveTakes + buildTakes
	// markerSlot is how long saves share one marker.
	markerSlot = 10 * time.Minute
	// settledAfter is when an index entry's record can be taken to have been written.
	settledAfter = time.Minute
)

const listingVersion = 1

// listingHeader is the first line of a listing, and each other is a row.
type listingHeader struct {
	Version    int `json:"v"`
	Unreadable int `json:"unreadable,omitempty"`
}

type row struct {
	// IndexedAt is when the index entry was written, in Unix seconds. It is zero if its record may have changed since the read.
	IndexedAt int64           `json:"indexedAt,omitempty"`
	Record    *archive.Record `json:"record"`
}

type listing struct {
	rows       []row
	unreadable int
	// fault is why it could not be stored, which need not trouble a reader.
	fault error
}

// hourState is what lies in an hour's folder of listings.
type hourState struct {
	// listing is zero if there is none.
	listing listed
	markers []listed
}

func (h hourState) isFinal(hour period) bool {
	return len(h.markers) == 0 && h.listing.writtenAt.After(hour.start.Add(time.Hour+finalAfter))
}

// hourStates reads the folders of listings under a prefix of a collection.
func (s *Store) hourStates(ctx context.Context, collection archive.Folder, prefix string) (map[period]hourState, error) {
	states := map[period]hourState{}
	err := s.bucket.walk(ctx, prefix, func(object listed) {
		start, isMarker, ours := collection.ParseListingKey(object.key)
		if !ours {
			return
		}
		hour := period{collection, start}
		state := states[hour]
		if isMarker {
			state.markers = append(state.markers, object)
		} else {
			state.listing = object
		}
		states[hour] = state
	})
	return states, bucketError(err)
}

// recordsIn returns an hour's listing, and stores it if it has had to bring it up to date.
func (s *Store) recordsIn(ctx context.Context, hour period, state hourState) (*listing, error) {
	ctx, cancel := context.WithTimeout(ctx, buildTakes)
	defer cancel()
	began := s.now()
	stored, err := s.readListing(ctx, hour, state)
	if err != nil {
		return nil, err
	}
	if stored != nil && state.isFinal(hour) {
		return stored, nil
	}
	fresh, changed, err := s.refresh(ctx, hour, stored, began)
	if err != nil {
		return nil, err
	}
	closed := began.After(hour.start.Add(time.Hour + markAfter + saveTakes))
	canBecomeFinal := closed && !state.listing.writtenAt.After(hour.start.Add(time.Hour+finalAfter))
	if changed || canBecomeFinal {
		fresh.fault = s.writeListing(ctx, hour, fresh)
	}
	return fresh, nil
}

// readListing returns nil for one that is absent, damaged or of another format, since it can be made again.
func (s *Store) readListing(ctx context.Context, hour period, state hourState) (*listing, error) {
	if state.listing.key == "" {
		return nil, nil
	}
	object, err := s.bucket.open(ctx, state.listing.key)
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	if err != nil {
		return nil, bucketError(err)
	}
	defer object.Close()
	found, intact := decodeListing(object, hour.collection)
	if !intact {
		return nil, ctx.Err()
	}
	return found, nil
}

func decodeListing(packed io.Reader, collection archive.Folder) (_ *listing, intact bool) {
	text, err := gzip.NewReader(packed)
	if err != nil {
		return nil, false
	}
	lines := json.NewDecoder(text)
	var header listingHeader
	err = lines.Decode(&header)
	if err != nil || header.Version != listingVersion {
		return nil, false
	}
	found := &listing{unreadable: header.Unreadable}
	for {
		var next row
		if err := lines.Decode(&next); err != nil {
			return found, errors.Is(err, io.EOF)
		}
		if next.Record == nil || next.Record.Collection() != collection {
			return nil, false
		}
		found.rows = append(found.rows, next)
	}
}

func (s *Store) writeListing(ctx context.Context, hour period, l *listing) error {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	lines := json.NewEncoder(compressor)
	err := lines.Encode(listingHeader{Version: listingVersion, Unreadable: l.unreadable})
	for _, r := range l.rows {
		err = errors.Join(err, lines.Encode(r))
	}
	if err := errors.Join(err, compressor.Close()); err != nil {
		return err
	}
	return bucketError(s.bucket.put(ctx, hour.collection.Listing(hour.start), sectionOf(packed.Bytes())))
}

// refresh reads the records that stored, which may be nil, lacks. It reports whether the result is worth storing.
func (s *Store) refresh(ctx context.Context, hour period, stored *listing, now time.Time) (fresh *listing, changed bool, err error) {
	entries, err := s.indexOf(ctx, hour)
	if err != nil {
		return nil, false, err
	}
	fresh = &listing{}
	stored = cmp.Or(stored, &listing{})
	for _, r := range stored.rows {
		key := r.Record.FinishedKey()
		if entry, indexed := entries[key]; indexed && entry.writtenAt.Unix() == r.IndexedAt {
			fresh.rows = append(fresh.rows, r)
			delete(entries, key)
		}
	}
	changed = len(fresh.rows) < len(stored.rows)
	var unreadable atomic.Int32
	read, err := Gather(ctx, slices.Collect(maps.Values(entries)), func(ctx context.Context, entry listed) ([]row, error) {
		parsed, _ := archive.ParseEntry(entry.key)
		record, err := s.recordOf(ctx, candidate{parsed, hour.collection, entry.key}, "")
		switch {
		case errors.Is(err, ErrUnreadable):
			unreadable.Add(1)
			return nil, nil
		case record == nil:
			return nil, err
		case now.Sub(entry.writtenAt) < settledAfter:
			return []row{{Record: record}}, nil
		}
		return []row{{IndexedAt: entry.writtenAt.Unix(), Record: record}}, nil
	})
	fresh.rows = append(fresh.rows, read...)
	fresh.unreadable = int(unreadable.Load())
	slices.SortFunc(fresh.rows, func(a, b row) int { return newestFirst(a.Record, b.Record) })
	// Once a listing exists it may come to be taken for final, so it must then have every row.
	isSettled := func(r row) bool { return r.IndexedAt != 0 }
	isBehind := len(stored.rows) > 0 && (len(read) > 0 || stored.unreadable != fresh.unreadable)
	changed = changed || isBehind || slices.ContainsFunc(read, isSettled)
	return fresh, changed, err
}

func (s *Store) indexOf(ctx context.Context, hour period) (map[string]listed, error) {
	buckets, err := s.readable(ctx)
	entries := map[string]listed{}
	for _, b := range slices.Backward(buckets) {
		walkErr := b.walk(ctx, hour.hourFolder(), func(object listed) {
			if _, ok := archive.ParseEntry(object.key); ok {
				entries[object.key] = object
			}
		})
		err = errors.Join(err, bucketError(walkErr))
	}
	return entries, err
}
