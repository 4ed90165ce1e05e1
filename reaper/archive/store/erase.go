package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

// Erasure is one pod or run that is to be erased.
type Erasure struct {
	Tombstone *archive.Record
	// IsStored says that the bucket has the tombstone already. What lies beside it is still removed.
	IsStored bool
}

const (
	// maxRounds bounds how often an erasure looks again because another writer was at work.
	maxRounds = 8
	// tombstonesAtOnce is how many are written before their rows are.
	tombstonesAtOnce = 1000
	// fewInFolder is the most pods and runs of one folder that are listed one by one.
	fewInFolder = 4
)

var errKeepsComingBack = errors.New("other writers keep changing the copies")

// eraser is one batch of erasures. Each of its steps can be repeated, and a fold finishes what a kill leaves.
//
// A writer looks for a tombstone before it writes, and again once its row is written. The eraser looks for copies once its
// tombstones are written and every writer has learnt to look. So one of the two sees the other, with no lock.
type eraser struct {
	tender     *Tender
	store      *Store
	erasures   []Erasure
	namespaces []archive.Namespace
	// horizon is after the creation of all that is erased.
	horizon time.Time
	// progressed hears of each tombstone, from any goroutine.
	progressed func()
}

// Erase returns once the bucket has nothing but a tombstone of each pod or run, in the index too.
// It also finishes an earlier erasure that was cut off in one of the namespaces.
func (t *Tender) Erase(ctx context.Context, namespaces []archive.Namespace, erasures []Erasure, progressed func()) error {
	e := &eraser{tender: t, store: t.config.Store, erasures: erasures, namespaces: namespaces, progressed: progressed}
	defer e.store.shares.outdate()
	if err := e.writeTombstones(ctx); err != nil {
		// What has a tombstone by now is still cleared, which may make the room for the rest.
		return errors.Join(err, t.Fold(ctx))
	}
	if err := t.Fold(ctx); err != nil {
		return err
	}
	for range maxRounds {
		if err := t.AwaitRetired(ctx); err != nil {
			return err
		}
		isClean, err := e.check(ctx)
		if isClean || err != nil {
			return err
		}
	}
	return errKeepsComingBack
}

// AwaitRetired removes what has been replaced so far, once no list can still need it.
func (t *Tender) AwaitRetired(ctx context.Context) error {
	t.config.Clock.Sleep(retireAfter)
	return t.rewriter.removeRetired(ctx, retireAfter)
}

func (e *eraser) announce(ctx context.Context) (moved bool, err error) {
	namespaces := sets.New[archive.Namespace]()
	for _, erasure := range e.erasures {
		if !erasure.IsStored {
			namespaces.Insert(erasure.Tombstone.Object().In())
		}
	}
	if namespaces.Len() == 0 {
		return false, nil
	}
	return e.store.erasures.announce(ctx, namespaces.UnsortedList(), e.horizon)
}

func (e *eraser) writeTombstones(ctx context.Context) error {
	e.horizon = e.store.now()
	var runs, pods []*archive.Record
	for _, erasure := range e.erasures {
		e.horizon = slices.MaxFunc([]time.Time{e.horizon, erasure.Tombstone.CreatedAt}, time.Time.Compare)
		switch {
		case erasure.IsStored:
		case erasure.Tombstone.IsRun():
			runs = append(runs, erasure.Tombstone)
		default:
			pods = append(pods, erasure.Tombstone)
		}
	}
	e.horizon = e.horizon.Add(horizonSlack)
	if _, err := e.announce(ctx); err != nil {
		return err
	}
	// A run may have been selected only through its pod, which a search no longer finds once it is erased.
	steps := slices.Concat(slices.Collect(slices.Chunk(runs, tombstonesAtOnce)), slices.Collect(slices.Chunk(pods, tombstonesAtOnce)))
	// A fold removes the copies of one step while the next is written. The last fold says if any has failed.
	var folds sync.WaitGroup
	defer folds.Wait()
	for i, step := range steps {
		if i > 0 {
			folds.Go(func() { _ = e.tender.Fold(ctx) })
		}
		if err := e.put(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (e *eraser) put(ctx context.Context, tombstones []*archive.Record) error {
	written, err := Gather(ctx, tombstones, func(ctx context.Context, record *archive.Record) ([]*Copy, error) {
		c, err := e.store.NewDraft(record.Object(), &MemoryBuffer{}).Put(ctx, Contents{Record: record, Manifest: []byte("{}")})
		if err != nil {
			return nil, fmt.Errorf("write a tombstone: %w", err)
		}
		e.progressed()
		return []*Copy{c}, nil
	})
	return cmp.Or(err, e.store.writeRows(ctx, written))
}

// check reports whether nothing was left to do. Else it has done that, and what it has replaced has yet to be removed.
func (e *eraser) check(ctx context.Context) (isClean bool, err error) {
	// Another erasure may have written an earlier horizon over this one.
	moved, err := e.announce(ctx)
	if err != nil {
		return false, err
	}
	late, err := e.lateRows(ctx)
	if err != nil {
		return false, err
	}
	buried, err := Gather(ctx, e.lists(), func(ctx context.Context, list keyList) ([]*Copy, error) { return e.buryRemains(ctx, list, late) })
	if err != nil {
		return false, err
	}
	if len(buried) > 0 {
		return false, e.tender.Fold(ctx)
	}
	changed, err := Gather(ctx, e.namespaces, func(ctx context.Context, namespace archive.Namespace) ([]bool, error) {
		changed, err := e.tender.rewriter.buryAgain(ctx, namespace)
		return []bool{changed}, err
	})
	return !moved && !slices.Contains(changed, true), err
}

// lateRows returns, by their prefixes, the IDs of the copies that the journal has gained since the fold. Their objects may have gone.
func (e *eraser) lateRows(ctx context.Context) (map[string][]string, error) {
	entries, _, err := e.tender.unfolded(ctx)
	late := map[string][]string{}
	for _, entry := range entries {
		for _, r := range entry.rows {
			if !r.key.IsTombstone() {
				late[r.key.Prefix] = append(late[r.key.Prefix], r.key.ID)
			}
		}
	}
	return late, err
}

// keyList is one list that has all the keys of some pods and runs.
type keyList struct {
	start    string
	prefixes sets.Set[string]
}

func (e *eraser) lists() (lists []keyList) {
	byFolder := map[string][]string{}
	for _, erasure := range e.erasures {
		prefix := erasure.Tombstone.Object().Prefix()
		folder := path.Dir(prefix) + "/"
		byFolder[folder] = append(byFolder[folder], prefix)
	}
	for folder, prefixes := range byFolder {
		if len(prefixes) > fewInFolder {
			lists = append(lists, keyList{start: folder, prefixes: sets.New(prefixes...)})
			continue
		}
		for _, prefix := range prefixes {
			lists = append(lists, keyList{start: prefix, prefixes: sets.New(prefix)})
		}
	}
	return lists
}

// buryRemains finds what the index did not name, or what was written meanwhile. It returns the tombstones that had any.
func (e *eraser) buryRemains(ctx context.Context, list keyList, late map[string][]string) (buried []*Copy, err error) {
	byPrefix := map[string][]string{}
	err = e.store.bucket.List(ctx, list.start, func(key string) {
		if prefix := prefixOf(key); list.prefixes.Has(prefix) {
			byPrefix[prefix] = append(byPrefix[prefix], key)
		}
	})
	if err != nil {
		return nil, err
	}
	for prefix, keys := range byPrefix {
		g := graveOf(keys)
		if len(g.remains)+len(late[prefix]) == 0 {
			continue
		}
		tombstone, err := e.store.bury(ctx, g, late[prefix])
		if err != nil {
			return nil, err
		}
		buried = append(buried, tombstone)
	}
	return buried, nil
}

// prefixOf returns a key up to the underscore after its kind, its name and its UID.
func prefixOf(key string) string {
	folder, file := path.Split(key)
	parts := strings.SplitAfterN(file, "_", 4)
	return folder + strings.Join(parts[:len(parts)-1], "")
}
