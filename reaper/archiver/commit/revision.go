package commit

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
)

// revision makes one copy of a pod's stored copies and an offer. Either may be missing.
type revision struct {
	// stored and offered are nil if there is none.
	stored  *store.Saved
	offered *offered
	logs    *logWriter
	envKey  podstate.EnvKey
}

// put returns the stored copy if there is only one, and the offer adds nothing to it.
func (r revision) put(ctx context.Context) (_ *store.Copy, written bool, err error) {
	merged := merge.Merge(r.copies()...)
	r.logs.quoter = newQuoter(merged.Record)
	if err := r.takeLogs(ctx); err != nil {
		return nil, false, err
	}
	r.logs.describe(merged.Record)
	if r.changesNothing(merged) {
		return r.stored.Newest(), false, nil
	}
	if err := r.logs.writeKept(ctx); err != nil {
		return nil, false, err
	}
	r.logs.describe(merged.Record)
	r.logs.quoter.quote(merged.Record)
	contents, err := r.contentsOf(ctx, merged)
	if err != nil {
		return nil, false, err
	}
	c, err := r.logs.draft.Put(ctx, contents)
	return c, true, err
}

func (r revision) storedCopies() []*store.Copy {
	if r.stored == nil {
		return nil
	}
	return r.stored.Copies
}

// copies has the offer last.
func (r revision) copies() (copies []merge.Copy) {
	if r.stored != nil {
		copies = r.stored.ForMerge()
	}
	if r.offered != nil {
		copies = append(copies, r.offered.Copy)
	}
	return copies
}

// takeLogs starts with the offered attempts, in their order.
func (r revision) takeLogs(ctx context.Context) error {
	sources := r.sources(ctx)
	texts := map[merge.Attempt][]source{}
	var order []merge.Attempt
	for _, s := range sources {
		attempt := merge.AttemptOf(s.Log)
		order = slices.DeleteFunc(order, func(other merge.Attempt) bool { return other == attempt })
		order = append(order, attempt)
		texts[attempt] = append(texts[attempt], s)
	}
	for _, attempt := range order {
		if err := r.logs.take(ctx, texts[attempt]); err != nil {
			return err
		}
	}
	return nil
}

// sources returns the logs that have text, each with the number that the merged record will give it.
func (r revision) sources(ctx context.Context) (sources []source) {
	var logs []archive.Log
	for _, c := range r.storedCopies() {
		for _, log := range merge.LogsOf(c.Record) {
			logs = append(logs, log)
			sources = append(sources, source{body: storedBody{ctx: ctx, copy: c, log: log}, isStored: true})
		}
	}
	if r.offered != nil {
		logs = append(logs, r.offered.Record.Logs...)
		for _, log := range r.offered.logs {
			sources = append(sources, source{body: log.Body})
		}
	}
	for i, log := range merge.Place(logs) {
		sources[i].Log = log
	}
	return slices.DeleteFunc(sources, func(s source) bool { return !s.Stored() })
}

func (r revision) changesNothing(merged merge.Merged) bool {
	if len(r.storedCopies()) != 1 || len(r.logs.written) > 0 || merged.Manifest != 0 {
		return false
	}
	// A few more Events are not worth another copy.
	record := *merged.Record
	record.EventCount = r.stored.EventCount
	return reflect.DeepEqual(&record, r.stored.Record)
}

func (r revision) contentsOf(ctx context.Context, merged merge.Merged) (contents store.Contents, err error) {
	contents = store.Contents{Record: merged.Record, End: merged.End}
	copies := r.storedCopies()
	if r.stored != nil {
		contents.Replaces = slices.Clone(r.stored.Replaced)
	}
	for _, c := range copies {
		contents.Replaces = append(contents.Replaces, c.Key.ID)
	}
	if r.offered == nil {
		contents.SavedAt = r.stored.Newest().Header.SavedAt
		contents.Imported = r.stored.IsImported()
	}
	if merged.Events < len(copies) {
		contents.Events, err = copies[merged.Events].Events(ctx)
	} else {
		contents.Events = r.offered.events
	}
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return contents, err
	}
	err = r.addManifest(ctx, &contents, merged.Manifest)
	return contents, err
}

// addManifest falls back on another where the best is damaged. The record still says how the pod ended.
func (r revision) addManifest(ctx context.Context, contents *store.Contents, best int) (err error) {
	copies := r.storedCopies()
	if best < len(copies) {
		for _, c := range append([]*store.Copy{copies[best]}, copies...) {
			contents.Manifest, err = c.Manifest(ctx)
			if err == nil {
				contents.Env, err = c.Env(ctx)
			}
			if !errors.Is(err, store.ErrUnreadable) {
				return err
			}
		}
	}
	if r.offered == nil {
		contents.Manifest = []byte("{}")
		return nil
	}
	contents.Env = r.envKey.Digest(r.offered.pod)
	contents.Manifest, err = json.Marshal(podstate.ManifestOf(r.offered.pod))
	return err
}
