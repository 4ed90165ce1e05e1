package store

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// ledgerFolder has a folder for each namespace, so that one list has the ledgers of all. No namespace's own folder has this name.
	ledgerFolder = "ledger/"
	entrySuffix  = ".json"
	maxEntry     = 16 << 10
	// fewLedgers is the most that are listed one by one.
	fewLedgers = 8
)

// Ledgers has those of some namespaces.
type Ledgers map[archive.Namespace]*Ledger

// Of returns an empty one for a namespace that has none.
func (l Ledgers) Of(namespace archive.Namespace) *Ledger { return cmp.Or(l[namespace], &Ledger{}) }

// Ledger reads that of a namespace.
func (s *Store) Ledger(ctx context.Context, namespace archive.Namespace) (*Ledger, error) {
	ledgers, err := s.ledger.read(ctx, namespace.Folder())
	return ledgers.Of(namespace), err
}

// AllLedgers reads those of all namespaces, also of the ones that have no copy.
func (s *Store) AllLedgers(ctx context.Context) (Ledgers, error) { return s.ledger.read(ctx, "") }

// Ledgers reads at least those of some namespaces.
func (s *Store) Ledgers(ctx context.Context, namespaces []archive.Namespace) (Ledgers, error) {
	if len(namespaces) > fewLedgers {
		return s.AllLedgers(ctx)
	}
	each, err := Gather(ctx, namespaces, func(ctx context.Context, namespace archive.Namespace) ([]Ledgers, error) {
		ledgers, err := s.ledger.read(ctx, namespace.Folder())
		return []Ledgers{ledgers}, err
	})
	all := Ledgers{}
	for _, ledgers := range each {
		maps.Copy(all, ledgers)
	}
	return all, err
}

// ledgerReader lists the ledger for each caller, and reads each of its objects once.
type ledgerReader struct {
	bucket bucket.Bucket

	mu sync.Mutex
	// known has the ledgers as they were last read. They are shared, and never changed.
	known Ledgers
}

func newLedgerReader(b bucket.Bucket) *ledgerReader {
	return &ledgerReader{bucket: bucket.Under(b, ledgerFolder), known: Ledgers{}}
}

// read takes a namespace's folder, or none for all.
func (r *ledgerReader) read(ctx context.Context, folder string) (Ledgers, error) {
	var keys []string
	err := r.bucket.Walk(ctx, folder, func(object bucket.Listed) {
		if _, isNamespace := archive.NamespaceOf(object.Key); isNamespace && strings.HasSuffix(object.Key, entrySuffix) {
			keys = append(keys, object.Key)
		}
	})
	if err != nil {
		return nil, err
	}
	entries, unknown := r.lookUp(keys)
	loaded, err := Gather(ctx, unknown, r.load)
	if err != nil {
		return nil, err
	}
	entries = append(entries, loaded...)
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.key, b.key) })
	byNamespace := map[archive.Namespace][]*entry{}
	for _, e := range entries {
		namespace, _ := archive.NamespaceOf(e.key)
		byNamespace[namespace] = append(byNamespace[namespace], e)
	}
	ledgers := Ledgers{}
	for namespace, own := range byNamespace {
		ledgers[namespace] = ledgerOf(own)
	}
	r.keep(ledgers, folder == "")
	return ledgers, nil
}

func (r *ledgerReader) lookUp(keys []string) (known []*entry, unknown []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		namespace, _ := archive.NamespaceOf(key)
		entries := r.known.Of(namespace).entries
		i, isKnown := slices.BinarySearchFunc(entries, key, func(e *entry, key string) int { return cmp.Compare(e.key, key) })
		if isKnown {
			known = append(known, entries[i])
		} else {
			unknown = append(unknown, key)
		}
	}
	return known, unknown
}

func (r *ledgerReader) keep(ledgers Ledgers, areAll bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if areAll {
		clear(r.known)
	}
	maps.Copy(r.known, ledgers)
}

// load passes over an entry that has gone, since it no longer counted.
func (r *ledgerReader) load(ctx context.Context, key string) ([]*entry, error) {
	data, _, err := bucket.ReadBytes(ctx, r.bucket, key, 0, maxEntry)
	if err != nil {
		return nil, IgnoreAbsent(err)
	}
	e := &entry{key: key}
	err = json.Unmarshal(data, e)
	isHold := e.Hold != nil && e.Hold.Object.UID != ""
	isRetention := e.Hold == nil && !e.Retention.IsZero()
	if err != nil || e.Version != formatVersion || isHold == isRetention {
		e = &entry{key: key, unreadable: true}
	}
	return []*entry{e}, nil
}
