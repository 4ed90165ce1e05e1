package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// A listing is gzipped text: a header line, and then rows, newest first. The journal's objects have the same form.
const (
	listingMagic  = "podlapse-listing"
	listingSuffix = ".tsv.gz"
	// maxListing is the size of the text from which a listing is split.
	maxListing = 4 << 20
	// maxListingObject bounds what is read of an object that claims to be one.
	maxListingObject = 32 << 20
)

// listing is what the key of one says. Its rows are all of one namespace and one day.
type listing struct {
	key            string
	newest, oldest position
	// savedAt is the earliest of its rows'.
	savedAt int64
	// size is that of its text.
	size int64
	// sum is nil if the key has none.
	sum *Sum
}

const listingLayout = "%s_%x_%x_%d_%d_%s_%s" + listingSuffix

// listingOf takes rows in their order.
func listingOf(namespace archive.Namespace, rows []row) listing {
	l := listing{newest: rows[0].position, oldest: rows[len(rows)-1].position, savedAt: rows[0].savedAt}
	for _, r := range rows {
		l.savedAt = min(l.savedAt, r.savedAt)
		l.size += int64(r.size())
	}
	l.sum = new(sumOfRows(sourceOf(rows)))
	day := l.newest.time().Format(time.DateOnly)
	name := fmt.Sprintf(listingLayout, day, uint64(l.newest), uint64(l.oldest), l.savedAt, l.size, l.sum.inKey(), nonce())
	l.key = namespace.Listings() + name
	return l
}

func parseListingKey(key string) (_ listing, ok bool) {
	name, isListing := strings.CutSuffix(path.Base(key), listingSuffix)
	parts := strings.Split(name, "_")
	if !isListing || len(parts) < 6 {
		return listing{}, false
	}
	newest, newestErr := strconv.ParseUint(parts[1], 16, 64)
	oldest, oldestErr := strconv.ParseUint(parts[2], 16, 64)
	savedAt, savedAtErr := strconv.ParseInt(parts[3], 10, 64)
	size, sizeErr := strconv.ParseInt(parts[4], 10, 64)
	l := listing{key: key, newest: position(newest), oldest: position(oldest), savedAt: savedAt, size: size, sum: parseSum(parts[5])}
	return l, errors.Join(newestErr, oldestErr, savedAtErr, sizeErr) == nil && newest >= oldest && size >= 0
}

func (s *Store) listingsOf(ctx context.Context, namespace archive.Namespace) (found []listing, err error) {
	err = s.bucket.List(ctx, namespace.Listings(), func(key string) {
		if l, ok := parseListingKey(key); ok {
			found = append(found, l)
		}
	})
	return found, err
}

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return compressor
}}

// encodeListing puts the digests of all the rows' owners in the header, so that a search by owner reads only the start of most listings.
func encodeListing(rows []row) ([]byte, error) {
	owners := sets.New[string]()
	for _, r := range rows {
		for i := 0; i+ownerDigestLength <= len(r.owners); i += ownerDigestLength {
			owners.Insert(r.owners[i : i+ownerDigestLength])
		}
	}
	var packed bytes.Buffer
	compressor, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	_, err := fmt.Fprintf(compressor, "%s\t%d\t%s\n", listingMagic, formatVersion, strings.Join(sets.List(owners), " "))
	err = errors.Join(err, compressor.Flush())
	var line []byte
	for _, r := range rows {
		line = r.appendTo(line[:0])
		_, writeErr := compressor.Write(line)
		err = cmp.Or(err, writeErr)
	}
	err = errors.Join(err, compressor.Close())
	return packed.Bytes(), err
}

func readListing(ctx context.Context, b bucket.Bucket, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	part, err := b.Read(ctx, key, 0, -1)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	packed := make([]byte, min(part.Size, maxListingObject))
	if _, err := io.ReadFull(part, packed); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBucket, err)
	}
	return packed, nil
}

// unpacker takes about 100 KiB, and a quiet namespace's listing has under one. A scan of all namespaces reads thousands.
type unpacker struct {
	packed bytes.Reader
	text   gzip.Reader
	lines  *bufio.Reader
}

var unpackers = sync.Pool{New: func() any { return &unpacker{lines: bufio.NewReaderSize(nil, 32<<10)} }}

// listingReader streams the rows of a listing.
type listingReader struct {
	*unpacker
	// owners has the digests from the header.
	owners string
	// err is why the rows ended early. It wraps ErrUnreadable.
	err error
}

// close must follow the last call of next. The rows, owners and err stay valid.
func (l *listingReader) close() {
	l.packed.Reset(nil)
	unpackers.Put(l.unpacker)
	l.unpacker = nil
}

func newListingReader(packed []byte) *listingReader {
	l := &listingReader{}
	l.unpacker, _ = unpackers.Get().(*unpacker)
	l.packed.Reset(packed)
	if err := l.text.Reset(&l.packed); err != nil {
		l.fail(err)
		return l
	}
	l.lines.Reset(&l.text)
	header, err := l.lines.ReadString('\n')
	fields := strings.Split(header, "\t")
	if err != nil || len(fields) < 3 || fields[0] != listingMagic {
		l.fail(errors.New("it has no header"))
		return l
	}
	if fields[1] != strconv.Itoa(formatVersion) {
		l.fail(archive.ErrLaterFormat)
	}
	l.owners = fields[2]
	return l
}

func (l *listingReader) fail(err error) { l.err = fmt.Errorf("%w: a listing: %w", ErrUnreadable, err) }

func (l *listingReader) next() (_ row, ok bool) {
	if l.err != nil {
		return row{}, false
	}
	line, err := l.lines.ReadString('\n')
	if errors.Is(err, io.EOF) && line == "" {
		return row{}, false
	}
	r, ok := parseRow(line)
	if err != nil || !ok {
		l.fail(cmp.Or(err, errors.New("a row is malformed")))
		return row{}, false
	}
	return r, true
}

// decodeListing returns no rows of one that is damaged, since its checksum covers them all.
func decodeListing(packed []byte) (rows []row, err error) {
	reader := newListingReader(packed)
	defer reader.close()
	for r, ok := reader.next(); ok; r, ok = reader.next() {
		rows = append(rows, r)
	}
	if reader.err != nil {
		return nil, reader.err
	}
	return rows, nil
}
