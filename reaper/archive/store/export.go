package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

// EachCopy visits those of a namespace, also the ones that the index lacks. size leaves out the logs that lie beside a copy.
func (s *Store) EachCopy(ctx context.Context, namespace archive.Namespace, visit func(key archive.CopyKey, size int64)) error {
	return s.bucket.Walk(ctx, namespace.Copies(), func(object bucket.Listed) {
		if key, isCopy := archive.ParseCopyKey(object.Key); isCopy {
			visit(key, object.Size)
		}
	})
}

// CopyKeys returns those of one pod or run.
func (s *Store) CopyKeys(ctx context.Context, object archive.Object) ([]archive.CopyKey, error) {
	return s.keysUnder(ctx, object.Prefix())
}

// CopyAt fails with bucket.ErrAbsent, with ErrUnreadable, or by the bucket.
func (s *Store) CopyAt(ctx context.Context, key archive.CopyKey) (*Copy, error) {
	return readCopy(ctx, s.bucket, key)
}

// Prolonged returns, by their keys, the copies whose pods outlived a retention, and when their present one began at the earliest.
// Only the listings know that. It passes over those that it cannot read, and writes nothing.
func (s *Store) Prolonged(ctx context.Context, namespace archive.Namespace, retention stamp.Retention) (map[string]time.Time, error) {
	listings, err := s.listingsOf(ctx, namespace)
	if err != nil {
		return nil, err
	}
	prolonged := map[string]time.Time{}
	for _, l := range listings {
		packed, err := readListing(ctx, s.bucket, l.key)
		if err := unlessUnreadable(IgnoreAbsent(err)); err != nil {
			return nil, err
		}
		rows, _ := decodeListing(packed)
		for _, r := range rows {
			if since, ok := r.prolongedSince(retention); ok {
				prolonged[strings.Clone(r.key.String())] = since
			}
		}
	}
	return prolonged, nil
}

func (r row) prolongedSince(retention stamp.Retention) (_ time.Time, ok bool) {
	since := time.Unix(r.savedAt, 0)
	if r.outlived {
		length, _ := lengthFor(retention, r.outcome).Finite()
		return since.Add(length), true
	}
	var header Header
	err := json.Unmarshal([]byte(r.header), &header)
	return since, err == nil && r.savedAt > header.SavedAt.Unix()
}
