package store

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// Most copies come whole with the first request. A larger one is read in blocks, and its logs by their ranges.
	firstRead = 128 << 10
	blockSize = 64 << 10
	// maxSmallFile bounds the memory that a record, a manifest or the Events may take.
	maxSmallFile = 16 << 20
)

// zipFile reads a zip in a bucket. It is safe for concurrent use.
type zipFile struct {
	files *zip.Reader
	// mu guards source, whose context changes with the caller.
	mu     sync.Mutex
	source *blocks
}

func openZip(ctx context.Context, b bucket.Bucket, key string) (*zipFile, error) {
	start, size, err := bucket.ReadBytes(ctx, b, key, 0, firstRead)
	if err != nil {
		return nil, err
	}
	z := &zipFile{source: &blocks{bucket: b, key: key, size: size, start: start}}
	err = z.with(ctx, func() (err error) {
		z.files, err = zip.NewReader(z.source, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	return z, nil
}

// with tells a failure of the bucket from a zip that is damaged.
func (z *zipFile) with(ctx context.Context, read func() error) error {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.source.ctx = ctx
	z.source.fault = nil
	err := read()
	switch {
	case err == nil:
		return nil
	case z.source.fault != nil:
		return z.source.fault
	}
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}

func (z *zipFile) find(name string) (*zip.File, error) {
	i := slices.IndexFunc(z.files.File, func(f *zip.File) bool { return f.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("it has no %s", name)
	}
	return z.files.File[i], nil
}

func (z *zipFile) readFile(ctx context.Context, name string) (data []byte, err error) {
	err = z.with(ctx, func() error {
		file, err := z.find(name)
		if err != nil {
			return err
		}
		if file.UncompressedSize64 > maxSmallFile {
			return fmt.Errorf("its %s is too large", name)
		}
		content, err := file.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		data, err = io.ReadAll(content)
		return err
	})
	return data, err
}

// openStored is for a file that the zip has not compressed, and which has checksums of its own.
func (z *zipFile) openStored(ctx context.Context, name string) (*Object, error) {
	var offset, size int64
	err := z.with(ctx, func() error {
		file, err := z.find(name)
		if err != nil {
			return err
		}
		size = int64(file.CompressedSize64)
		offset, err = file.DataOffset()
		if err == nil && (size <= 0 || size > z.source.size-offset) {
			return zip.ErrFormat
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if offset+size <= int64(len(z.source.start)) {
		return ObjectOf(z.source.start[offset : offset+size]), nil
	}
	return openRange(ctx, z.source.bucket, z.source.key, offset, size)
}

// blocks is an io.ReaderAt that keeps an object's start, and the block that it fetched last.
type blocks struct {
	ctx    context.Context
	bucket bucket.Bucket
	key    string
	size   int64
	fault  error

	start, block []byte
	blockAt      int64
}

func (b *blocks) ReadAt(into []byte, offset int64) (int, error) {
	if offset < 0 || offset >= b.size {
		return 0, io.EOF
	}
	end := min(offset+int64(len(into)), b.size)
	if end <= int64(len(b.start)) {
		return bytes.NewReader(b.start).ReadAt(into, offset)
	}
	if offset < b.blockAt || end > b.blockAt+int64(len(b.block)) {
		// The last block has the directory, and the small files before that.
		b.blockAt = max(min(offset, b.size-blockSize), 0)
		b.block, _, b.fault = bucket.ReadBytes(b.ctx, b.bucket, b.key, b.blockAt, max(end-b.blockAt, blockSize))
	}
	if b.fault != nil {
		b.block = nil
		return 0, b.fault
	}
	return bytes.NewReader(b.block).ReadAt(into, offset-b.blockAt)
}
