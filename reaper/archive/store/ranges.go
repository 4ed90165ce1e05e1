package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// rangeReader reads a part of an object, with one request after each seek.
type rangeReader struct {
	ctx         context.Context
	bucket      bucket.Bucket
	key         string
	start, size int64
	position    int64
	// part is nil after a seek.
	part *bucket.Part
}

// openRange takes a negative size for a whole object.
func openRange(ctx context.Context, b bucket.Bucket, key string, start, size int64) (*Object, error) {
	part, err := b.Read(ctx, key, start, size)
	if err != nil {
		return nil, err
	}
	if size < 0 {
		size = part.Size
	}
	return &Object{ReadSeekCloser: &rangeReader{ctx: ctx, bucket: b, key: key, start: start, size: size, part: part}, Size: size}, nil
}

func (r *rangeReader) Read(into []byte) (n int, err error) {
	if r.position >= r.size {
		return 0, io.EOF
	}
	if r.part == nil {
		r.part, err = r.bucket.Read(r.ctx, r.key, r.start+r.position, r.size-r.position)
	}
	if err != nil {
		return 0, err
	}
	n, err = r.part.Read(into)
	r.position += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fmt.Errorf("%w: %w", ErrBucket, err)
	}
	return n, err
}

func (r *rangeReader) Seek(offset int64, whence int) (int64, error) {
	position := map[int]int64{io.SeekCurrent: r.position, io.SeekEnd: r.size}[whence] + offset
	if position < 0 {
		return 0, fs.ErrInvalid
	}
	if position != r.position {
		_ = r.Close() // Nothing was written, so nothing is lost.
		r.position = position
	}
	return position, nil
}

func (r *rangeReader) Close() error {
	part := r.part
	r.part = nil
	if part == nil {
		return nil
	}
	return part.Close()
}
