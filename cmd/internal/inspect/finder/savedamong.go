package finder

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// SavedAmong says which of some failed pods and runs the archive has. It may name others too, and after an error it names too few.
func (f *Finder) SavedAmong(ctx context.Context, failed []*archive.Record) (sets.Set[types.UID], error) {
	saved := sets.New[types.UID]()
	pods := slices.DeleteFunc(slices.Clone(failed), (*archive.Record).IsRun)
	runs := slices.DeleteFunc(slices.Clone(failed), func(record *archive.Record) bool { return !record.IsRun() })
	if err := f.addSaved(ctx, saved, (api.Reader).Search, pods); err != nil {
		return saved, err
	}
	return saved, f.addSaved(ctx, saved, (api.Reader).SearchRuns, runs)
}

// addSaved asks by name only for what one search has not reached.
func (f *Finder) addSaved(ctx context.Context, saved sets.Set[types.UID], search searchFunc, failed []*archive.Record) error {
	if len(failed) == 0 {
		return nil
	}
	first := slices.MinFunc(failed, func(a, b *archive.Record) int { return a.FinishedAt.Compare(b.FinishedAt) })
	last := slices.MaxFunc(failed, func(a, b *archive.Record) int { return a.FinishedAt.Compare(b.FinishedAt) })
	found, err := f.search(ctx, search, api.Query{
		Since: first.FinishedAt.Add(-clockSkew), Until: last.FinishedAt.Add(clockSkew),
		Outcomes: []string{archive.Failed, archive.Disrupted}, Limit: api.MaxLimit,
	})
	if err != nil {
		return err
	}
	for _, record := range found.Items {
		saved.Insert(record.UID)
	}
	for _, live := range failed {
		if !found.More || saved.Has(live.UID) {
			continue
		}
		record, err := f.Saved(ctx, live.Ref())
		if err != nil {
			return err
		}
		if record != nil {
			saved.Insert(record.UID)
		}
	}
	return nil
}
