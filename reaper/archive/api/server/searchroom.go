package server

import (
	"context"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

const (
	// usualRecordBytes is the memory of a Tekton pod's record, with some to spare.
	usualRecordBytes = 6 << 10
	// smallRoom is what a search for a name or an owner starts with, whatever its limit. Most find a few records.
	smallRoom = 512 << 10
)

func roomFor(records int) int { return (records + 1) * usualRecordBytes }

// searchFunc returns records of at most room bytes.
type searchFunc func(ctx context.Context, room int) (*store.Found, error)

// searchInTurn reserves what a query usually needs. If that cuts its answer short, it waits for the most and searches again.
func (s *service) searchInTurn(ctx context.Context, q api.Query, search searchFunc) (*api.Records, error) {
	c, room := s.limits.usualFor(q)
	return s.searchFrom(ctx, q, c, room, search)
}

// searchFrom is searchInTurn for a search that knows what it usually needs.
func (s *service) searchFrom(ctx context.Context, q api.Query, c class, room int, search searchFunc) (*api.Records, error) {
	found, t, err := s.searchWithin(ctx, c, room, search)
	if err != nil {
		return nil, err
	}
	if found.OutOfRoom && room < s.limits.maxListed {
		t.end()
		found, t, err = s.searchWithin(ctx, s.limits.listing, s.limits.maxListed, search)
	}
	if err != nil {
		return nil, err
	}
	err = s.withholdQuotes(t.ctx, q, found)
	records := found.Records()
	if err == nil && q.WithExpiry {
		err = s.addExpiries(t.ctx, q, found, records)
	}
	if err != nil {
		t.end()
		return nil, s.config.hide(err, s.path)
	}
	s.finish(t, found.Bytes)
	return records, nil
}

func (l *limits) usualFor(q api.Query) (_ class, room int) {
	switch {
	case q.Kind != "":
		// A run's pods are found in the listings.
		return l.lookup.plus(namesakesBytes), smallRoom
	case q.Name != "" && (q.UID != "" || q.Limit == 1):
		return l.lookup, smallRoom
	case q.Name != "":
		return l.lookup.plus(namesakesBytes), smallRoom
	case q.HasOwner():
		return l.owned, smallRoom
	}
	return l.listing, min(roomFor(q.Limit), l.maxListed)
}

func (s *service) searchWithin(ctx context.Context, c class, room int, search searchFunc) (*store.Found, *turn, error) {
	t, err := s.begin(ctx, c.plus(room))
	if err != nil {
		return nil, nil, err
	}
	found, err := search(t.ctx, room)
	if err != nil {
		t.end()
		return nil, nil, s.config.hide(err, s.path)
	}
	return found, t, nil
}
