package commit

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/owners"
)

// HasRun reports whether the bucket has a finish of a run, or a record of a later format. A zero time stands for any finish.
func (c *Committer) HasRun(ctx context.Context, run archive.Folder, finishedAt time.Time) (bool, error) {
	record, err := readRecord(ctx, c.config.Bucket, run)
	if errors.Is(err, archive.ErrLaterFormat) {
		return true, nil
	}
	if record == nil {
		return false, err
	}
	return finishedAt.IsZero() || record.FinishedAt.Equal(finishedAt), nil
}

// CommitRun adds its Events to a run that has ended, and writes it over any earlier finish.
func (c *Committer) CommitRun(ctx context.Context, run diagnose.Run, namespace types.UID, rules *owners.Table) error {
	run.Events = c.config.Events.Of(ctx, eventlog.Object{Namespace: run.Object.GetNamespace(), UID: run.Object.GetUID()})
	record := diagnose.RunRecord(run, rules)
	record.NamespaceUID = namespace
	manifest, err := json.Marshal(run.Object)
	if err != nil {
		return err
	}
	if err := c.config.Bucket.Add(ctx, record, manifest, run.Events); err != nil {
		return err
	}
	c.health.noteCopy(record.Folder())
	c.config.Metrics.Runs.Inc()
	c.config.Log.Info("saved run", "namespace", record.Namespace, "run", record.Ref().String(), "uid", record.UID, "outcome", record.Outcome)
	return nil
}
