package format1

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// maxSmallFile bounds the memory that a record, a manifest or the Events may take.
const maxSmallFile = 4 << 20

// Contents reads all but the logs. It fails with store.ErrUnreadable for what is damaged, or of a later format.
func (f *Folder) Contents(ctx context.Context, b bucket.Bucket) (contents store.Contents, err error) {
	// Not every list gives the parts of a second, and the same source must make the same key.
	contents.SavedAt = f.WrittenAt().Truncate(time.Second).UTC()
	contents.Record, err = f.record(ctx, b)
	if err != nil {
		return contents, err
	}
	contents.Manifest, err = f.readSmall(ctx, b, manifestFile)
	if err != nil {
		return contents, err
	}
	contents.End, err = endOf(contents)
	if err != nil {
		return contents, err
	}
	contents.Events, err = f.events(ctx, b, contents.Record)
	return contents, err
}

func (f *Folder) record(ctx context.Context, b bucket.Bucket) (*archive.Record, error) {
	data, err := f.readSmall(ctx, b, recordFile)
	if err != nil {
		return nil, err
	}
	record, err := archive.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnreadable, err)
	}
	// Rights go by the namespace.
	if !record.HasValidKeys() || KeyOf(record.Object()) != f.Key {
		return nil, fmt.Errorf("%w: its record is another's", store.ErrUnreadable)
	}
	return record, nil
}

// endOf cannot tell whether an end was a guess, which format 1 did not keep.
func endOf(contents store.Contents) (end merge.End, err error) {
	var pod corev1.Pod
	if contents.Record.IsRun() {
		err = json.Unmarshal(contents.Manifest, &struct{}{})
	} else {
		err = json.Unmarshal(contents.Manifest, &pod)
	}
	if err != nil {
		return end, fmt.Errorf("%w: its manifest: %w", store.ErrUnreadable, err)
	}
	return merge.EndOf(&pod, false), nil
}

// events also takes those of a later save that was interrupted before its record.
func (f *Folder) events(ctx context.Context, b bucket.Bucket, record *archive.Record) (events []archive.Event, err error) {
	if record.EventCount == 0 && !f.has(eventsFile) {
		return nil, nil
	}
	data, err := f.readSmall(ctx, b, eventsFile)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &events); err != nil {
		return nil, fmt.Errorf("%w: its Events: %w", store.ErrUnreadable, err)
	}
	return events, nil
}

func (f *Folder) readSmall(ctx context.Context, b bucket.Bucket, name string) ([]byte, error) {
	data, size, err := bucket.ReadBytes(ctx, b, f.Key+name, 0, maxSmallFile)
	switch {
	case errors.Is(err, bucket.ErrAbsent):
		return nil, missing(name)
	case err == nil && size > maxSmallFile:
		return nil, fmt.Errorf("%w: its %s is too large", store.ErrUnreadable, name)
	}
	return data, err
}

func missing(name string) error { return fmt.Errorf("%w: it has no %s", store.ErrUnreadable, name) }

// OpenLog returns a log of the folder's record, still gzipped, and the size of that.
func (f *Folder) OpenLog(ctx context.Context, b bucket.Bucket, log archive.Log) (_ io.ReadCloser, size int64, err error) {
	name := logFile(log)
	// A name that a damaged record makes up must not lead out of the folder.
	if !f.has(name) {
		return nil, 0, missing(name)
	}
	part, err := b.Read(ctx, f.Key+name, 0, -1)
	if err != nil {
		return nil, 0, err
	}
	return part, part.Size, nil
}
