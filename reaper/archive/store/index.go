package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// A cloud bills each write, so rows wait for company: for at most half a second, and only until there are enough.
	writesPerSecond = 2
	writesInBurst   = 20
	enoughRows      = 8
	// maxJournalEntry is the size of the text from which a batch takes no more rows.
	maxJournalEntry = 512 << 10
)

// Index returns once the journal has the copies, so that every query finds them. The copies of one moment share a write.
// A copy of what was erased meanwhile is removed again.
func (s *Store) Index(ctx context.Context, copies ...*Copy) error {
	if err := s.writeRows(ctx, copies); err != nil {
		return err
	}
	_, err := Gather(ctx, copies, func(ctx context.Context, c *Copy) ([]struct{}, error) {
		_, err := s.buryIfErased(ctx, c.Record.Object(), c.Record.CreatedAt, []string{c.Key.ID})
		return nil, err
	})
	return err
}

// AwaitIndex lets the journal's writes end whose callers have given up. An exit in the middle of one would leave a file behind.
func (s *Store) AwaitIndex(ctx context.Context) {
	last := s.writer.lastBatch()
	if last == nil {
		return
	}
	select {
	case <-last.written:
	case <-ctx.Done():
	}
}

func (s *Store) writeRows(ctx context.Context, copies []*Copy) error {
	var batches []*batch
	for _, c := range copies {
		r, err := rowOf(c)
		if err != nil {
			return err
		}
		batches = append(batches, s.writer.add(r))
	}
	for _, b := range slices.Compact(batches) {
		select {
		case <-b.written:
		case <-ctx.Done():
			return ctx.Err()
		}
		if b.err != nil {
			return b.err
		}
	}
	return nil
}

// batch is the rows of one write. filled is closed once it has enough of them, and written once err is set.
type batch struct {
	rows            []row
	size            int
	filled, written chan struct{}
	err             error
}

// journalWriter writes one batch at a time, and gathers the next meanwhile.
type journalWriter struct {
	bucket bucket.Bucket
	pace   *rate.Limiter
	// writtenBytes counts the text, so that a fold can follow a burst at once.
	writtenBytes atomic.Int64

	mu      sync.Mutex
	waiting []*batch
	writing bool
	// last is the newest batch, until all are written.
	last *batch
}

func newJournalWriter(b bucket.Bucket) *journalWriter {
	w := &journalWriter{bucket: b, pace: rate.NewLimiter(writesPerSecond, writesInBurst)}
	if volume, _ := b.Space(); volume != nil {
		w.pace.SetLimit(rate.Inf)
	}
	return w
}

func (w *journalWriter) add(r row) *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 || w.waiting[len(w.waiting)-1].size >= maxJournalEntry {
		w.waiting = append(w.waiting, &batch{filled: make(chan struct{}), written: make(chan struct{})})
	}
	b := w.waiting[len(w.waiting)-1]
	w.last = b
	b.rows = append(b.rows, r)
	b.size += r.size()
	if len(b.rows) == enoughRows {
		close(b.filled)
	}
	if !w.writing {
		w.writing = true
		go w.writeAll()
	}
	return b
}

func (w *journalWriter) writeAll() {
	for b := w.first(); b != nil; b = w.first() {
		w.awaitTurn(b)
		w.mu.Lock()
		w.waiting[0] = nil
		w.waiting = w.waiting[1:]
		w.mu.Unlock()
		b.err = w.write(b)
		close(b.written)
	}
}

// first returns nil, and ends the writing, if nothing waits.
func (w *journalWriter) first() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writing = len(w.waiting) > 0
	if !w.writing {
		w.last = nil
		return nil
	}
	return w.waiting[0]
}

func (w *journalWriter) lastBatch() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

func (w *journalWriter) awaitTurn(b *batch) {
	turn := w.pace.Reserve()
	select {
	case <-time.After(turn.Delay()):
	case <-b.filled:
		turn.Cancel()
	}
}

// write has no caller's context, since it serves several. A bucket gives up by itself.
func (w *journalWriter) write(b *batch) error {
	slices.SortFunc(b.rows, newestFirst)
	packed, err := encodeListing(b.rows)
	if err != nil {
		return err
	}
	w.writtenBytes.Add(int64(b.size))
	key := journalFolder + time.Now().UTC().Format(archive.TimeLayout) + "_" + nonce() + listingSuffix
	return bucket.PutBytes(context.Background(), w.bucket, key, packed)
}
