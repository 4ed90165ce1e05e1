package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
)

const (
	tickPeriod = time.Second
	// journalPeriod is how often the journal is looked at, unless this replica has just written much of it.
	journalPeriod = 10 * time.Second
	// The journal is folded after foldPeriod, or once it has that many objects or that much text.
	foldPeriod  = 5 * time.Minute
	foldEntries = 200
	foldBytes   = 4 << 20
	// standbyFactor times any of those makes any replica fold, so that the journal stays short while the tender is stuck.
	standbyFactor = 4

	longestExpiryPeriod = time.Hour
	// A sweep lists every copy. One that a damaged listing calls for waits at least leastSweepPause after the last.
	sweepPeriod     = 12 * time.Hour
	leastSweepPause = time.Minute
)

// TenderConfig is what NewTender needs.
type TenderConfig struct {
	Store    *Store
	Cluster  Cluster
	Settings Settings
	// HasImports says that another archive is read at each start. What keeps its copies from coming back must then stay.
	HasImports bool
	// IsChosen reports whether this replica is the one that tends. Two that both think so do no harm.
	IsChosen func() bool
	// Join writes one copy in place of all that a pod or run has.
	Join  func(context.Context, archive.Object) error
	Clock clock.Clock
	Log   *slog.Logger
	// Failed hears of each failure, which is tried again.
	Failed func(what string, err error)
}

// Tender folds the journal, removes what has expired or is to be erased, and mends the index.
// Run does one thing at a time. Erase, Confirm and Expired may be called meanwhile, on any replica.
type Tender struct {
	config   TenderConfig
	rewriter *rewriter
	expirer  *expirer
	// folding keeps a user's request and Run from folding the same rows.
	folding *semaphore.Weighted

	tickedAt, lookedAt, foldedAt time.Time
	// bytesAtLook is what this replica had written to the journal by lookedAt.
	bytesAtLook int64
}

// NewTender returns one that does nothing until Run.
func NewTender(config TenderConfig) *Tender {
	w := newRewriter(config.Store, config.Clock)
	return &Tender{config: config, rewriter: w, expirer: newExpirer(config, w), folding: semaphore.NewWeighted(1)}
}

// Run works until ctx ends.
func (t *Tender) Run(ctx context.Context) {
	var expiredAt, sweptAt time.Time
	mustSweep := true
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		t.keepUp(ctx)
		if !t.config.IsChosen() {
			return
		}
		if t.config.Clock.Since(expiredAt) >= t.config.Settings.ExpiryPeriod() {
			expiredAt = t.config.Clock.Now()
			_, err := t.expire(ctx, true)
			t.report(ctx, "could not remove some old pods from the bucket; will retry", err)
		}
		mustSweep = t.config.Store.sawDamage.Swap(false) || mustSweep || t.config.Clock.Since(sweptAt) >= sweepPeriod
		if mustSweep && t.config.Clock.Since(sweptAt) >= leastSweepPause {
			sweptAt = t.config.Clock.Now()
			err := t.Sweep(ctx)
			mustSweep = err != nil
			t.report(ctx, "could not check the archive's index; will retry", err)
		}
	}, tickPeriod)
}

func (t *Tender) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		t.config.Failed(what, err)
	}
}

// keepUp is the work that cannot wait for a long pass, which therefore calls it often.
func (t *Tender) keepUp(ctx context.Context) {
	now := t.config.Clock.Now()
	if now.Sub(t.tickedAt) < tickPeriod/2 {
		return
	}
	t.tickedAt = now
	t.report(ctx, "could not remove some listings that were replaced; will retry", t.rewriter.removeRetired(ctx, retireAfter))
	t.report(ctx, "could not check the listings for what was erased; will retry", t.rewriter.buryUnsettled(ctx))
	written := t.config.Store.writer.writtenBytes.Load()
	mustFold := t.config.Store.mustFold.Swap(false)
	if !mustFold && now.Sub(t.lookedAt) < journalPeriod && written-t.bytesAtLook < foldBytes {
		return
	}
	t.lookedAt = now
	t.bytesAtLook = written
	entries, _, err := t.unfolded(ctx)
	if err == nil && (mustFold || t.isFoldDue(entries)) {
		t.foldedAt = now
		err = t.Fold(ctx)
	}
	t.report(ctx, "could not fold the journal into the listings; will retry", err)
}

// unfolded leaves out the entries of a later format, which stay.
func (t *Tender) unfolded(ctx context.Context) (entries []*journalEntry, isWhole bool, err error) {
	entries, isWhole, err = t.config.Store.journal.read(ctx)
	return slices.DeleteFunc(entries, func(entry *journalEntry) bool {
		return t.rewriter.isRetired(entry.key) || errors.Is(entry.unreadable, archive.ErrLaterFormat)
	}), isWhole, err
}

func (t *Tender) isFoldDue(entries []*journalEntry) bool {
	size := 0
	for _, entry := range entries {
		size += entry.size
	}
	if !t.config.IsChosen() {
		return len(entries) >= standbyFactor*foldEntries || size >= standbyFactor*foldBytes
	}
	isOld := len(entries) > 0 && t.config.Clock.Since(t.foldedAt) >= foldPeriod
	// The replica that wrote a tombstone may have been killed before its own fold.
	hasTombstone := slices.ContainsFunc(entries, (*journalEntry).hasTombstone)
	return isOld || hasTombstone || len(entries) >= foldEntries || size >= foldBytes
}

// Fold moves the journal's rows into the listings, and has the copies of one pod or run joined.
func (t *Tender) Fold(ctx context.Context) error {
	if err := t.folding.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.folding.Release(1)
	for {
		entries, isWhole, err := t.unfolded(ctx)
		if err != nil {
			return err
		}
		f := newFold(t.rewriter)
		if err := f.run(ctx, entries); err != nil {
			return err
		}
		t.join(ctx, f.contested.UnsortedList())
		if isWhole || len(entries) == 0 {
			return nil
		}
		// No reader gets past a journal that is too long.
		if err := t.Settle(ctx); err != nil {
			return err
		}
	}
}

func (t *Tender) join(ctx context.Context, objects []archive.Object) {
	var joins errgroup.Group
	joins.SetLimit(2 * enoughRows)
	for _, object := range objects {
		joins.Go(func() error { return t.config.Join(ctx, object) })
	}
	t.report(ctx, "could not join the copies of some pods; readers merge them", joins.Wait())
}

// Settle removes at once what has been replaced.
func (t *Tender) Settle(ctx context.Context) error { return t.rewriter.removeRetired(ctx, 0) }

// Expire removes the pods and runs whose retention is over and which have gone. It goes on past a failure, and returns the first.
func (t *Tender) Expire(ctx context.Context) (removed int, err error) { return t.expire(ctx, false) }

func (t *Tender) expire(ctx context.Context, isPeriodic bool) (removed int, err error) {
	now, err := t.config.Cluster.Now(ctx)
	if err != nil {
		return 0, err
	}
	// A volume that is full can take no fold, and needs the room.
	t.foldedAt = t.config.Clock.Now()
	foldErr := t.Fold(ctx)
	err = t.expirer.expireAll(ctx, job{now: now, visit: func(*Saved) { removed++ }, meanwhile: t.keepUp}, isPeriodic)
	if removed > 0 {
		t.config.Store.shares.outdate()
		t.config.Log.Info("removed old pods and runs from the bucket", "count", removed)
	}
	return removed, cmp.Or(foldErr, err)
}

// Sweep indexes the copies that a crash left out, drops the rows whose copies have gone, and removes what interrupted saves left.
// It also has the copies joined that no fold has seen together.
func (t *Tender) Sweep(ctx context.Context) error {
	// A volume dates its files by this machine's clock, and a cloud by the true time. Either may be far from the API server's.
	times := []time.Time{t.config.Store.now(), t.config.Clock.Now()}
	startedAt := slices.MaxFunc(times, time.Time.Compare)
	leftBefore := slices.MinFunc(times, time.Time.Compare).Add(-leftoverAge)
	t.foldedAt = t.config.Clock.Now()
	if err := t.Fold(ctx); err != nil {
		return err
	}
	namespaces, err := t.config.Store.Namespaces(ctx, "")
	added := 0
	for _, namespace := range namespaces {
		s := &sweep{rewriter: t.rewriter, namespace: namespace, startedAt: startedAt, leftBefore: leftBefore, meanwhile: t.keepUp}
		err = cmp.Or(err, s.run(ctx))
		contested, doublesErr := t.config.Store.sortOutDoubles(ctx, s.doubles.found)
		err = cmp.Or(err, doublesErr)
		t.join(ctx, contested)
		added += s.added
	}
	if added > 0 {
		t.config.Log.Info("indexed copies that the listings lacked", "count", added)
	}
	return cmp.Or(err, t.removeTemporaries(ctx, leftBefore))
}

func (t *Tender) removeTemporaries(ctx context.Context, leftBefore time.Time) error {
	var keys []string
	note := func(object bucket.Listed) {
		if strings.HasSuffix(object.Key, bucket.TemporarySuffix) && object.WrittenAt.Before(leftBefore) {
			keys = append(keys, object.Key)
		}
	}
	b := t.config.Store.bucket
	err := errors.Join(b.Walk(ctx, journalFolder, note), b.Walk(ctx, successesFolder, note))
	return cmp.Or(err, bucket.RemoveAll(ctx, b, keys))
}
