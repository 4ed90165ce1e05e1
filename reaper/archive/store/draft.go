package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zip"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
)

// A log is an object of its own if it is large, or if its copy is. So the buffer stays small, and any cloud takes a copy in one request.
const (
	maxLogInside  = 8 << 20
	maxLogsInside = 32 << 20
)

// Buffer holds a copy while it is put together.
type Buffer interface {
	io.Writer
	Content() *io.SectionReader
}

// MemoryBuffer is a Buffer for a small copy.
type MemoryBuffer struct{ bytes.Buffer }

// Content implements Buffer.
func (m *MemoryBuffer) Content() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(m.Bytes()), 0, int64(m.Len()))
}

// Draft is a copy that no one can see yet.
type Draft struct {
	store  *Store
	object archive.Object
	buffer Buffer
	zip    *zip.Writer
	inside int64
	beside map[string]string
	// besideBytes is the size of the logs in beside.
	besideBytes int64
}

// NewDraft takes an empty buffer, which stays the caller's.
func (s *Store) NewDraft(object archive.Object, buffer Buffer) *Draft {
	return &Draft{store: s, object: object, buffer: buffer, zip: zip.NewWriter(buffer)}
}

// AddLog takes a log that is gzipped already, with the number that the record will give it.
func (d *Draft) AddLog(ctx context.Context, log archive.Log, gzipped *io.SectionReader) error {
	if gzipped.Size() > maxLogInside || d.inside+gzipped.Size() > maxLogsInside {
		return d.addBeside(ctx, log, gzipped)
	}
	d.inside += gzipped.Size()
	file, err := d.zip.CreateHeader(&zip.FileHeader{Name: logFile(log), Method: zip.Store, Modified: log.FinishedAt})
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, gzipped, gzipped.Size())
	return err
}

func (d *Draft) addBeside(ctx context.Context, log archive.Log, gzipped *io.SectionReader) error {
	end := nonce() + archive.LogSuffix
	if d.beside == nil {
		d.beside = map[string]string{}
	}
	d.beside[logFile(log)] = end
	d.besideBytes += gzipped.Size()
	return d.store.putCounted(ctx, d.object.Prefix()+end, gzipped)
}

// Contents is all of a copy but its logs.
type Contents struct {
	Record   *archive.Record
	Manifest []byte
	Events   []archive.Event
	// Env may be nil.
	Env *archive.EnvDigests
	End merge.End
	// Replaces has the IDs of the copies that may be removed once this one is in the index.
	Replaces []string
	// SavedAt is zero for now.
	SavedAt  time.Time
	Imported bool
}

// Put writes the copy with one request. It can then be found by its name, and after Index in any other way.
func (d *Draft) Put(ctx context.Context, contents Contents) (*Copy, error) {
	record := *contents.Record
	record.EventCount = len(contents.Events)
	if record.Object() != d.object || !record.HasValidKeys() {
		return nil, fmt.Errorf("the record of %s has no key", record.Ref())
	}
	c := &Copy{bucket: d.store.bucket, Record: &record, Header: Header{
		Version: formatVersion, SavedAt: cmp.Or(contents.SavedAt, d.store.now()).UTC(),
		End: contents.End, Replaces: contents.Replaces, Beside: d.beside, BesideBytes: d.besideBytes, Imported: contents.Imported,
	}}
	digest, err := d.finish(c, contents)
	if err != nil {
		return nil, fmt.Errorf("put a copy together: %w", err)
	}
	id := archive.CopyID(record.FinishedAt, digest)
	if record.Erased != nil {
		id = archive.TombstoneID(record.FinishedAt)
	}
	c.Key, _ = archive.ParseCopyKey(d.object.Prefix() + id + archive.CopySuffix)
	c.Bytes = d.buffer.Content().Size() + d.besideBytes
	return c, d.store.putCounted(ctx, c.Key.String(), d.buffer.Content())
}

// finish returns a digest of the small files, which have the logs' digests. They come last, so that one read has them with the directory.
func (d *Draft) finish(c *Copy, contents Contents) (digest [sha256.Size]byte, err error) {
	sum := sha256.New()
	add := func(name string, data []byte) {
		sum.Write(data)
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: c.Header.SavedAt}
		if len(data) < leastDeflated {
			header.Method = zip.Store
		}
		file, createErr := d.zip.CreateHeader(header)
		if createErr == nil {
			_, createErr = file.Write(data)
		}
		err = errors.Join(err, createErr)
	}
	addJSON := func(name string, value any) {
		data, encodeErr := json.Marshal(value)
		err = errors.Join(err, encodeErr)
		add(name, data)
	}
	add(manifestFile, contents.Manifest)
	if len(contents.Events) > 0 {
		addJSON(eventsFile, contents.Events)
	}
	if contents.Env != nil {
		addJSON(envFile, contents.Env)
	}
	addJSON(recordFile, c.Record)
	addJSON(headerFile, c.Header)
	return [sha256.Size]byte(sum.Sum(nil)), errors.Join(err, d.zip.Close())
}

// leastDeflated is the size below which compression saves too little for its time.
const leastDeflated = 1 << 10

func (s *Store) putCounted(ctx context.Context, key string, content *io.SectionReader) error {
	if err := s.bucket.Put(ctx, key, content); err != nil {
		return err
	}
	s.shares.add(key, content.Size())
	return nil
}
