// Package store is the bucket: writing, finding and expiring saved pods.
package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive"
)

// Store is the bucket.
type Store struct {
	bucket bucket
	// former is nil unless the bucket's URL has a path.
	former  *former
	shares  shares
	touched touched
	// clock is nil but in tests.
	clock func() time.Time
}

func (s *Store) now() time.Time {
	if s.clock != nil {
		return s.clock()
	}
	return time.Now()
}

// ErrUnreadable marks a record that is damaged, or of a later format.
var ErrUnreadable = errors.New("the record cannot be read")

// maxSmallObject bounds the memory that a record or an index entry may take.
const maxSmallObject = 4 << 20

func (s *Store) put(ctx context.Context, key string, content *io.SectionReader) error {
	if err := s.bucket.put(ctx, key, content); err != nil {
		return bucketError(err)
	}
	s.shares.add(key, content.Size())
	return nil
}

func (s *Store) putBytes(ctx context.Context, key string, data []byte) error {
	return s.put(ctx, key, sectionOf(data))
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// AddLog writes a log that is gzipped already. No one sees it until Add has written a record that names it.
func (s *Store) AddLog(ctx context.Context, pod archive.Folder, log archive.Log, gzipped *io.SectionReader) error {
	return s.put(ctx, pod.Log(log), gzipped)
}

// Add writes the manifest, the Events and the indexes of a run, or of a pod whose logs are stored, and last its record.
func (s *Store) Add(ctx context.Context, record *archive.Record, manifest []byte, events []archive.Event) error {
	record.EventCount = len(events)
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	var writes errgroup.Group
	writes.Go(func() error { return s.putBytes(ctx, record.Folder().Manifest(), manifest) })
	writes.Go(func() error { return s.addEvents(ctx, record.Folder(), events) })
	writes.Go(func() error { return s.noteSave(ctx, record) })
	for _, key := range record.IndexKeys() {
		writes.Go(func() error { return s.putBytes(ctx, key, []byte(record.NameInCollection())) })
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	if err := s.putBytes(ctx, record.Folder().Record(), encoded); err != nil {
		return err
	}
	return bucketError(s.bucket.syncNames(string(record.Folder())))
}

func (s *Store) addEvents(ctx context.Context, object archive.Folder, events []archive.Event) error {
	if len(events) == 0 {
		return nil
	}
	encoded, err := json.Marshal(events)
	if err != nil {
		return err
	}
	return s.putBytes(ctx, object.Events(), encoded)
}

// Events returns those that are stored with a record, which may be nil.
func (s *Store) Events(ctx context.Context, record *archive.Record) (events []archive.Event, err error) {
	if record == nil || record.EventCount == 0 {
		return nil, nil
	}
	data, err := s.readSmall(ctx, record.Folder().Events())
	if err != nil && !IsAbsent(err) {
		return nil, err
	}
	if err := json.Unmarshal(data, &events); err != nil {
		return nil, fmt.Errorf("%w: its Events: %w", ErrUnreadable, err)
	}
	return events, nil
}

// Manifest returns that of a pod or a run.
func (s *Store) Manifest(ctx context.Context, object archive.Folder) ([]byte, error) {
	return s.readSmall(ctx, object.Manifest())
}

// Read opens an object.
func (s *Store) Read(ctx context.Context, key string) (*Object, error) {
	buckets, err := s.readable(ctx)
	if err != nil {
		return nil, err
	}
	var object *Object
	for _, b := range buckets {
		object, err = b.open(ctx, key)
		if !errors.Is(err, errAbsent) {
			break
		}
	}
	return object, bucketError(err)
}

// IsAbsent reports whether Read failed because there is no such object.
func IsAbsent(err error) bool { return errors.Is(err, errAbsent) }

func (s *Store) readSmall(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultPatience)
	defer cancel()
	object, err := s.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data := make([]byte, min(max(object.Size, 0), maxSmallObject))
	_, err = io.ReadFull(object, data)
	return data, bucketError(err)
}

// Record returns nil for a pod that has none.
func (s *Store) Record(ctx context.Context, pod archive.Folder) (*archive.Record, error) {
	data, err := s.readSmall(ctx, pod.Record())
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	record, err := archive.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return record, nil
}

// Folders returns the prefixes directly under prefix, the last in order first.
func (s *Store) Folders(ctx context.Context, prefix string) ([]string, error) {
	buckets, err := s.readable(ctx)
	if err != nil {
		return nil, err
	}
	return folders(ctx, prefix, buckets...)
}
