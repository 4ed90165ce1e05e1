package format1

import (
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// removedAtOnce bounds the keys that are held for their removal.
const removedAtOnce = 5000

// Remove takes the folder's record, or nil if it has none. That goes first, so that it never names what is gone.
// It leaves the folder itself to Prune, since a volume is slow to find out that a large parent is not empty.
func (f *Folder) Remove(ctx context.Context, b bucket.Bucket, record *archive.Record) error {
	var keys []string
	if record != nil {
		if err := b.Remove(ctx, f.Key+recordFile); err != nil {
			return err
		}
		keys = pointersTo(record)
	}
	for name := range f.files {
		if name != recordFile {
			keys = append(keys, f.Key+name)
		}
	}
	var requests errgroup.Group
	requests.SetLimit(4)
	for _, key := range keys {
		requests.Go(func() error { return b.Remove(ctx, key) })
	}
	return requests.Wait()
}

// RemoveIndexes removes a namespace's listings, and its pointers but for those to some pods and runs.
// It leaves what was written after a time, and reports whether there was any such.
func RemoveIndexes(
	ctx context.Context, b bucket.Bucket, namespace archive.Namespace, kept sets.Set[types.UID], until time.Time,
) (hasNewer bool, err error) {
	var keys []string
	var fault error
	flush := func() {
		fault = cmp.Or(fault, bucket.RemoveAll(ctx, b, keys))
		keys = nil
	}
	folder := namespaceKey(namespace)
	visit := func(object bucket.Listed) {
		name := strings.TrimPrefix(object.Key, folder)
		pointer := pointerShape.FindStringSubmatch(name)
		switch {
		case pointer == nil && !listingShape.MatchString(name):
		case pointer != nil && kept.Has(types.UID(pointer[1])):
		case object.WrittenAt.After(until):
			hasNewer = true
		case fault == nil:
			keys = append(keys, object.Key)
		}
		if len(keys) >= removedAtOnce {
			flush()
		}
	}
	for _, index := range []string{"finished/", "owners/", "listings/", "runs/finished/", "runs/owners/", "runs/listings/"} {
		if err := b.Walk(ctx, folder+index, visit); err != nil {
			return false, err
		}
	}
	flush()
	return hasNewer, fault
}

// Prune removes the empty folders of a volume.
func Prune(ctx context.Context, b bucket.Bucket) error {
	empty := sets.New[string]()
	defer b.Prune(empty)
	return findEmpty(ctx, b, Root, func(folder string) {
		empty.Insert(strings.TrimSuffix(folder, "/"))
		if empty.Len() >= removedAtOnce {
			b.Prune(empty)
			empty.Clear()
		}
	})
}

func findEmpty(ctx context.Context, b bucket.Bucket, folder string, visit func(folder string)) error {
	isEmpty := true
	var fault error
	err := b.List(ctx, folder, func(key string) {
		isEmpty = false
		if strings.HasSuffix(key, "/") {
			fault = cmp.Or(fault, findEmpty(ctx, b, key, visit))
		}
	})
	if isEmpty && err == nil {
		visit(folder)
	}
	return cmp.Or(err, fault)
}
