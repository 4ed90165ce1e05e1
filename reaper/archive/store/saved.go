package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// Saved is a pod or a run as all its copies have it together.
type Saved struct {
	*archive.Record
	// Copies has those that no other replaces, the oldest first.
	Copies []*Copy
	// Replaced has the IDs of the others that were found.
	Replaced []string

	store            *Store
	manifest, events *Copy
}

// savedOf returns nil for no copies.
func (s *Store) savedOf(copies []*Copy) *Saved {
	saved := &Saved{store: s}
	for _, c := range copies {
		if slices.ContainsFunc(copies, func(other *Copy) bool { return other.replaces(c) }) {
			saved.Replaced = append(saved.Replaced, c.Key.ID)
		} else {
			saved.Copies = append(saved.Copies, c)
		}
	}
	if len(saved.Copies) == 0 {
		return nil
	}
	slices.SortFunc(saved.Copies, func(a, b *Copy) int {
		return cmp.Or(a.Header.SavedAt.Compare(b.Header.SavedAt), cmp.Compare(a.Key.ID, b.Key.ID))
	})
	merged := merge.Merged{Copy: merge.Copy{Record: saved.Copies[0].Record}}
	if len(saved.Copies) > 1 {
		merged = merge.Merge(saved.ForMerge()...)
		merge.Requote(merged.Record, saved.ForMerge())
	}
	saved.Record = merged.Record
	saved.manifest = saved.Copies[merged.Manifest]
	saved.events = saved.Copies[merged.Events]
	return saved
}

// replaces is true of a tombstone and any other copy, and of the first of two tombstones.
func (c *Copy) replaces(other *Copy) bool {
	if other.Key.IsTombstone() {
		return c.Key.IsTombstone() && c.Key.ID < other.Key.ID
	}
	return c.Key.IsTombstone() || (c != other && slices.Contains(c.Header.Replaces, other.Key.ID))
}

// ForMerge describes each of Copies.
func (s *Saved) ForMerge() (copies []merge.Copy) {
	for _, c := range s.Copies {
		copies = append(copies, merge.Copy{Record: c.Record, End: c.Header.End})
	}
	return copies
}

// Release frees what the copies hold of their objects. They can be read again.
func (s *Saved) Release() {
	for _, c := range s.Copies {
		c.file = nil
	}
}

// Newest is the copy that was saved last.
func (s *Saved) Newest() *Copy { return s.Copies[len(s.Copies)-1] }

// IsImported reports whether this archive has never saved it itself.
func (s *Saved) IsImported() bool {
	return !slices.ContainsFunc(s.Copies, func(c *Copy) bool { return !c.Header.Imported })
}

// Manifest returns the pod or run as it was saved.
func (s *Saved) Manifest(ctx context.Context) ([]byte, error) {
	return orFromSuccessor(ctx, s, func(s *Saved) ([]byte, error) { return s.manifest.Manifest(ctx) })
}

// Env returns the digests that go with the manifest, or nil.
func (s *Saved) Env(ctx context.Context) (*archive.EnvDigests, error) {
	return orFromSuccessor(ctx, s, func(s *Saved) (*archive.EnvDigests, error) { return s.manifest.Env(ctx) })
}

// Events returns those that were saved with it.
func (s *Saved) Events(ctx context.Context) ([]archive.Event, error) {
	return orFromSuccessor(ctx, s, func(s *Saved) ([]archive.Event, error) { return s.events.Events(ctx) })
}

// OpenLog takes a log of the record that has text.
func (s *Saved) OpenLog(ctx context.Context, log archive.Log) (*Object, error) {
	return orFromSuccessor(ctx, s, func(s *Saved) (*Object, error) {
		for _, c := range s.Copies {
			for _, own := range merge.LogsOf(c.Record) {
				if own.Container == log.Container && own.Digest == log.Digest {
					return c.OpenLog(ctx, own)
				}
			}
		}
		return nil, bucket.ErrAbsent
	})
}

// orFromSuccessor is for a copy that was replaced, and removed, after it had been found.
func orFromSuccessor[T any](ctx context.Context, s *Saved, read func(*Saved) (T, error)) (T, error) {
	value, err := read(s)
	if !IsAbsent(err) {
		return value, err
	}
	successor, findErr := s.store.Find(ctx, s.Object())
	if successor == nil {
		return value, cmp.Or(findErr, err)
	}
	if successor.Erased != nil {
		return value, err
	}
	return read(successor)
}

// Find returns nil if the object has no copy. If it has only some that cannot be read, it fails with ErrUnreadable.
func (s *Store) Find(ctx context.Context, object archive.Object) (*Saved, error) {
	keys, err := s.keysUnder(ctx, object.Prefix())
	if err != nil {
		return nil, err
	}
	found, err := s.read(ctx, keys)
	if found.saved == nil && err == nil {
		return nil, found.unreadable
	}
	return found.saved, err
}

// Copy reads one copy by its ID, which takes no list. It returns nil if there is none.
func (s *Store) Copy(ctx context.Context, object archive.Object, id string) (*Copy, error) {
	key, ok := archive.ParseCopyKey(object.Prefix() + id + archive.CopySuffix)
	if !ok || key.Prefix != object.Prefix() {
		return nil, nil
	}
	c, err := readCopy(ctx, s.bucket, key)
	if IsAbsent(err) {
		return nil, nil
	}
	return c, err
}

func (s *Store) keysUnder(ctx context.Context, prefix string) (keys []archive.CopyKey, err error) {
	err = s.bucket.List(ctx, prefix, func(key string) {
		if parsed, ok := archive.ParseCopyKey(key); ok {
			keys = append(keys, parsed)
		}
	})
	return keys, err
}

// finding is what the keys of one object have brought. unreadable says why a copy was passed over.
type finding struct {
	saved      *Saved
	unreadable error
}

// maxRelists bounds how often a reader starts again because what it had listed was replaced.
const maxRelists = 4

var errKeepsChanging = fmt.Errorf("%w: it lists an object that it does not have", ErrBucket)

// read takes the keys of one object.
func (s *Store) read(ctx context.Context, keys []archive.CopyKey) (finding, error) {
	for range maxRelists {
		found, err := s.readOnce(ctx, keys)
		if !IsAbsent(err) {
			return found, err
		}
		keys, err = s.keysUnder(ctx, keys[0].Prefix)
		if err != nil {
			return finding{}, err
		}
	}
	return finding{}, errKeepsChanging
}

func (s *Store) readOnce(ctx context.Context, keys []archive.CopyKey) (found finding, err error) {
	var copies []*Copy
	for _, key := range keys {
		c, err := readCopy(ctx, s.bucket, key)
		switch {
		case errors.Is(err, ErrUnreadable):
			found.unreadable = errors.Join(found.unreadable, err)
		case err != nil:
			return finding{}, err
		default:
			copies = append(copies, c)
		}
	}
	found.saved = s.savedOf(copies)
	return found, nil
}
