package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// crowded is the part of the room past which a namespace is held to its share.
	crowded = 0.75
	// nearlyFull is that part for the logs of a pod that cannot wait.
	nearlyFull = 0.9
	// diskBlock is the least that a file takes.
	diskBlock = 4096
)

// shares knows how much of a volume each namespace uses, in bytes and in inodes, since either can run out.
// The room for the archive is what it uses plus what is free, so another's files on the same volume count against no namespace.
type shares struct {
	bucket bucket.Bucket

	mu sync.Mutex
	// used is nil while the volume is too empty for it to matter, and for a bucket that cannot fill up.
	used       *usage
	measuredAt time.Time
}

// usage has each namespace by its name.
type usage struct{ bytes, inodes map[string]int64 }

func (u *usage) add(key string, size int64) {
	name, _, isNamespace := strings.Cut(folderOf(key), "_")
	if isNamespace {
		u.bytes[name] += (size + diskBlock - 1) / diskBlock * diskBlock
		u.inodes[name]++
	}
}

func (s *shares) add(key string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used != nil {
		s.used.add(key, size)
	}
}

func (s *shares) outdate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.measuredAt = time.Time{}
}

// over returns the namespaces that use an equal share or more of a part of the room, once that part is taken.
func (s *shares) over(part float64) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == nil {
		return nil
	}
	now, err := s.bucket.Space()
	if err != nil {
		return nil // The write will say what is wrong.
	}
	names := overShare(s.used.bytes, now.FreeBytes, part)
	if now.Inodes > 0 {
		names = append(names, overShare(s.used.inodes, now.FreeInodes, part)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// total is nil until the volume has been measured.
func (s *shares) total() *api.Footprint {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == nil {
		return nil
	}
	var total api.Footprint
	for name := range s.used.bytes {
		total.Bytes += s.used.bytes[name]
		total.Files += s.used.inodes[name]
	}
	return &total
}

func overShare(used map[string]int64, free int64, part float64) (names []string) {
	var total int64
	for _, n := range used {
		total += n
	}
	limit := int64(part * float64(total+free))
	for name, n := range used {
		if total >= limit && n >= limit/int64(len(used)) {
			names = append(names, name)
		}
	}
	return names
}

// HasRoomFor reports whether a namespace may save another pod. One that is leaving cannot wait, and gets more.
func (s *Store) HasRoomFor(namespace string, leaving bool) bool {
	part := crowded
	if leaving {
		part = nearlyFull
	}
	return !slices.Contains(s.shares.over(part), namespace)
}

// Volume returns nil for a cloud's bucket.
func (s *Store) Volume() (*api.Volume, error) {
	now, err := s.bucket.Space()
	if now == nil {
		return nil, err
	}
	return &api.Volume{
		SizeBytes: now.Bytes, FreeBytes: now.FreeBytes, Inodes: now.Inodes, FreeInodes: now.FreeInodes, OverShare: s.shares.over(crowded),
		Archive: s.shares.total(),
	}, nil
}

// Measure keeps the namespaces' shares up to date, and is to be called every few seconds.
// It walks a volume only once that is half full, and then rarely, since writes are counted as they come.
func (s *Store) Measure(ctx context.Context) error {
	volume, err := s.Volume()
	if volume == nil {
		return err
	}
	if volume.FreePart() > 0.5 {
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
	used := &usage{bytes: map[string]int64{}, inodes: map[string]int64{}}
	err = s.bucket.Walk(ctx, "", func(object bucket.Listed) { used.add(object.Key, object.Size) })
	s.shares.set(used, time.Now())
	return err
}

func (s *shares) set(used *usage, at time.Time) {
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
