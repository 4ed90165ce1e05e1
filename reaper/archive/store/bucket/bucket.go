// Package bucket is a folder or a cloud's bucket, behind one interface. It knows nothing of what is stored.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Bucket holds objects by their keys.
type Bucket interface {
	// Put shows the whole object or none of it. Once it has returned, the object outlasts a power cut.
	Put(ctx context.Context, key string, content *io.SectionReader) error
	// Read returns a part of an object, up to its end if length is negative. It fails with ErrAbsent if there is no such object.
	Read(ctx context.Context, key string, offset, length int64) (*Part, error)
	// Remove does not fail if there is no such object.
	Remove(ctx context.Context, key string) error
	// List visits, in any order, the keys that start with a prefix and have no further slash but at their end, as a folder's has.
	List(ctx context.Context, prefix string, visit func(key string)) error
	// Walk visits every object under a folder, with those of one folder next to each other.
	Walk(ctx context.Context, folder string, visit func(Listed)) error
	// Prune removes what is left of folders that may have lost their last object.
	Prune(emptied sets.Set[string])
	// Space returns nil for a bucket that cannot fill up.
	Space() (*Space, error)
}

// Space is that of a volume. One that has no limit on its files has no Inodes.
type Space struct{ Bytes, FreeBytes, Inodes, FreeInodes int64 }

// Part is some of an object. Size and WrittenAt are those of the whole.
type Part struct {
	io.ReadCloser
	Size      int64
	WrittenAt time.Time
}

// Listed is an object that a walk has found.
type Listed struct {
	Key       string
	Size      int64
	WrittenAt time.Time
}

var (
	// ErrFailed marks every error of a bucket that Open or Under has returned.
	ErrFailed = errors.New("the bucket failed")
	// ErrAbsent means that there is no such object.
	ErrAbsent = errors.New("no such object")
	// ErrDenied means that the credentials do not cover a key.
	ErrDenied = errors.New("access denied")
)

// PutBytes is Put for what is in memory.
func PutBytes(ctx context.Context, b Bucket, key string, data []byte) error {
	return b.Put(ctx, key, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// ReadBytes is Read for a part that fits in memory. It also returns the size of the whole.
func ReadBytes(ctx context.Context, b Bucket, key string, offset, length int64) (data []byte, size int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	part, err := b.Read(ctx, key, offset, length)
	if err != nil {
		return nil, 0, err
	}
	defer part.Close()
	data = make([]byte, max(min(length, part.Size-offset), 0))
	_, err = io.ReadFull(part, data)
	return data, part.Size, failed(err)
}

// RemoveAll removes many objects at once. It goes on past a failure, and returns the first.
func RemoveAll(ctx context.Context, b Bucket, keys []string) error {
	var requests errgroup.Group
	requests.SetLimit(RequestsAtOnce)
	emptied := sets.New[string]()
	for _, key := range keys {
		emptied.Insert(path.Dir(key))
		requests.Go(func() error { return b.Remove(ctx, key) })
	}
	defer b.Prune(emptied)
	return requests.Wait()
}

// RequestsAtOnce is for one step of one task. A cloud's bucket is slow to answer, and answers many at once.
const RequestsAtOnce = 64
