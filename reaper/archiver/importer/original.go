package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/importer/format1"
)

// original is a pod or a run in a source. Its Record is nil for what an interrupted save or removal has left.
type original struct {
	store.Contents
	openLog opener
	// isUnchanged tells damage from a read that met a write.
	isUnchanged func(context.Context) (bool, error)
	// folder is nil for format 2.
	folder *format1.Folder
}

// readFormat1 returns an original also when it fails.
func readFormat1(ctx context.Context, b bucket.Bucket, key string) (*original, error) {
	folder, err := format1.List(ctx, b, key)
	o := &original{
		folder: folder,
		openLog: func(ctx context.Context, log archive.Log) (io.ReadCloser, int64, error) {
			return folder.OpenLog(ctx, b, log)
		},
		isUnchanged: func(ctx context.Context) (bool, error) { return folder.IsUnchanged(ctx, b) },
	}
	if err != nil || !folder.HasRecord() {
		return o, err
	}
	o.Contents, err = folder.Contents(ctx, b)
	if err == nil {
		diagnose.AddFacts(o.Record, o.Manifest, o.Events)
	}
	return o, err
}

// readFormat2 returns an original also when it fails. savedAt is zero unless the source has started the retention again.
func readFormat2(ctx context.Context, from *store.Store, key archive.CopyKey, savedAt time.Time) (*original, error) {
	o := &original{isUnchanged: func(ctx context.Context) (bool, error) {
		// A copy never changes, but it can be replaced by another.
		_, err := from.CopyAt(ctx, key)
		if err == nil || errors.Is(err, store.ErrUnreadable) {
			return true, nil
		}
		return false, store.IgnoreAbsent(err)
	}}
	c, err := from.CopyAt(ctx, key)
	if err != nil {
		return o, err
	}
	o.Contents = store.Contents{Record: c.Record, End: c.Header.End, Replaces: c.Header.Replaces}
	o.SavedAt = cmp.Or(savedAt, c.Header.SavedAt)
	o.openLog = openerOf(c)
	o.Manifest, err = c.Manifest(ctx)
	if err != nil {
		return o, err
	}
	o.Env, err = c.Env(ctx)
	if err != nil {
		return o, err
	}
	o.Events, err = c.Events(ctx)
	return o, err
}

var errSeveralClusters = errors.New("it has the archives of several clusters, and none is this one's")

// format2 returns nil if the source has no archive of that format to import.
func (j *job) format2(ctx context.Context) (*store.Store, error) {
	if j.moves() || j.source.IsOwnPlace {
		return nil, nil
	}
	own := store.New(j.source.Bucket, j.config.Store.Cluster(), time.Now)
	namespaces, err := own.Namespaces(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(namespaces) > 0 {
		return own, nil
	}
	others, err := own.OtherClusters(ctx)
	switch {
	case err != nil || len(others) == 0:
		return nil, err
	case len(others) > 1:
		return nil, fmt.Errorf("%w: %s", errSeveralClusters, strings.Join(others, ", "))
	}
	return store.New(j.source.Bucket, others[0], time.Now), nil
}

// originalsOf returns those that it could read, also when it fails.
func (j *job) originalsOf(ctx context.Context, object archive.Object) ([]*original, error) {
	older, olderErr := readFormat1(ctx, j.source.Bucket, format1.KeyOf(object))
	originals, err := j.format2OriginalsOf(ctx, object)
	if olderErr == nil && older.Record != nil {
		originals = slices.Insert(originals, 0, older)
	}
	return originals, cmp.Or(olderErr, err)
}

func (j *job) format2OriginalsOf(ctx context.Context, object archive.Object) (originals []*original, err error) {
	from, err := j.format2(ctx)
	if from == nil {
		return nil, err
	}
	keys, err := from.CopyKeys(ctx, object)
	for _, key := range keys {
		o, readErr := readFormat2(ctx, from, key, time.Time{})
		if readErr == nil {
			originals = append(originals, o)
		}
		err = cmp.Or(err, readErr)
	}
	return originals, err
}
