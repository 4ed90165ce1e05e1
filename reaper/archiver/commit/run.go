package commit

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/owners"
)

// RunOffer is a run that has ended.
type RunOffer struct {
	diagnose.Run
	NamespaceUID types.UID
	Rules        *owners.Table
	// IsFirst says that the run is known not to have finished before, so that no copy of it need be looked for.
	IsFirst bool
}

// CommitRun adds its Events to a run, and writes a copy that replaces those of any earlier finish.
func (c *Committer) CommitRun(ctx context.Context, run RunOffer) (copyID string, err error) {
	object := archive.Object{
		Namespace: run.Object.GetNamespace(), NamespaceUID: run.NamespaceUID,
		Kind: run.Kind, Name: run.Object.GetName(), UID: run.Object.GetUID(),
	}
	tombstone, err := c.config.Store.FindTombstone(ctx, object, run.Object.GetCreationTimestamp().Time)
	if err != nil {
		return "", err
	}
	if tombstone != nil {
		return tombstone.Key.ID, nil
	}
	run.Events = c.config.Events.Of(ctx, eventlog.Object{Namespace: run.Object.GetNamespace(), UID: run.Object.GetUID()})
	run.Children = c.evidence.in(run.Object.GetNamespace()).Children(ctx, run.Run)
	record := diagnose.RunRecord(run.Run, run.Rules)
	record.NamespaceUID = run.NamespaceUID
	contents := store.Contents{Record: record, Events: run.Events}
	contents.Manifest, err = json.Marshal(run.Object)
	if err != nil {
		return "", err
	}
	if !run.IsFirst || c.recent.has(record.UID) {
		contents.Replaces, err = c.earlierCopies(ctx, record)
	}
	if err != nil {
		return "", err
	}
	c.recent.add(record.UID)
	written, err := c.config.Store.NewDraft(record.Object(), &store.MemoryBuffer{}).Put(ctx, contents)
	if err == nil {
		err = c.config.Store.Index(ctx, written)
	}
	if err != nil {
		c.unindexed.add(record.UID)
		return "", err
	}
	c.unindexed.remove(record.UID)
	c.health.noteCopy(record.Object(), written.Key.ID)
	c.config.Metrics.Runs.Inc()
	c.config.Log.Info("saved run", "namespace", record.Namespace, "run", record.Ref().String(), "uid", record.UID, "outcome", record.Outcome)
	return written.Key.ID, nil
}

// mendIndex finishes a CommitRun that has failed after its copy was written. No one would try again once the run is marked.
func (c *Committer) mendIndex(ctx context.Context, object archive.Object) error {
	if !c.unindexed.has(object.UID) {
		return nil
	}
	stored, err := c.find(ctx, object)
	if stored == nil {
		return err
	}
	if err := c.config.Store.Index(ctx, stored.Copies...); err != nil {
		return err
	}
	c.unindexed.remove(object.UID)
	return nil
}

// earlierCopies leaves out those that may know more than a record, which is then joined with them.
func (c *Committer) earlierCopies(ctx context.Context, record *archive.Record) (ids []string, err error) {
	stored, err := c.find(ctx, record.Object())
	if stored == nil {
		return nil, err
	}
	ids = slices.Clone(stored.Replaced)
	for _, earlier := range stored.Copies {
		if earlier.Record.FinishedAt.Before(record.FinishedAt) {
			ids = append(ids, earlier.Key.ID)
		}
	}
	return ids, nil
}
