package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/merge"
)

const (
	// maxDecoded bounds the records that one search looks at, as for a selector that few match.
	maxDecoded = 200_000
	// objectsAtOnce is how many of one name are read in one step.
	objectsAtOnce = 16
)

// Found is the result of a search, newest first.
type Found struct {
	Items []*Saved
	// More says that a limit cut the search short.
	More bool
	// OutOfRoom says that this was the bound in bytes, and Bytes is about the memory that the items take.
	OutOfRoom bool
	Bytes     int
	// Unreadable counts what was passed over, as damaged or of a later format.
	Unreadable int
}

// Records returns the result as a reader gets it.
func (f *Found) Records() *api.Records {
	records := &api.Records{Items: make([]*archive.Record, 0, len(f.Items)), More: f.More, Unreadable: f.Unreadable}
	for _, item := range f.Items {
		records.Items = append(records.Items, item.Record)
	}
	return records
}

// Append adds one that is older than the others, unless that takes them over a limit. It then notes which.
func (f *Found) Append(saved *Saved, limit, maxBytes int) (fits bool) {
	bytes := f.Bytes + sizeOf(saved.Record)
	f.OutOfRoom = len(f.Items) > 0 && len(f.Items) < limit && bytes > maxBytes
	f.More = f.OutOfRoom || len(f.Items) == limit
	if !f.More {
		f.Items = append(f.Items, saved)
		f.Bytes = bytes
	}
	return !f.More
}

// Search returns the newest that match, up to the query's limit and to about maxBytes of memory.
// With a name it reads the copies, and otherwise only the index.
func (s *Store) Search(ctx context.Context, selection Selection, maxBytes int) (*Found, error) {
	f, err := newFilter(selection)
	if err != nil {
		return nil, err
	}
	best := &newest{filter: f, maxBytes: maxBytes, byUID: map[types.UID]*Saved{}}
	if selection.Query.Name != "" {
		err = s.searchByName(ctx, best)
	} else {
		scan := &scan{store: s, filter: f, visit: best.add, maxDecoded: maxDecoded}
		err = scan.run(ctx)
		best.found.Unreadable = scan.unreadable
		best.found.More = best.found.More || scan.stopped
	}
	if err != nil {
		return nil, err
	}
	best.found.OutOfRoom = best.dropped != nil && len(best.found.Items) < selection.Query.Limit
	return &best.found, nil
}

// newest keeps the newest of what it is given. Once it has had to drop one, it moves its filter's start to that one's finish.
type newest struct {
	filter   *filter
	found    Found
	maxBytes int
	byUID    map[types.UID]*Saved
	// dropped is the newest that did not fit, or nil.
	dropped *Saved
}

func laterFirst(a, b *Saved) int {
	return cmp.Or(
		b.FinishedAt.Compare(a.FinishedAt), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID),
	)
}

func (n *newest) add(saved *Saved) (goOn bool) {
	// A pod or run can have rows at two times, until its copies have been joined.
	if other := n.byUID[saved.UID]; other != nil {
		n.remove(slices.Index(n.found.Items, other))
		saved = saved.store.savedOf(slices.Concat(other.Copies, saved.Copies))
	}
	if saved == nil || n.isAfterDropped(saved) {
		return true
	}
	i, _ := slices.BinarySearchFunc(n.found.Items, saved, laterFirst)
	n.found.Items = slices.Insert(n.found.Items, i, saved)
	n.byUID[saved.UID] = saved
	n.found.Bytes += sizeOf(saved.Record)
	for n.isOver() {
		last := len(n.found.Items) - 1
		n.dropped = n.found.Items[last]
		n.filter.Query.Since = n.dropped.FinishedAt
		n.found.More = true
		n.remove(last)
	}
	return true
}

// isAfterDropped keeps the result free of gaps, also where a small record would fit after a large one that did not.
func (n *newest) isAfterDropped(saved *Saved) bool {
	return n.dropped != nil && laterFirst(saved, n.dropped) >= 0
}

func (n *newest) isOver() bool {
	isTooLarge := n.found.Bytes > n.maxBytes && len(n.found.Items) > 1
	return isTooLarge || len(n.found.Items) > n.filter.Query.Limit
}

func (n *newest) remove(i int) {
	n.found.Bytes -= sizeOf(n.found.Items[i].Record)
	delete(n.byUID, n.found.Items[i].UID)
	n.found.Items = slices.Delete(n.found.Items, i, i+1)
}

// sizeOf is about the memory that a record takes, with its key and its header.
func sizeOf(r *archive.Record) int {
	size := 1200 + len(r.Message) + len(r.Cause) + len(r.Task) + len(r.Group) + 150*len(r.Owners) + r.FailingLine.Bytes()
	if r.Culprit != nil || r.Reported != nil {
		size += 600 + 2*len(r.Cause)
	}
	for key, value := range r.Labels {
		size += 64 + len(key) + len(value)
	}
	for _, log := range merge.LogsOf(r) {
		size += 350 + len(log.Message) + len(log.Cause)
	}
	for _, condition := range r.Conditions {
		size += 150 + len(condition.Message)
	}
	for _, waiting := range r.Waiting {
		size += 100 + len(waiting.Message)
	}
	return size
}

// named is the keys of one pod or run. finishedAt is the latest among them.
type named struct {
	keys       []archive.CopyKey
	finishedAt time.Time
}

// searchByName goes by the times in the keys, and so reads few of many that have had the name.
func (s *Store) searchByName(ctx context.Context, best *newest) error {
	objects, err := s.named(ctx, best.filter)
	for n := min(best.filter.Query.Limit+1, objectsAtOnce); err == nil; n = objectsAtOnce {
		if len(objects) == 0 || best.filter.isBeforeStart(objects[0].finishedAt) {
			return nil
		}
		step := objects[:min(n, len(objects))]
		objects = objects[len(step):]
		var findings []finding
		findings, err = Gather(ctx, step, func(ctx context.Context, object named) ([]finding, error) {
			found, err := s.read(ctx, object.keys)
			return []finding{found}, err
		})
		for _, found := range findings {
			best.addFinding(found)
		}
	}
	return err
}

func (n *newest) addFinding(found finding) {
	if found.unreadable != nil {
		n.found.Unreadable++
	}
	if found.saved == nil || !n.filter.matches(found.saved.Record) {
		return
	}
	// Only a caller who names one object goes on to read it.
	if n.filter.Query.UID == "" {
		found.saved.Release()
	}
	n.add(found.saved)
}

func (s *Store) named(ctx context.Context, f *filter) ([]named, error) {
	keys, err := Gather(ctx, f.Namespaces, func(ctx context.Context, namespace archive.Namespace) ([]archive.CopyKey, error) {
		return s.keysUnder(ctx, namespace.Named(f.Query.Kind, f.Query.Name)+string(f.Query.UID))
	})
	byPrefix := map[string]named{}
	for _, key := range keys {
		object := byPrefix[key.Prefix]
		object.keys = append(object.keys, key)
		object.finishedAt = slices.MaxFunc([]time.Time{object.finishedAt, key.FinishedAt}, time.Time.Compare)
		byPrefix[key.Prefix] = object
	}
	objects := slices.DeleteFunc(slices.Collect(maps.Values(byPrefix)), func(object named) bool {
		return !slices.ContainsFunc(object.keys, f.admitsKey)
	})
	slices.SortFunc(objects, func(a, b named) int { return b.finishedAt.Compare(a.finishedAt) })
	return objects, err
}
