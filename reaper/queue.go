package reaper

import (
	"slices"
	"time"
)

// The pause of a namespace in which deletes keep failing.
const (
	firstLanePause = 10 * time.Millisecond
	maxLanePause   = 5 * time.Second
)

// fairQueue serves namespaces in turn, so that a flood in one, or an admission
// policy that refuses its deletes, does not hold up another.
type fairQueue struct {
	lanes map[string]*lane
	// turns holds the lanes that have records, next first.
	turns []*lane
	// pausedUntil is the API server's Retry-After.
	pausedUntil time.Time
	ready       signal
}

type lane struct {
	namespace   string
	records     []*record
	failures    uint8
	pausedUntil time.Time
}

func newFairQueue() *fairQueue { return &fairQueue{lanes: map[string]*lane{}, ready: newSignal()} }

func (q *fairQueue) push(rec *record) {
	l := q.lanes[rec.pod.Namespace()]
	if l == nil {
		l = &lane{namespace: rec.pod.Namespace()}
		q.lanes[l.namespace] = l
	}
	if len(l.records) == 0 {
		q.turns = append(q.turns, l)
	}
	l.records = append(l.records, rec)
	q.ready.raise()
}

// next finds the lane whose turn it is. Without one, it returns -1 and the end
// of the first pause, or the zero time if the queue is empty.
func (q *fairQueue) next(now time.Time) (turn int, retry time.Time) {
	if now.Before(q.pausedUntil) {
		return -1, q.pausedUntil
	}
	for i, l := range q.turns {
		if !now.Before(l.pausedUntil) {
			return i, time.Time{}
		}
		if retry.IsZero() || l.pausedUntil.Before(retry) {
			retry = l.pausedUntil
		}
	}
	return -1, retry
}

// pop returns nil if no lane may go now.
func (q *fairQueue) pop(now time.Time) *record {
	turn, _ := q.next(now)
	if turn < 0 {
		return nil
	}
	l := q.turns[turn]
	if turn == 0 {
		q.turns = q.turns[1:]
	} else {
		q.turns = slices.Delete(q.turns, turn, turn+1)
	}
	rec := l.records[0]
	l.records[0], l.records = nil, l.records[1:]
	if len(l.records) > 0 {
		q.turns = append(q.turns, l)
	} else {
		delete(q.lanes, l.namespace)
	}
	return rec
}

// failed pauses a namespace's backlog, for longer with each failure in a row.
func (q *fairQueue) failed(namespace string, now time.Time) {
	if l := q.lanes[namespace]; l != nil && !now.Before(l.pausedUntil) {
		l.pausedUntil = now.Add(backoff(&l.failures, firstLanePause, maxLanePause))
	}
}

func (q *fairQueue) succeeded(namespace string) {
	if l := q.lanes[namespace]; l != nil && l.failures > 0 {
		l.failures, l.pausedUntil = 0, time.Time{}
		q.ready.raise()
	}
}

// backoff counts a failure, and returns a pause that doubles with each.
func backoff(failures *uint8, first, limit time.Duration) time.Duration {
	pause := first << *failures
	if pause >= limit {
		return limit
	}
	*failures++
	return pause
}
