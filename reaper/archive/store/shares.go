package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// shares knows how much of a volume each namespace uses. The room for the archive is what it uses plus
// what is free, so another's files on the same volume count against no namespace.
type shares struct {
	mu sync.Mutex
	// used is nil while the volume is too empty for it to matter, and for a bucket that cannot fill up.
	used       map[string]int64
	measuredAt time.Time
}

const (
	// crowded is the part of the room past which a namespace is held to its share.
	crowded = 0.75
	// nearlyFull is that part for the logs of a pod that cannot wait.
	nearlyFull = 0.9
	// blockSize is the least that a file takes.
	blockSize = 4096
)

func namespaceOf(key string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(key, archive.Root), "/")
	return name
}

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

func (s *shares) add(key string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used != nil {
		s.used[namespaceOf(key)] += onDisk(size)
	}
}

func (s *shares) outdate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.measuredAt = time.Time{}
}

// over returns the namespaces that use an equal share or more of a part of the room, once that part is taken.
func (s *shares) over(volume bucket, part float64) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.used) == 0 {
		return nil
	}
	now, err := volume.space()
	if err != nil {
		return nil // The write will say what is wrong.
	}
	var total int64
	for _, used := range s.used {
		total += used
	}
	limit := int64(part * float64(total+now.free))
	if total < limit {
		return nil
	}
	for name, used := range s.used {
		if used >= limit/int64(len(s.used)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// HasRoomFor reports whether a namespace may save another pod. One that is leaving cannot wait, and gets more.
func (s *Store) HasRoomFor(namespace string, leaving bool) bool {
	part := crowded
	if leaving {
		part = nearlyFull
	}
	return !slices.Contains(s.shares.over(s.bucket, part), namespace)
}

// Volume returns nil for a cloud's bucket.
func (s *Store) Volume() (*api.Volume, error) {
	now, err := s.bucket.space()
	if now == nil {
		return nil, bucketError(err)
	}
	return &api.Volume{SizeBytes: now.size, FreeBytes: now.free, OverShare: s.shares.over(s.bucket, crowded)}, nil
}

// Measure keeps the namespaces' shares up to date, and is to be called every few seconds.
// It walks a volume only once that is half full, and then rarely, since writes are counted as they come.
func (s *Store) Measure(ctx context.Context) error {
	volume, err := s.Volume()
	if volume == nil {
		return err
	}
	if volume.FreeBytes > volume.SizeBytes/2 {
		s.shares.set(nil, time.Time{})
		return nil
	}
	// While namespaces wait, an administrator may be removing files.
	lasts := 6 * time.Hour
	if len(volume.OverShare) > 0 {
		lasts = 2 * time.Minute
	}
	if s.shares.age() < lasts {
		return nil
	}
	used := map[string]int64{}
	err = s.bucket.walk(ctx, archive.Root, func(object listed) { used[namespaceOf(object.key)] += onDisk(object.size) })
	s.shares.set(used, time.Now())
	return bucketError(err)
}

func (s *shares) set(used map[string]int64, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = used
	s.measuredAt = at
}

func (s *shares) age() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.measuredAt)
}
