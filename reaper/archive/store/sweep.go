package store

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// leftoverAge is more than any save takes.
	leftoverAge = 24 * time.Hour
	// maxCompared bounds the keys that a sweep holds at once.
	maxCompared = 50_000
	// indexedAtOnce is how many copies a sweep reads before it writes their rows.
	indexedAtOnce = 256
)

// sweep makes one namespace's index agree with its copies, and removes what interrupted saves left.
// It compares sums for each cell first, so that its memory does not grow with the namespace.
type sweep struct {
	rewriter  *rewriter
	namespace archive.Namespace
	// No save is still under way that wrote something by leftBefore.
	startedAt, leftBefore time.Time
	meanwhile             func(context.Context)

	seed    maphash.Seed
	cells   map[cell]tally
	doubles doubles
	// added counts the copies that it has put in the index.
	added int
}

// cell is the copies of one folder that finished on one day.
type cell struct {
	folder unique.Handle[string]
	day    int64
}

func cellOf(key archive.CopyKey) cell {
	return cell{folder: unique.Make(path.Dir(key.Prefix) + "/"), day: startOf(key.FinishedAt).day()}
}

// tally has a difference of zero if the rows and the copies have the same keys.
type tally struct {
	keys       int
	difference uint64
}

func (s *sweep) count(key archive.CopyKey) {
	t := s.cells[cellOf(key)]
	t.keys++
	t.difference ^= maphash.String(s.seed, key.String())
	s.cells[cellOf(key)] = t
}

func (s *sweep) run(ctx context.Context) error {
	s.seed = maphash.MakeSeed()
	s.cells = map[cell]tally{}
	if err := s.eachRow(ctx, s.count); err != nil {
		return err
	}
	if err := s.walk(ctx); err != nil {
		return err
	}
	differing := sets.New[cell]()
	keys := 0
	for c, t := range s.cells {
		if t.difference == 0 {
			continue
		}
		differing.Insert(c)
		keys += t.keys
		if keys < maxCompared {
			continue
		}
		if err := s.mend(ctx, differing); err != nil {
			return err
		}
		differing.Clear()
		keys = 0
	}
	return s.mend(ctx, differing)
}

// eachRow also rewrites the listings that overlap, and drops those that are damaged.
func (s *sweep) eachRow(ctx context.Context, visit func(archive.CopyKey)) error {
	listings, err := s.rewriter.listingsOf(ctx, s.namespace)
	if err != nil {
		return err
	}
	for _, p := range spansOf(s.namespace, listings, nil) {
		r, err := s.rewriter.prepare(ctx, p, func(rows []row) []row {
			for _, r := range rows {
				visit(r.key)
			}
			return rows
		})
		if err != nil {
			return err
		}
		if err := s.rewriter.apply(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) walk(ctx context.Context) error {
	var leftovers, logs []string
	err := s.rewriter.store.bucket.Walk(ctx, s.namespace.Folder(), func(object bucket.Listed) {
		s.meanwhile(ctx)
		key, isCopy := archive.ParseCopyKey(object.Key)
		switch {
		case isCopy && object.WrittenAt.Before(s.startedAt):
			s.count(key)
			s.doubles.note(key)
		case object.WrittenAt.After(s.leftBefore):
		case strings.HasSuffix(object.Key, bucket.TemporarySuffix):
			leftovers = append(leftovers, object.Key)
		case strings.HasSuffix(object.Key, archive.LogSuffix):
			logs = append(logs, object.Key)
		}
	})
	if err != nil {
		return err
	}
	unnamed, err := Gather(ctx, logs, s.ifUnnamed)
	if err != nil {
		return err
	}
	return bucket.RemoveAll(ctx, s.rewriter.store.bucket, append(leftovers, unnamed...))
}

var besideShape = regexp.MustCompile(`^(.*_[0-9a-f-]{36}_)[0-9a-f]{16}\.log\.gz$`)

// ifUnnamed returns a log's key if no copy names it, and none that might cannot be read.
func (s *sweep) ifUnnamed(ctx context.Context, log string) ([]string, error) {
	match := besideShape.FindStringSubmatch(log)
	if match == nil {
		return nil, nil
	}
	store := s.rewriter.store
	keys, err := store.keysUnder(ctx, match[1])
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		c, err := readCopy(ctx, store.bucket, key)
		if err != nil || slices.Contains(c.keys(), log) {
			return nil, unlessUnreadable(IgnoreAbsent(err))
		}
	}
	return []string{log}, nil
}

func unlessUnreadable(err error) error {
	if errors.Is(err, ErrUnreadable) {
		return nil
	}
	return err
}

// mend reads the rows before it lists the copies. A row is written after its copy, so one whose copy is then missing has lost it.
func (s *sweep) mend(ctx context.Context, cells sets.Set[cell]) error {
	if len(cells) == 0 {
		return nil
	}
	rowsAlone := sets.New[archive.CopyKey]()
	err := s.eachRow(ctx, func(key archive.CopyKey) {
		if cells.Has(cellOf(key)) {
			rowsAlone.Insert(detached(key))
		}
	})
	if err != nil {
		return err
	}
	copiesAlone, err := s.matchCopies(ctx, cells, rowsAlone)
	if err != nil {
		return err
	}
	if err := newFold(s.rewriter).change(ctx, s.namespace, nil, rowsAlone); err != nil {
		return err
	}
	for keys := range slices.Chunk(copiesAlone, indexedAtOnce) {
		if err := s.index(ctx, keys); err != nil {
			return err
		}
		s.meanwhile(ctx)
	}
	return nil
}

// matchCopies takes each copy of the cells out of rows, and returns those that were not in it.
func (s *sweep) matchCopies(ctx context.Context, cells sets.Set[cell], rows sets.Set[archive.CopyKey]) ([]archive.CopyKey, error) {
	folders := sets.New[string]()
	for c := range cells {
		folders.Insert(c.folder.Value())
	}
	var mu sync.Mutex
	return Gather(ctx, folders.UnsortedList(), func(ctx context.Context, folder string) (alone []archive.CopyKey, err error) {
		err = s.rewriter.store.bucket.List(ctx, folder, func(name string) {
			key, isCopy := archive.ParseCopyKey(name)
			mu.Lock()
			defer mu.Unlock()
			if isCopy && cells.Has(cellOf(key)) && !rows.Has(key) {
				alone = append(alone, key)
			}
			rows.Delete(key)
		})
		return alone, err
	})
}

func (s *sweep) index(ctx context.Context, keys []archive.CopyKey) error {
	store := s.rewriter.store
	copies, err := Gather(ctx, keys, func(ctx context.Context, key archive.CopyKey) ([]*Copy, error) {
		c, err := readCopy(ctx, store.bucket, key)
		if err != nil {
			return nil, unlessUnreadable(IgnoreAbsent(err))
		}
		c.file = nil
		return []*Copy{c}, nil
	})
	if err != nil {
		return err
	}
	s.added += len(copies)
	return store.Index(ctx, copies...)
}
