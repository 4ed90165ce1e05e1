package archiver

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// packer is what one log's compression takes: half a MiB, so it is used again.
type packer struct {
	gzip *gzip.Writer
	// out gathers gzip's writes, which come 250 bytes at a time.
	out        *bufio.Writer
	in, hashed []byte
}

var packers = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return &packer{gzip: compressor, out: bufio.NewWriterSize(nil, 64<<10), in: make([]byte, 64<<10), hashed: make([]byte, 64<<10)}
}}

// largeLog is the size from which a log takes one of largePacks. More than one for each core would only take memory.
const largeLog = 1 << 20

var largePacks = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// upload stores a text from the spool, and fills in the log's size and digest.
func (a *Archiver) upload(ctx context.Context, to destination, log archive.Log, text *scratch.Text) (archive.Log, error) {
	kept, err := text.Kept()
	if err != nil {
		return log, err
	}
	packed := a.config.Spool.NewBuffer(to.namespace)
	defer packed.Close()
	log.Omitted = kept.Omitted()
	log.Size, log.Digest, err = pack(packed, kept, text.Size() >= largeLog)
	if err != nil {
		return log, fmt.Errorf("compress a log in the spool: %w", err)
	}
	return log, a.config.Store.AddLog(ctx, to.folder, log, packed.Content())
}

func pack(to *scratch.Buffer, kept scratch.Kept, large bool) (size int64, digest string, err error) {
	if large {
		largePacks <- struct{}{}
		defer func() { <-largePacks }()
	}
	p, _ := packers.Get().(*packer)
	defer packers.Put(p)
	p.out.Reset(to)
	hash := sha256.New()
	var hashing errgroup.Group
	var index logtext.Index
	sink := io.MultiWriter(p.gzip, &index, hash)
	if large {
		sink = io.MultiWriter(p.gzip, &index)
		hashing.Go(func() error {
			_, err := io.CopyBuffer(hash, onlyReader{kept.Reader()}, p.hashed)
			return err
		})
	}
	text := kept.Reader()
	for n := int64(logtext.PieceBytes); n == logtext.PieceBytes && err == nil; {
		p.gzip.Reset(p.out)
		n, err = io.CopyBuffer(sink, io.LimitReader(text, logtext.PieceBytes), p.in)
		err = errors.Join(err, p.gzip.Close(), p.out.Flush())
		index.EndMember(to.Content().Size())
	}
	err = errors.Join(err, index.Append(to), hashing.Wait())
	return index.Size, digestOf(hash), err
}

func digestOf(sum hash.Hash) string { return fmt.Sprintf("sha256:%x", sum.Sum(nil)) }

// onlyReader hides a WriteTo, which would make a buffer of its own.
type onlyReader struct{ io.Reader }

// mergeStored gives a capture what the bucket has of its log already, so that the upload loses none of that.
func (a *Archiver) mergeStored(ctx context.Context, to destination, c *capture, old archive.Log) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	object, err := a.config.Store.Read(ctx, to.folder.Log(old))
	if store.IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer object.Close()
	r := reading{text: a.config.Spool.NewText(to.namespace, a.config.MaxLogBytes), end: endShort}
	r.text.AddOmitted(old.Omitted)
	if old.State != archive.Partial {
		r.end = endUnchecked
	}
	if err := unpack(r.text, object); err != nil {
		r.text.Close()
		return err
	}
	return c.merge(r)
}

// unpack keeps what it can of an object that is damaged, since no retry would mend that.
func unpack(to io.Writer, object io.Reader) error {
	source := &faultNoter{Reader: object}
	text, err := gzip.NewReader(source)
	if err == nil {
		_, _ = io.Copy(to, onlyReader{text})
	}
	if source.fault != nil {
		return fmt.Errorf("%w: %w", store.ErrBucket, source.fault)
	}
	return nil
}

// faultNoter tells a failure of a source from one of what it holds.
type faultNoter struct {
	io.Reader
	fault error
	read  int64
}

func (f *faultNoter) Read(into []byte) (int, error) {
	n, err := f.Reader.Read(into)
	f.read += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		f.fault = err
	}
	return n, err
}
