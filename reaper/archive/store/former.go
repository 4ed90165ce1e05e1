package store

import (
	"context"
	"errors"
	"sync/atomic"

	"podlapse.io/podlapse/reaper/archive"
)

// former is the root of a bucket whose URL has a path. Earlier releases ignored the path and wrote
// there. Nothing new is saved to it.
type former struct {
	bucket bucket
	// inUse is nil until the bucket has answered.
	inUse atomic.Pointer[bool]
}

// hasArchive is false where the credentials cover only the path.
func (f *former) hasArchive(ctx context.Context) (bool, error) {
	if known := f.inUse.Load(); known != nil {
		return *known, nil
	}
	found, err := folders(ctx, archive.Root, f.bucket)
	if err != nil && !errors.Is(err, errDenied) {
		return false, err
	}
	inUse := len(found) > 0
	f.inUse.Store(&inUse)
	return inUse, nil
}

// readable returns the buckets to read, the one that is written first.
func (s *Store) readable(ctx context.Context) ([]bucket, error) {
	if s.former == nil {
		return []bucket{s.bucket}, nil
	}
	inUse, err := s.former.hasArchive(ctx)
	if !inUse {
		return []bucket{s.bucket}, err
	}
	return []bucket{s.bucket, s.former.bucket}, nil
}
