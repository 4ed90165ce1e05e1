package importer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// maxHeldText bounds the logs that are in the scratch space at once, by the size of their text. A larger one is there alone.
const maxHeldText = 256 << 20

// copier writes originals to the archive. It does not ask for a namespace's share, since a move takes less room than it frees.
type copier struct {
	store   *store.Store
	scratch *scratch.Space
	held    *semaphore.Weighted
}

func newCopier(to *store.Store, space *scratch.Space) *copier {
	return &copier{store: to, scratch: space, held: semaphore.NewWeighted(maxHeldText)}
}

// copy returns a copy in the archive that has been read back and compared. That holds only what the index needs.
// It fails with store.ErrUnreadable or bucket.ErrAbsent only for the original. For what has been erased here it returns nil.
func (c *copier) copy(ctx context.Context, o *original) (*store.Copy, error) {
	saved, err := c.store.Find(ctx, o.Record.Object())
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return nil, err
	}
	if saved != nil && saved.Erased != nil && o.Record.Erased == nil {
		return nil, nil
	}
	if err := c.quote(ctx, o); err != nil {
		return nil, err
	}
	contents := o.Contents
	for _, twin := range twinsOf(saved, o) {
		sums, err := c.eachLog(ctx, o, func(archive.Log, *io.SectionReader) error { return nil })
		if err != nil {
			return nil, err
		}
		err = compare(ctx, twin, o, sums)
		if !errors.Is(err, errDiffers) {
			return forIndex(twin, err)
		}
		contents.Replaces = append(slices.Clone(contents.Replaces), twin.Key.ID)
	}
	return c.write(ctx, o, contents)
}

// quote gives a pod of format 1 its failing line and its signature.
func (c *copier) quote(ctx context.Context, o *original) error {
	log, hasText := diagnose.QuotedAttempt(o.Record)
	if o.folder == nil || !hasText {
		return nil
	}
	_, err := c.useLog(ctx, o, log, func(log archive.Log, gzipped *io.SectionReader) error {
		found, err := failing.FindInPacked(gzipped)
		diagnose.Quote(o.Record, log, found)
		return err
	})
	return err
}

func forIndex(c *store.Copy, err error) (*store.Copy, error) {
	if err != nil {
		return nil, err
	}
	return &store.Copy{Key: c.Key, Header: c.Header, Record: c.Record, Bytes: c.Bytes}, nil
}

// twinsOf returns what an earlier import of the original has written. The key of a copy with a large log is new each time.
func twinsOf(saved *store.Saved, o *original) []*store.Copy {
	if saved == nil {
		return nil
	}
	return slices.DeleteFunc(saved.Copies, func(stored *store.Copy) bool { return !saysTheSame(stored, o) })
}

func (c *copier) write(ctx context.Context, o *original, contents store.Contents) (*store.Copy, error) {
	buffer := c.scratch.NewBuffer(scratchName)
	defer buffer.Close()
	draft := c.store.NewDraft(o.Record.Object(), buffer)
	sums, err := c.eachLog(ctx, o, func(log archive.Log, gzipped *io.SectionReader) error { return draft.AddLog(ctx, log, gzipped) })
	if err != nil {
		return nil, err
	}
	contents.Imported = true
	written, err := draft.Put(ctx, contents)
	if err != nil {
		return nil, err
	}
	buffer.Close()
	stored, err := c.store.CopyAt(ctx, written.Key)
	if err != nil {
		return nil, ofReadBack(err)
	}
	return forIndex(stored, compare(ctx, stored, o, sums))
}

// sum is that of a log's gzipped bytes.
type sum [sha256.Size]byte

func storedLogs(record *archive.Record) []archive.Log {
	return slices.DeleteFunc(merge.LogsOf(record), func(log archive.Log) bool { return !log.Stored() })
}

// eachLog hands on only a log that has the text which the record names. It returns the sums in the order of storedLogs.
func (c *copier) eachLog(ctx context.Context, o *original, use func(archive.Log, *io.SectionReader) error) (sums []sum, err error) {
	for _, log := range storedLogs(o.Record) {
		s, err := c.useLog(ctx, o, log, use)
		if err != nil {
			return nil, err
		}
		sums = append(sums, s)
	}
	return sums, nil
}

func (c *copier) useLog(ctx context.Context, o *original, log archive.Log, use func(archive.Log, *io.SectionReader) error) (sum, error) {
	weight := min(max(log.Size, 0), maxHeldText)
	if err := c.held.Acquire(ctx, weight); err != nil {
		return sum{}, err
	}
	defer c.held.Release(weight)
	buffer := c.scratch.NewBuffer(scratchName)
	defer buffer.Close()
	s, err := readLog(ctx, buffer, log, o.openLog)
	if err != nil {
		return sum{}, err
	}
	if err := checkText(buffer.Content(), log); err != nil {
		return sum{}, fmt.Errorf("%w: the log of %s: %w", store.ErrUnreadable, log.Container, err)
	}
	return s, use(log, buffer.Content())
}

// A read of a log may take leastPatience, and a second for each slowestRate bytes of its text.
const (
	leastPatience = time.Minute
	slowestRate   = 256 << 10
)

// opener returns a log, still gzipped, and the size of that.
type opener func(context.Context, archive.Log) (io.ReadCloser, int64, error)

func readLog(ctx context.Context, to io.Writer, log archive.Log, open opener) (sum, error) {
	ctx, cancel := context.WithTimeout(ctx, leastPatience+time.Duration(min(max(log.Size, 0), 1<<40)/slowestRate)*time.Second)
	defer cancel()
	gzipped, size, err := open(ctx, log)
	if err != nil {
		return sum{}, err
	}
	defer gzipped.Close()
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(to, hash), gzipped, size)
	return sum(hash.Sum(nil)), err
}

var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// checkText finds a log that is cut short, and one that another save wrote over that of the record.
func checkText(gzipped io.Reader, log archive.Log) error {
	text := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(text)
	if err := text.Reset(gzipped); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, text); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != log.Digest {
		return errors.New("it is not the one that the record names")
	}
	return nil
}
