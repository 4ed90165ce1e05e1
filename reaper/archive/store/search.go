package store

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// The bounds of one search.
const (
	maxScanned = 20_000
	maxLabels  = 16 << 20
)

// candidate is a pod or a run that a key names. For one from an index, index holds its name.
type candidate struct {
	archive.Entry
	collection archive.Folder
	index      string
}

// Search lists keys first, and reads only the records that it may return.
// The query's names must have been validated, and it must have a limit. The collections stand for its namespace.
func (s *Store) Search(ctx context.Context, collections []archive.Folder, query api.Query, visible Visibility) (*api.Records, error) {
	q, err := newFilter(query, visible)
	if err != nil {
		return nil, err
	}
	if !q.selector.Empty() || q.Name != "" {
		return s.searchAmong(ctx, collections, q, maxScanned)
	}
	found, err := s.searchAmong(ctx, collections, q, q.Limit+1)
	if err == nil && found.More && len(found.Items) < q.Limit {
		// Some candidates were damaged, out of date or hidden from the caller.
		return s.searchAmong(ctx, collections, q, maxScanned)
	}
	return found, err
}

// searchAmong looks at that many of the newest candidates.
func (s *Store) searchAmong(ctx context.Context, collections []archive.Folder, q *filter, wanted int) (*api.Records, error) {
	all, err := s.candidates(ctx, collections, q, wanted)
	if err != nil {
		return nil, err
	}
	found := &api.Records{Items: []*archive.Record{}, More: len(all) == wanted}
	labelBytes := 0
	for batch := range slices.Chunk(all, requestsAtOnce) {
		records, unreadable, err := s.recordsOf(ctx, batch, q)
		if err != nil {
			return nil, err
		}
		found.Unreadable += unreadable
		for _, r := range records {
			found.Items = append(found.Items, r)
			labelBytes += len(labels.Set(r.Labels).String())
		}
		// The candidates of a name are in no order, so all of them must be read.
		hasNewest := q.Name == "" && len(found.Items) > q.Limit
		if hasNewest || labelBytes > maxLabels {
			found.More = true
			break
		}
	}
	slices.SortStableFunc(found.Items, newestFirst)
	if len(found.Items) > q.Limit {
		found.More = true
		found.Items = found.Items[:q.Limit]
	}
	return found, nil
}

func newestFirst(a, b *archive.Record) int {
	return cmp.Or(b.FinishedAt.Compare(a.FinishedAt), b.CreatedAt.Compare(a.CreatedAt))
}

// newest also drops the second copy of an entry that is both under a bucket's path and at its root.
func newest(all []candidate, n int) []candidate {
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(b.FinishedAt.Compare(a.FinishedAt), strings.Compare(a.index, b.index))
	})
	all = slices.Compact(all)
	return all[:min(len(all), n)]
}

func (s *Store) candidates(ctx context.Context, collections []archive.Folder, q *filter, wanted int) ([]candidate, error) {
	if q.Name == "" && !q.HasOwner() {
		return s.latestByTime(ctx, collections, q, wanted)
	}
	all, err := Gather(ctx, collections, func(ctx context.Context, collection archive.Folder) ([]candidate, error) {
		switch {
		case q.Name == "":
			return s.indexed(ctx, collection, collection.Owned(q.OwnerParts()), q, wanted)
		case q.UID != "":
			return []candidate{{Entry: archive.Entry{UID: q.UID}, collection: collection}}, nil
		}
		return s.named(ctx, collection, q.NameInCollection())
	})
	return newest(all, wanted), err
}

func (s *Store) named(ctx context.Context, collection archive.Folder, name string) (found []candidate, err error) {
	uids, err := s.Folders(ctx, collection.Named(name))
	for _, folder := range uids {
		found = append(found, candidate{Entry: archive.Entry{UID: types.UID(path.Base(folder))}, collection: collection})
	}
	return found, err
}

// indexed returns the newest entries under a prefix that a query admits.
func (s *Store) indexed(
	ctx context.Context, collection archive.Folder, prefix string, q *filter, wanted int,
) (found []candidate, err error) {
	buckets, err := s.readable(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range buckets {
		err := b.children(ctx, prefix, func(key string) {
			if entry, ok := archive.ParseEntry(key); ok && q.admits(entry) {
				found = append(found, candidate{entry, collection, key})
			}
			if len(found) > 2*wanted {
				found = newest(found, wanted)
			}
		})
		if err != nil {
			return nil, bucketError(err)
		}
	}
	return newest(found, wanted), nil
}

// latestByTime goes back through all the collections together, so that it looks into no hour that it does not need.
func (s *Store) latestByTime(ctx context.Context, collections []archive.Folder, q *filter, wanted int) (found []candidate, err error) {
	days, err := s.days(ctx, collections, q)
	var hours, batch []period
	for err == nil && len(found) < wanted && len(days)+len(hours) > 0 {
		if len(hours) == 0 {
			batch, days = latest(days)
			hours, err = s.hours(ctx, batch, q)
			continue
		}
		batch, hours = latest(hours)
		var more []candidate
		more, err = Gather(ctx, batch, func(ctx context.Context, hour period) ([]candidate, error) {
			return s.indexed(ctx, hour.collection, hour.hourFolder(), q, wanted)
		})
		found = newest(append(found, more...), wanted)
	}
	return found, err
}

// recordsOf returns the records that match. One that is damaged is counted, and hides no other.
func (s *Store) recordsOf(ctx context.Context, batch []candidate, q *filter) (matching []*archive.Record, unreadable int, err error) {
	records := make([]*archive.Record, len(batch))
	damaged := make([]bool, len(batch))
	var reads errgroup.Group
	for i, c := range batch {
		reads.Go(func() error {
			record, err := s.recordOf(ctx, c, q.NameInCollection())
			if errors.Is(err, ErrUnreadable) {
				damaged[i] = true
				return nil
			}
			records[i] = record
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, 0, err
	}
	for i, record := range records {
		if damaged[i] {
			unreadable++
		} else if record != nil && q.matches(record) {
			matching = append(matching, record)
		}
	}
	return matching, unreadable, nil
}

// recordOf returns nil for what an interrupted save left, and for an index entry that a later save replaced.
func (s *Store) recordOf(ctx context.Context, c candidate, named string) (*archive.Record, error) {
	if c.index == "" {
		return s.Record(ctx, c.collection.Object(named, c.UID))
	}
	name, err := s.readSmall(ctx, c.index)
	switch {
	case IsAbsent(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !archive.ValidName(string(name)) && !archive.ValidRunName(string(name)):
		return nil, ErrUnreadable
	}
	record, err := s.Record(ctx, c.collection.Object(string(name), c.UID))
	if record == nil || !slices.Contains(record.IndexKeys(), c.index) {
		return nil, err
	}
	return record, nil
}
