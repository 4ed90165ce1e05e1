package store

import (
	"context"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

// Cluster says what still exists. An error keeps the copy.
type Cluster interface {
	HasPod(ctx context.Context, namespace, name string, uid types.UID) (bool, error)
	// HasRun takes an archive.RunName.
	HasRun(ctx context.Context, namespace, name string, uid types.UID) (bool, error)
	HasNamespace(ctx context.Context, name string, uid types.UID) (bool, error)
}

// Expire removes the pods that were saved before a time and have gone, and what interrupted saves left.
// It touches only keys of the archive's own shape, goes on past a failure, and returns the first.
func (s *Store) Expire(ctx context.Context, before time.Time, cluster Cluster) (removed int, err error) {
	e := &expiry{store: s, cluster: cluster, before: before, emptied: sets.New[string]()}
	for _, namespace := range namespacesIn(ctx, &e.failed, s.bucket) {
		e.collection(ctx, s.bucket, namespace, cluster.HasPod)
		e.collection(ctx, s.bucket, namespace.Runs(), cluster.HasRun)
	}
	e.prune()
	e.formerRoot(ctx)
	if e.removed > 0 {
		s.shares.outdate()
	}
	return e.removed, e.failed.first
}

// expiry is one pass.
type expiry struct {
	store   *Store
	cluster Cluster
	before  time.Time
	removed int
	failed  failures
	// emptied holds the folders from which an object has been removed.
	emptied sets.Set[string]
}

func namespacesIn(ctx context.Context, failed *failures, buckets ...bucket) (found []archive.Folder) {
	names, err := folders(ctx, archive.Root, buckets...)
	failed.add(err)
	for _, name := range names {
		incarnations, err := folders(ctx, name, buckets...)
		failed.add(err)
		for _, folder := range incarnations {
			if _, _, ours := archive.ParseNamespaceFolder(archive.Folder(folder)); ours {
				found = append(found, archive.Folder(folder))
			}
		}
	}
	return found
}

// formerRoot takes only this cluster's namespaces, since another cluster may write to the root.
func (e *expiry) formerRoot(ctx context.Context) {
	buckets, err := e.store.readable(ctx)
	e.failed.add(err)
	if len(buckets) < 2 {
		return
	}
	for _, namespace := range namespacesIn(ctx, &e.failed, buckets[1]) {
		name, uid, _ := archive.ParseNamespaceFolder(namespace)
		ours, err := e.cluster.HasNamespace(ctx, name, uid)
		e.failed.add(err)
		if ours {
			e.collection(ctx, buckets[1], namespace, e.cluster.HasPod)
		}
	}
}

// savedPod is the objects in the folder of one pod, or of one run.
type savedPod struct {
	archive.Key
	keys           []string
	oldest, newest time.Time
}

func (p *savedPod) add(object listed) {
	if len(p.keys) == 0 || object.writtenAt.Before(p.oldest) {
		p.oldest = object.writtenAt
	}
	if object.writtenAt.After(p.newest) {
		p.newest = object.writtenAt
	}
	p.keys = append(p.keys, object.key)
}

// saveTime is more than lies between the first and the last write of one save.
const saveTime = time.Hour

// exists is Cluster.HasPod or Cluster.HasRun.
type exists func(ctx context.Context, namespace, name string, uid types.UID) (bool, error)

func (e *expiry) collection(ctx context.Context, b bucket, collection archive.Folder, has exists) {
	// kept holds the pods that stay although their index entries may be old.
	kept := map[types.UID]bool{}
	var pod savedPod
	decide := func() {
		if len(pod.keys) == 0 || pod.oldest.After(e.before.Add(saveTime)) {
			return
		}
		gone := e.pod(ctx, b, collection, &pod, has)
		if !gone {
			kept[pod.UID] = true
		}
	}
	err := b.walk(ctx, collection.Objects(), func(object listed) {
		key, ours := archive.ParseKey(object.key)
		if !ours {
			return
		}
		if key != pod.Key {
			decide()
			pod = savedPod{Key: key}
		}
		pod.add(object)
	})
	if err != nil {
		// A pod that was not seen still needs its index entries.
		e.failed.add(bucketError(err))
		return
	}
	decide()
	hours := sets.New[period]()
	for _, index := range []string{collection.Finished(), collection.Owners()} {
		err := b.walk(ctx, index, func(object listed) {
			if !object.writtenAt.Before(e.before) {
				return
			}
			if key, ours := archive.ParseKey(object.key); ours && !kept[key.UID] {
				e.remove(ctx, b, object.key)
				entry, _ := archive.ParseEntry(object.key)
				hours.Insert(period{collection, entry.FinishedAt.Truncate(time.Hour)})
			}
		})
		e.failed.add(bucketError(err))
	}
	// What is left of those hours is listed again.
	for hour := range hours {
		e.failed.add(e.store.removeListing(ctx, hour))
		e.emptied.Insert(path.Dir(collection.Listing(hour.start)))
	}
}

// pod reports whether it removed the copy.
func (e *expiry) pod(ctx context.Context, b bucket, collection archive.Folder, pod *savedPod, has exists) bool {
	if !pod.oldest.Before(e.before) {
		return false
	}
	folder := collection.Object(pod.Name, pod.UID)
	exists, err := has(ctx, pod.Namespace, pod.Name, pod.UID)
	switch {
	case err != nil:
		e.failed.add(err)
		return false
	case exists:
		// Else the copy would go within hours of a pod that was held for long.
		e.failed.add(bucketError(b.put(ctx, folder.Alive(), sectionOf(nil))))
		return false
	case !pod.newest.Before(e.before):
		return false
	}
	// The record goes first, so that it never names what is gone.
	if slices.Contains(pod.keys, folder.Record()) {
		removed := e.remove(ctx, b, folder.Record())
		if !removed {
			return false
		}
	}
	for _, key := range pod.keys {
		if key != folder.Record() {
			e.remove(ctx, b, key)
		}
	}
	return true
}

func (e *expiry) remove(ctx context.Context, b bucket, key string) bool {
	if err := b.remove(ctx, key); err != nil {
		e.failed.add(bucketError(err))
		return false
	}
	e.removed++
	e.emptied.Insert(path.Dir(key))
	if e.emptied.Len() >= pruneBatch {
		e.prune()
	}
	return true
}

const pruneBatch = 5000

func (e *expiry) prune() {
	e.store.bucket.prune(e.emptied)
	e.emptied.Clear()
}
