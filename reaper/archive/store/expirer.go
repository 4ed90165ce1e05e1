package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// maxRestarts is how often a pass over a namespace starts again because its terms have changed.
const maxRestarts = 4

// expirer removes what has expired, for the tender and for a user who confirms a shorter retention.
type expirer struct {
	config   TenderConfig
	rewriter *rewriter
	// turn guards lastPass, and keeps two passes from removing the same.
	turn     *semaphore.Weighted
	lastPass map[archive.Namespace]*namespacePass
	// emptySince has the deleted namespaces that have only a ledger left. It belongs to the tender's own pass.
	emptySince map[archive.Namespace]time.Time
}

func newExpirer(config TenderConfig, w *rewriter) *expirer {
	return &expirer{config: config, rewriter: w, turn: semaphore.NewWeighted(1), lastPass: map[archive.Namespace]*namespacePass{}}
}

// namespacePass is what a pass over a namespace leaves for the next.
type namespacePass struct {
	at    time.Time
	waits map[string]earliest
}

// job is what differs between the tender's pass and a user's.
type job struct {
	now       time.Time
	visit     func(*Saved)
	meanwhile func(context.Context)
}

func (x *expirer) newExpiry(namespace archive.Namespace, terms Terms, j job) *expiry {
	return &expiry{
		rewriter: x.rewriter, existence: NewExistence(x.config.Cluster), namespace: namespace, terms: terms, now: j.now,
		keepsTombstones: x.config.HasImports, visit: j.visit, meanwhile: j.meanwhile,
	}
}

// expireAll goes on past a namespace that fails. With isPeriodic it leaves out those that were looked at lately.
func (x *expirer) expireAll(ctx context.Context, j job, isPeriodic bool) error {
	store := x.config.Store
	namespaces, listErr := store.Namespaces(ctx, "")
	ledgers, err := store.AllLedgers(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range namespaces {
		err = cmp.Or(err, x.expireIfDue(ctx, namespace, ledgers.Of(namespace), j, isPeriodic))
	}
	if listErr != nil {
		return listErr
	}
	return cmp.Or(err, x.tidy(ctx, ledgers, sets.New(namespaces...), j.now))
}

func (x *expirer) expireIfDue(ctx context.Context, namespace archive.Namespace, ledger *Ledger, j job, isPeriodic bool) error {
	setting, err := x.config.Settings.Known(ctx, namespace)
	if err != nil {
		return err
	}
	terms := Terms{Setting: setting, Ledger: ledger}
	var rememberErr error
	if setting.Fault == "" {
		// A volume that is full takes no entry, and needs the room.
		rememberErr = x.config.Store.LedgerWriter(namespace, ledger, "").Remember(ctx, setting.Retention)
	}
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.turn.Release(1)
	last := cmp.Or(x.lastPass[namespace], &namespacePass{waits: map[string]earliest{}})
	x.lastPass[namespace] = last
	shortest := terms.Applied().Shortest()
	// Half a period, so that a pass which comes a little early is not skipped.
	isRecent := x.config.Clock.Since(last.at) < ExpiryPeriodFor(shortest)/2
	if !shortest.IsFinite() || (isPeriodic && isRecent) {
		return rememberErr
	}
	last.at = x.config.Clock.Now()
	return cmp.Or(x.expire(ctx, namespace, terms, j, last.waits), rememberErr)
}

// expire looks at the listings under terms that may be old, and reads those anew before it removes anything.
func (x *expirer) expire(ctx context.Context, namespace archive.Namespace, terms Terms, j job, waits map[string]earliest) error {
	for range maxRestarts {
		listings, err := x.rewriter.listingsOf(ctx, namespace)
		if err != nil {
			return err
		}
		forgetOthers(waits, listings)
		e := x.newExpiry(namespace, terms, j)
		e.waits = waits
		if !slices.ContainsFunc(listings, e.mayBeDue) {
			return nil
		}
		terms, err = x.config.Store.ReadTerms(ctx, x.config.Settings, namespace)
		if err != nil {
			return err
		}
		e.terms = terms
		e.ledger = terms.Ledger
		if err := e.run(ctx, listings, nil); !errors.Is(err, errTermsChanged) {
			return err
		}
	}
	return errTermsChanged
}

func forgetOthers(waits map[string]earliest, listings []listing) {
	keys := sets.New[string]()
	for _, l := range listings {
		keys.Insert(l.key)
	}
	maps.DeleteFunc(waits, func(key string, _ earliest) bool { return !keys.Has(key) })
}

// tidy removes the entries that no longer count, and all that is left of a deleted namespace with no copy.
func (x *expirer) tidy(ctx context.Context, ledgers Ledgers, withCopies sets.Set[archive.Namespace], now time.Time) error {
	store := x.config.Store
	var keys, marks []string
	emptySince := map[archive.Namespace]time.Time{}
	for namespace, ledger := range ledgers {
		mayGetCopies := x.config.HasImports || withCopies.Has(namespace) || ledger.IsUnreadable
		if !mayGetCopies && x.isGone(ctx, namespace) {
			emptySince[namespace] = cmp.Or(x.emptySince[namespace], now)
		}
		// The namespace's last pods may still be on their way.
		if since, isEmpty := emptySince[namespace]; !isEmpty || now.Sub(since) < leftoverAge {
			keys = append(keys, ledger.needless(now, x.config.HasImports)...)
			continue
		}
		marks = append(marks, horizonKey(namespace))
		for _, e := range ledger.entries {
			keys = append(keys, e.key)
		}
	}
	x.emptySince = emptySince
	return cmp.Or(bucket.RemoveAll(ctx, store.bucket, marks), bucket.RemoveAll(ctx, store.ledger.bucket, keys), x.keepOnly(ctx, withCopies))
}

// isGone is false in doubt.
func (x *expirer) isGone(ctx context.Context, namespace archive.Namespace) bool {
	setting, err := x.config.Settings.Known(ctx, namespace)
	return err == nil && setting.IsGone
}

func (x *expirer) keepOnly(ctx context.Context, namespaces sets.Set[archive.Namespace]) error {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.turn.Release(1)
	maps.DeleteFunc(x.lastPass, func(namespace archive.Namespace, _ *namespacePass) bool { return !namespaces.Has(namespace) })
	return nil
}

// FaultError says why a namespace's retention cannot be confirmed.
type FaultError struct{ Namespace, Fault string }

func (e *FaultError) Error() string {
	return fmt.Sprintf("the retention of namespace %s cannot be read: %s", e.Namespace, e.Fault)
}

// Expired visits what a namespace's present setting would remove, once that is confirmed. It changes nothing.
func (t *Tender) Expired(ctx context.Context, namespace archive.Namespace, terms Terms, visit func(*Saved)) error {
	if terms.Fault() != "" {
		return &FaultError{Namespace: namespace.Name, Fault: terms.Fault()}
	}
	journal, err := t.config.Store.journal.rows(ctx)
	if err != nil {
		return err
	}
	listings, err := t.rewriter.listingsOf(ctx, namespace)
	if err != nil {
		return err
	}
	j := job{now: t.config.Store.now(), visit: visit, meanwhile: func(context.Context) {}}
	return t.expirer.newExpiry(namespace, terms.confirmed(), j).run(ctx, listings, journal[namespace.Folder()])
}

// Confirm lowers a namespace's retention to its present setting, and removes what has then expired.
func (t *Tender) Confirm(ctx context.Context, namespace archive.Namespace, by string, visit func(*Saved)) error {
	x := t.expirer
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.turn.Release(1)
	now, err := t.config.Cluster.Now(ctx)
	if err != nil {
		return err
	}
	terms, err := x.config.Store.ReadTerms(ctx, x.config.Settings, namespace)
	if err != nil {
		return err
	}
	if terms.Fault() != "" {
		return &FaultError{Namespace: namespace.Name, Fault: terms.Fault()}
	}
	if err := t.config.Store.LedgerWriter(namespace, terms.Ledger, by).Confirm(ctx, terms.Setting); err != nil {
		return err
	}
	defer t.config.Store.shares.outdate()
	foldErr := t.Fold(ctx)
	j := job{now: now, visit: visit, meanwhile: func(context.Context) {}}
	return cmp.Or(x.expire(ctx, namespace, terms.confirmed(), j, nil), foldErr)
}
