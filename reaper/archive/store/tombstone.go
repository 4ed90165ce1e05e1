package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// FindTombstone returns nil unless a pod or run has been erased. A writer calls it first, and writes nothing if there is one.
// It takes no list for what was created after the namespace's last erasure.
func (s *Store) FindTombstone(ctx context.Context, object archive.Object, createdAt time.Time) (*Copy, error) {
	return s.buryIfErased(ctx, object, createdAt, nil)
}

// buryIfErased takes the IDs of the copies whose rows have just been written.
func (s *Store) buryIfErased(ctx context.Context, object archive.Object, createdAt time.Time, indexed []string) (*Copy, error) {
	mayBeErased, err := s.erasures.reach(ctx, object.In(), createdAt)
	if !mayBeErased {
		return nil, err
	}
	return s.buryUnder(ctx, object.Prefix(), indexed)
}

func (s *Store) buryUnder(ctx context.Context, prefix string, indexed []string) (*Copy, error) {
	var keys []string
	if err := s.bucket.List(ctx, prefix, func(key string) { keys = append(keys, key) }); err != nil {
		return nil, err
	}
	return s.bury(ctx, graveOf(keys), indexed)
}

// grave is the objects of one pod or run.
type grave struct {
	// tombstone is zero if it has not been erased. Of several, every replica takes the same.
	tombstone archive.CopyKey
	// remains has all else, also a file that is being written, and copies the IDs of the copies among that.
	remains, copies []string
}

func graveOf(keys []string) (g grave) {
	for _, key := range slices.Sorted(slices.Values(keys)) {
		parsed, isCopy := archive.ParseCopyKey(key)
		name, _, _ := strings.Cut(key, archive.CopySuffix+".")
		unfinished, _ := archive.ParseCopyKey(name + archive.CopySuffix)
		switch {
		case isCopy && parsed.IsTombstone() && g.tombstone.ID == "":
			g.tombstone = parsed
		case isCopy:
			g.remains = append(g.remains, key)
			g.copies = append(g.copies, parsed.ID)
		case !unfinished.IsTombstone():
			g.remains = append(g.remains, key)
		}
	}
	return g
}

// bury removes what lies beside a tombstone, and has the next fold drop the rows of that. It returns nil if there is no tombstone.
func (s *Store) bury(ctx context.Context, g grave, indexed []string) (*Copy, error) {
	if g.tombstone.ID == "" {
		return nil, nil
	}
	tombstone, err := readCopy(ctx, s.bucket, g.tombstone)
	if err != nil {
		return nil, err
	}
	replaced := slices.DeleteFunc(slices.Concat(g.copies, indexed), func(id string) bool { return id == g.tombstone.ID })
	if len(replaced) > 0 {
		// The row comes first, since only the remains show that it is needed.
		tombstone.Header.Replaces = replaced
		if err := s.writeRows(ctx, []*Copy{tombstone}); err != nil {
			return nil, err
		}
		s.mustFold.Store(true)
	}
	return tombstone, bucket.RemoveAll(ctx, s.bucket, g.remains)
}
