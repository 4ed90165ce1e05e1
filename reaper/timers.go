package reaper

import (
	"container/heap"
	"context"
	"time"
)

const noTimer = -1

// timersPerTurn lets deletes begin while many timers are still due.
const timersPerTurn = 64

// timers holds at most one wake-up for each record.
type timers struct {
	heap    timerHeap
	changed signal
}

func newTimers() timers { return timers{changed: newSignal()} }

// set moves a record's wake-up, or cancels it if at is zero.
func (t *timers) set(rec *record, at int64) {
	if at == rec.wakeAt {
		return
	}
	rec.wakeAt = at
	switch {
	case at == 0:
		heap.Remove(&t.heap, int(rec.timerIndex))
	case rec.timerIndex == noTimer:
		heap.Push(&t.heap, rec)
	default:
		heap.Fix(&t.heap, int(rec.timerIndex))
	}
	if rec.timerIndex == 0 {
		t.changed.raise()
	}
}

func (r *Reaper) runTimers(ctx context.Context) {
	for r.timers.changed.await(ctx, r.fireTimers()) {
		continue
	}
}

// fireTimers judges the records that are due, and returns the next wake-up.
func (r *Reaper) fireTimers() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for fired := 0; len(r.timers.heap) > 0; fired++ {
		next := r.timers.heap[0]
		if next.wakeAt > now.UnixNano() || fired == timersPerTurn {
			return time.Unix(0, next.wakeAt)
		}
		r.timers.set(next, 0)
		r.judge(next, now)
	}
	return time.Time{}
}

type timerHeap []*record

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].wakeAt < (*h)[j].wakeAt }

func (h *timerHeap) Swap(i, j int) {
	records := *h
	records[i], records[j] = records[j], records[i]
	records[i].timerIndex, records[j].timerIndex = int32(i), int32(j)
}

func (h *timerHeap) Push(item any) {
	rec, _ := item.(*record)
	rec.timerIndex = int32(len(*h))
	*h = append(*h, rec)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	rec := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	rec.timerIndex = noTimer
	return rec
}
