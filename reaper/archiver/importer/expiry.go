package importer

import (
	"context"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// expiry says, for one pass, what is not to be brought back. It is safe for concurrent use once its terms have been read.
type expiry struct {
	config    Config
	now       time.Time
	existence *store.Existence
	terms     map[archive.Namespace]store.Terms
}

func newExpiry(config Config, now time.Time) *expiry {
	return &expiry{config: config, now: now, existence: store.NewExistence(config.Cluster), terms: map[archive.Namespace]store.Terms{}}
}

// readTerms takes the namespaces of a source. With isOnlyCopy, what is left out is lost.
func (e *expiry) readTerms(ctx context.Context, namespaces []archive.Namespace, isOnlyCopy bool) error {
	for _, namespace := range namespaces {
		terms, err := e.config.Store.ReadTerms(ctx, e.config.Settings, namespace)
		if err != nil {
			return err
		}
		// It may have been mistyped in the very upgrade, and format 1 does not say which retention it has had.
		if isOnlyCopy && terms.Setting.Retention.IsSuspect() && !terms.Ledger.WasConfirmed() {
			terms.Setting.Retention = stamp.RetainFor(stamp.Never())
			err = e.config.Store.LedgerWriter(namespace, terms.Ledger, "").Remember(ctx, terms.Setting.Retention)
		}
		if err != nil {
			return err
		}
		e.terms[namespace] = terms
	}
	return nil
}

func (e *expiry) isOld(namespace archive.Namespace, savedAt time.Time) bool {
	terms, isKnown := e.terms[namespace]
	return isKnown && terms.IsOld(savedAt, e.now)
}

// hasExpired is false of a tombstone, which may have to keep out a copy from another source.
func (e *expiry) hasExpired(ctx context.Context, record *archive.Record, savedAt time.Time) (bool, error) {
	terms, isKnown := e.terms[record.Object().In()]
	if !isKnown || record.Erased != nil || !terms.MayExpire(record, savedAt, e.now) {
		return false, nil
	}
	exists, err := e.existence.Exists(ctx, record.Object())
	return !exists && err == nil, err
}
