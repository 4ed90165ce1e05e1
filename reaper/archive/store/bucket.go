package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// bucket is a folder, or a cloud's bucket under a prefix.
type bucket interface {
	// put shows the whole object or none of it.
	put(ctx context.Context, key string, content *io.SectionReader) error
	// open fails with errAbsent if there is no such object.
	open(ctx context.Context, key string) (*Object, error)
	// remove does not fail if there is no such object.
	remove(ctx context.Context, key string) error
	// children visits what lies directly under a prefix. A folder's key ends in a slash.
	children(ctx context.Context, prefix string, visit func(key string)) error
	// walk visits every object under a prefix, with those of one folder next to each other.
	walk(ctx context.Context, prefix string, visit func(listed)) error
	// syncNames makes the objects that were put directly under a prefix outlast a power cut.
	syncNames(prefix string) error
	// prune removes what is left of folders that may have lost their last object.
	prune(emptied sets.Set[string])
	// space returns nil for a bucket that cannot fill up.
	space() (*space, error)
}

// space is that of a volume, in bytes.
type space struct{ size, free int64 }

// Object is a stored object that is open for reading.
type Object struct {
	io.ReadSeekCloser
	Size int64
}

type listed struct {
	key       string
	size      int64
	writtenAt time.Time
}

// ErrBucket marks a failure that says nothing of the pod, and so is never a reason to give up on its log.
var ErrBucket = errors.New("the bucket failed")

var (
	errAbsent = errors.New("no such object")
	errDenied = errors.New("access denied")
)

func bucketError(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBucket, err)
	}
	return nil
}

// folders returns the prefixes directly under prefix, in all the buckets, the last in order first.
func folders(ctx context.Context, prefix string, buckets ...bucket) ([]string, error) {
	var found []string
	for _, b := range buckets {
		err := b.children(ctx, prefix, func(key string) {
			if key[len(key)-1] == '/' {
				found = append(found, key)
			}
		})
		if err != nil {
			return nil, bucketError(err)
		}
	}
	slices.Sort(found)
	slices.Reverse(found)
	return slices.Compact(found), nil
}
