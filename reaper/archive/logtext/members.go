package logtext

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// ErrDamaged marks gzip that cannot be unpacked. A failure of its reader or writer is returned as it is.
var ErrDamaged = errors.New("it cannot be unpacked")

// Summary describes a log's text, as its record does.
type Summary struct {
	Size   int64
	Digest string
}

func digestOf(sum hash.Hash) string { return fmt.Sprintf("sha256:%x", sum.Sum(nil)) }

const bufferBytes = 64 << 10

// packer is what one log's compression takes: half a MiB, so it is used again.
type packer struct {
	gzip *gzip.Writer
	// out gathers gzip's writes, which come 250 bytes at a time.
	out        *bufio.Writer
	in, hashed [bufferBytes]byte
}

var packers = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return &packer{gzip: compressor, out: bufio.NewWriterSize(nil, bufferBytes)}
}}

// largeLog is the size from which a log takes one of largePacks. More than one for each core would only take memory.
const largeLog = 1 << 20

var largePacks = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// Pack writes a text of about that size as gzip members, and their index. A large text is opened twice, to be hashed on another core.
func Pack(to io.Writer, open func() io.Reader, size int64) (Summary, error) {
	isLarge := size >= largeLog
	if isLarge {
		largePacks <- struct{}{}
		defer func() { <-largePacks }()
	}
	p, _ := packers.Get().(*packer)
	defer packers.Put(p)
	packed := &countingWriter{Writer: to}
	p.out.Reset(packed)
	sum := sha256.New()
	var hashing errgroup.Group
	var index Index
	sink := io.MultiWriter(p.gzip, &index, sum)
	if isLarge {
		sink = io.MultiWriter(p.gzip, &index)
		hashing.Go(func() error {
			_, err := io.CopyBuffer(sum, onlyReader{open()}, p.hashed[:])
			return err
		})
	}
	text := open()
	var err error
	for n := int64(PieceBytes); n == PieceBytes && err == nil; {
		p.gzip.Reset(p.out)
		n, err = io.CopyBuffer(sink, io.LimitReader(text, PieceBytes), p.in[:])
		err = errors.Join(err, p.gzip.Close(), p.out.Flush())
		index.EndMember(packed.written)
	}
	err = errors.Join(err, index.Append(to), hashing.Wait())
	return Summary{Size: index.Size, Digest: digestOf(sum)}, err
}

// onlyReader hides a WriteTo, which would make a buffer of its own.
type onlyReader struct{ io.Reader }

type countingWriter struct {
	io.Writer
	written int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.Writer.Write(data)
	c.written += int64(n)
	return n, err
}

// Unpacker is CopyPacked or Unpack.
type Unpacker func(to io.Writer, gzipped io.Reader, limit int64) (Summary, error)

// CopyPacked is Pack for a text that is gzipped already. It copies the members as they are, and stops at limit bytes of text.
func CopyPacked(to io.Writer, gzipped io.Reader, limit int64) (Summary, error) {
	var index Index
	summary, err := unpack(io.Discard, io.TeeReader(gzipped, to), limit, &index)
	if err != nil {
		return summary, err
	}
	return summary, index.Append(to)
}

// Unpack writes the text of gzip members, up to limit bytes or to where they are damaged.
func Unpack(to io.Writer, gzipped io.Reader, limit int64) (Summary, error) {
	return unpack(to, gzipped, limit, &Index{})
}

// memberReader reads one gzip member after another, and tells an index where each ends.
type memberReader struct {
	gzip     gzip.Reader
	source   faultReader
	buffered *bufio.Reader
	index    *Index
	buffer   [bufferBytes / 2]byte
}

var memberReaders = sync.Pool{New: func() any { return &memberReader{buffered: bufio.NewReaderSize(nil, bufferBytes)} }}

func unpack(to io.Writer, gzipped io.Reader, limit int64, index *Index) (Summary, error) {
	u, _ := memberReaders.Get().(*memberReader)
	defer memberReaders.Put(u)
	u.source = faultReader{Reader: gzipped}
	u.buffered.Reset(&u.source)
	u.index = index
	sum := sha256.New()
	text := &faultReader{Reader: io.LimitReader(u, limit)}
	var err error
	text.fault = u.nextMember()
	if text.fault == nil {
		_, err = io.CopyBuffer(io.MultiWriter(to, sum), text, u.buffer[:])
	}
	summary := Summary{Size: text.read, Digest: digestOf(sum)}
	switch {
	case u.source.fault != nil:
		return summary, u.source.fault
	case text.fault != nil:
		return summary, fmt.Errorf("%w: %w", ErrDamaged, text.fault)
	}
	return summary, err
}

func (u *memberReader) nextMember() error {
	err := u.gzip.Reset(u.buffered)
	u.gzip.Multistream(false)
	return err
}

func (u *memberReader) Read(into []byte) (int, error) {
	n, err := u.gzip.Read(into)
	_, _ = u.index.Write(into[:n]) // It only counts.
	if errors.Is(err, io.EOF) {
		u.index.EndMember(u.source.read - int64(u.buffered.Buffered()))
		err = u.nextMember()
	}
	return n, err
}

// faultReader remembers its reader's failure, so that this can be told from a failure of whatever reads it.
type faultReader struct {
	io.Reader
	fault error
	read  int64
}

func (f *faultReader) Read(into []byte) (int, error) {
	n, err := f.Reader.Read(into)
	f.read += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		f.fault = err
	}
	return n, err
}
