package store

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// journalFolder has the rows of all namespaces that have yet to be folded into listings. No namespace's folder has this name.
const journalFolder = "journal/"

// maxJournal bounds the text that a replica holds of the journal. A fold comes long before.
const maxJournal = 48 << 20

// journalEntry is one object of the journal. It is shared, and never changed.
type journalEntry struct {
	key  string
	rows []row
	size int
	// unreadable says why it has no rows.
	unreadable error
}

func (e *journalEntry) hasTombstone() bool {
	return slices.ContainsFunc(e.rows, func(r row) bool { return r.key.IsTombstone() })
}

// journal reads the journal for all of a replica's readers, and each of its objects once.
type journal struct {
	bucket bucket.Bucket
	// loading guards entries. A waiter can give up.
	loading *semaphore.Weighted
	entries map[string]*journalEntry
	// loaded, unless it is nil, gets the rows of each entry that is read.
	loaded func([]row)
}

func newJournal(b bucket.Bucket) *journal {
	return &journal{bucket: b, loading: semaphore.NewWeighted(1)}
}

// read returns the entries that the bucket has now, or else the first of them and false.
// The listings must be listed afterwards, since an entry that has gone is in those.
func (j *journal) read(ctx context.Context) (entries []*journalEntry, isWhole bool, err error) {
	var keys []string
	err = j.bucket.List(ctx, journalFolder, func(key string) {
		if strings.HasSuffix(key, listingSuffix) {
			keys = append(keys, key)
		}
	})
	if err != nil {
		return nil, false, err
	}
	slices.Sort(keys)
	if err := j.loading.Acquire(ctx, 1); err != nil {
		return nil, false, err
	}
	defer j.loading.Release(1)
	kept := map[string]*journalEntry{}
	size := 0
	for len(keys) > 0 && size < maxJournal {
		batch := keys[:min(len(keys), bucket.RequestsAtOnce)]
		keys = keys[len(batch):]
		loaded, err := j.load(ctx, batch)
		if err != nil {
			return nil, false, err
		}
		for _, entry := range loaded {
			kept[entry.key] = entry
			size += entry.size
		}
		entries = append(entries, loaded...)
	}
	j.entries = kept
	return entries, len(keys) == 0, nil
}

// rows returns all that it has, by their namespace's folder.
func (j *journal) rows(ctx context.Context) (map[string][]row, error) {
	entries, isWhole, err := j.read(ctx)
	if err == nil && !isWhole {
		err = errJournalBehind
	}
	return rowsByFolder(entries, func(row) bool { return true }), err
}

func (j *journal) load(ctx context.Context, keys []string) ([]*journalEntry, error) {
	var known []*journalEntry
	var unknown []string
	for _, key := range keys {
		if entry := j.entries[key]; entry != nil {
			known = append(known, entry)
		} else {
			unknown = append(unknown, key)
		}
	}
	loaded, err := Gather(ctx, unknown, j.loadEntry)
	return append(known, loaded...), err
}

func (j *journal) loadEntry(ctx context.Context, key string) ([]*journalEntry, error) {
	packed, err := readListing(ctx, j.bucket, key)
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entry := &journalEntry{key: key}
	entry.rows, entry.unreadable = decodeListing(packed)
	for _, r := range entry.rows {
		entry.size += r.size()
	}
	if j.loaded != nil {
		j.loaded(entry.rows)
	}
	return []*journalEntry{entry}, nil
}

// rowsByFolder sorts the rows of some entries by their namespace's folder, and each namespace's in their order.
func rowsByFolder(entries []*journalEntry, isWanted func(row) bool) map[string][]row {
	byFolder := map[string][]row{}
	for _, entry := range entries {
		for _, r := range entry.rows {
			if isWanted(r) {
				folder := folderOf(r.key.Prefix)
				byFolder[folder] = append(byFolder[folder], r)
			}
		}
	}
	for _, rows := range byFolder {
		slices.SortFunc(rows, newestFirst)
	}
	return byFolder
}

func folderOf(key string) string { return key[:strings.IndexByte(key, '/')+1] }
