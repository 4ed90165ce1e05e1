package store

import (
	"context"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// TraceBytes is the memory that a trace takes beyond a scan's: for the listings ahead, the rows that wait, and the misses.
	TraceBytes = traceAhead/6 + 2<<20 + 2*8*maxMisses
	// traceAhead is a trace's readAhead. It reads to the end, and decodes little, so it would mostly wait for the bucket.
	traceAhead = 32 << 20
	// waitingRows is how many are held back, since a later one may lead to their run.
	waitingRows = 512
	maxMisses   = 1 << 17
)

// Trail says which few records of many are wanted: some that are picked by their rows, and all the others of their runs.
type Trail struct {
	// A record is picked if its JSON has the Clue, and Picks and then Leads agree. They are offered newest first.
	Clue  string
	Picks func(outcome string, finishedAt time.Time) bool
	Leads func(*archive.Record) bool
	// Visit returns the run to follow, or zero. It may also get some records that are not wanted.
	Visit func(*Saved) (run stamp.Ref, goOn bool)
}

// Trace visits each record of a trail once, in no order, and decodes hardly any other.
// It mostly takes one pass over the index. A second finds what the first had passed over long before it knew the run.
func (s *Store) Trace(ctx context.Context, selection Selection, trail Trail) (unreadable int, err error) {
	f, err := newFilter(selection)
	if err != nil {
		return 0, err
	}
	t := &trace{trail: trail, followed: sets.New[uint32](), visited: sets.New[uint64](), seed: maphash.MakeSeed()}
	t.scan = &scan{store: s, filter: f, sift: t.siftFirst, isThorough: true}
	if err := t.scan.run(ctx); err != nil {
		return t.scan.unreadable, err
	}
	for i := range t.waiting {
		t.release(t.waiting[(t.next+i)%waitingRows])
	}
	unreadable = t.scan.unreadable
	if t.scan.stopped || !t.narrowToMisses(f) {
		return unreadable, nil
	}
	t.scan.sift = t.siftSecond
	t.scan.unreadable = 0
	err = t.scan.run(ctx)
	return max(unreadable, t.scan.unreadable), err
}

type trace struct {
	scan  *scan
	trail Trail
	// followed has two digests for each run: that of its pods' rows, and that of its own.
	followed sets.Set[uint32]
	visited  sets.Set[uint64]
	seed     maphash.Seed
	// waiting is a ring, whose oldest is at next. Each has the rows of one pod or run.
	waiting [waitingRows][]row
	next    int
	// misses has the digests of what was passed over, unless there were too many.
	misses  []miss
	hasMore bool
}

// miss has a time in Unix seconds.
type miss struct{ digest, finishedAt uint32 }

func (t *trace) visit(saved *Saved) bool {
	run, goOn := t.trail.Visit(saved)
	if run.Exists() && run.Kind != stamp.Pod {
		kind := run.Kind.GroupKind().Kind
		t.followed.Insert(hashOfOwner(kind, run.Name), hashOf(saved.Object().In().Named(kind, run.Name)))
	}
	return goOn
}

func (t *trace) siftFirst(rows []row) {
	if slices.ContainsFunc(rows, t.picks) && t.takeIf(rows, t.trail.Leads) {
		return
	}
	t.release(t.waiting[t.next])
	t.waiting[t.next] = append(t.waiting[t.next][:0], rows...)
	t.next = (t.next + 1) % waitingRows
}

func (t *trace) siftSecond(rows []row) {
	if t.isFollowed(rows) {
		t.take(rows)
	}
}

func (t *trace) picks(r row) bool {
	return t.trail.Picks(r.outcome, r.key.FinishedAt) && strings.Contains(r.record, t.trail.Clue)
}

// release ends the wait of a pod or run.
func (t *trace) release(rows []row) {
	if t.isFollowed(rows) {
		t.take(rows)
		return
	}
	for digest := range digestsOf(rows) {
		t.hasMore = len(t.misses) == maxMisses
		if !t.hasMore {
			t.misses = append(t.misses, miss{digest, uint32(rows[0].position.time().Unix())})
		}
	}
}

func (t *trace) take(rows []row) { t.takeIf(rows, func(*archive.Record) bool { return true }) }

// takeIf decodes a pod or run. One that is not wanted now may be later, for the sake of its run.
func (t *trace) takeIf(rows []row, isWanted func(*archive.Record) bool) (isDone bool) {
	key := maphash.String(t.seed, rows[0].key.Prefix) ^ uint64(rows[0].position)
	if t.scan.stopped || t.visited.Has(key) {
		return true
	}
	saved := t.scan.matching(rows)
	if saved == nil {
		return true
	}
	if !isWanted(saved.Record) {
		return false
	}
	t.visited.Insert(key)
	t.scan.stopped = !t.visit(saved)
	return true
}

func (t *trace) isFollowed(rows []row) bool {
	for digest := range digestsOf(rows) {
		if t.followed.Has(digest) {
			return true
		}
	}
	return false
}

// narrowToMisses gives a filter the time of the wanted rows that were passed over. It reports whether there may be any.
func (t *trace) narrowToMisses(f *filter) bool {
	if t.hasMore {
		return t.followed.Len() > 0
	}
	var first, last time.Time
	for _, m := range t.misses {
		if !t.followed.Has(m.digest) {
			continue
		}
		at := time.Unix(int64(m.finishedAt), 0)
		if first.IsZero() || at.Before(first) {
			first = at
		}
		if at.After(last) {
			last = at
		}
	}
	f.Query.Since = first
	f.Query.Until = last
	return !first.IsZero()
}

// digestsOf yields those of the runs that a pod or run may be part of.
func digestsOf(rows []row) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, r := range rows {
			if !r.key.IsPod && !yield(hashOf(namedPart(r.key))) {
				return
			}
			for rest := r.owners; r.key.IsPod && len(rest) >= ownerDigestLength; rest = rest[ownerDigestLength:] {
				digest, _ := strconv.ParseUint(rest[:ownerDigestLength], 16, 32) // A damaged one matches nothing.
				if !yield(uint32(digest)) {
					return
				}
			}
		}
	}
}

// namedPart is what Namespace.Named has given to a key.
func namedPart(key archive.CopyKey) string { return key.Prefix[:len(key.Prefix)-len(key.UID)-1] }
