package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// formatVersion is that of the copies and the listings which this release writes.
const formatVersion = 2

// The files in a copy, besides its logs.
const (
	headerFile   = "copy.json"
	recordFile   = "record.json"
	manifestFile = "manifest.json"
	eventsFile   = "events.json"
	envFile      = "env.json"
)

// logFile has a number, unless the log is from a release that gave none.
func logFile(log archive.Log) string {
	switch {
	case log.Attempt > 0:
		return fmt.Sprintf("logs/%s.%d%s", log.Container, log.Attempt, archive.LogSuffix)
	case log.Previous:
		return "logs/" + log.Container + ".previous" + archive.LogSuffix
	}
	return "logs/" + log.Container + archive.LogSuffix
}

// Header is what a copy says of itself.
type Header struct {
	Version int `json:"v"`
	// SavedAt is when its retention began.
	SavedAt time.Time `json:"savedAt"`
	End     merge.End `json:"end,omitzero"`
	// Replaces has the IDs of the copies of which this one has all that is of use.
	Replaces []string `json:"replaces,omitempty"`
	// Beside has, for the file of each log that is an object of its own, the end of that object's key.
	Beside map[string]string `json:"beside,omitempty"`
	// BesideBytes is the size of those objects.
	BesideBytes int64 `json:"besideBytes,omitempty"`
	// Imported says that it came from another place or format.
	Imported bool `json:"imported,omitempty"`
}

// Copy is one object that holds a pod or a run. It is safe for concurrent use.
type Copy struct {
	Key    archive.CopyKey
	Header Header
	Record *archive.Record
	// Bytes is the size of its objects.
	Bytes int64

	// retained is from the header, unless the copy comes from the index, which knows better.
	retained retained
	bucket   bucket.Bucket
	mu       sync.Mutex
	// file is nil until it is needed.
	file *zipFile
}

// decodeCopy fails with ErrUnreadable.
func decodeCopy(b bucket.Bucket, key archive.CopyKey, header, record []byte) (*Copy, error) {
	c := &Copy{Key: key, bucket: b}
	var version struct{ V int }
	if json.Unmarshal(header, &version) == nil && version.V > formatVersion {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, archive.ErrLaterFormat)
	}
	var err error
	c.Record, err = archive.Decode(record)
	if err := errors.Join(err, json.Unmarshal(header, &c.Header)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	// Rights go by the key's namespace.
	if c.Record.Object().Prefix() != key.Prefix {
		return nil, fmt.Errorf("%w: its record is another's", ErrUnreadable)
	}
	c.retained.since = c.Header.SavedAt
	return c, nil
}

// readCopy fails with bucket.ErrAbsent, with ErrUnreadable, or by the bucket.
func readCopy(ctx context.Context, b bucket.Bucket, key archive.CopyKey) (*Copy, error) {
	file, err := openZip(ctx, b, key.String())
	if err != nil {
		return nil, err
	}
	header, err := file.readFile(ctx, headerFile)
	if err != nil {
		return nil, err
	}
	record, err := file.readFile(ctx, recordFile)
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, err
	}
	// A later format may have no such record, which its header then explains.
	c, err := decodeCopy(b, key, header, record)
	if err != nil {
		return nil, err
	}
	c.file = file
	c.Bytes = file.source.size + c.Header.BesideBytes
	return c, nil
}

func (c *Copy) open(ctx context.Context) (_ *zipFile, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		c.file, err = openZip(ctx, c.bucket, c.Key.String())
	}
	return c.file, err
}

// Exists asks the bucket, since a copy can be replaced and removed after it was read.
func (c *Copy) Exists(ctx context.Context) (bool, error) {
	_, _, err := bucket.ReadBytes(ctx, c.bucket, c.Key.String(), 0, 1)
	return err == nil, IgnoreAbsent(err)
}

// keys returns those of the copy's objects.
func (c *Copy) keys() []string {
	keys := []string{c.Key.String()}
	for _, end := range c.Header.Beside {
		// A key that a damaged header makes up must not lead to another's object.
		if !strings.Contains(end, "/") && strings.HasSuffix(end, archive.LogSuffix) {
			keys = append(keys, c.Key.Prefix+end)
		}
	}
	return keys
}

// Manifest returns that of the pod or run.
func (c *Copy) Manifest(ctx context.Context) ([]byte, error) {
	file, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	return file.readFile(ctx, manifestFile)
}

// Events returns those that were saved with it.
func (c *Copy) Events(ctx context.Context) (events []archive.Event, err error) {
	if c.Record.EventCount == 0 {
		return nil, nil
	}
	file, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	data, err := file.readFile(ctx, eventsFile)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &events); err != nil {
		return nil, fmt.Errorf("%w: its Events: %w", ErrUnreadable, err)
	}
	return events, nil
}

// Env returns nil for a copy that has none, or none that can be read.
func (c *Copy) Env(ctx context.Context) (env *archive.EnvDigests, err error) {
	file, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	data, err := file.readFile(ctx, envFile)
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, err
	}
	if json.Unmarshal(data, &env) != nil {
		return nil, nil //nolint:nilerr // Damaged digests cost the comparison of values, and not the whole answer.
	}
	return env, nil
}

// Object is a stored log, still gzipped, or another file that is open for reading.
type Object struct {
	io.ReadSeekCloser
	Size int64
}

// ObjectOf is for what is in memory.
func ObjectOf(data []byte) *Object {
	return &Object{ReadSeekCloser: inMemory{bytes.NewReader(data)}, Size: int64(len(data))}
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// OpenLog takes a log of the copy's own record.
func (c *Copy) OpenLog(ctx context.Context, log archive.Log) (*Object, error) {
	key := c.Key.Prefix + c.Header.Beside[logFile(log)]
	if slices.Contains(c.keys(), key) {
		return openRange(ctx, c.bucket, key, 0, -1)
	}
	file, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	return file.openStored(ctx, logFile(log))
}
