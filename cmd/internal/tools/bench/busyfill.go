package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// foldedAtOnce is how many rows are written before they are folded.
const foldedAtOnce = 5000

// busyWriter gives every record a row in the index, and few of them a copy.
type busyWriter struct {
	store  *archivestore.Store
	tender *archivestore.Tender
	// dir is the cluster's folder in the bucket.
	dir string
	// log is each container's, as text and gzipped.
	log       string
	packedLog []byte
	unindexed []*archivestore.Copy
}

// fillBusyHour writes an hour of PipelineRuns, with so many pods in all.
func (a *archiveBench) fillBusyHour(ctx context.Context, pods int) error {
	space := harness.Namespace(busyNamespace, "")
	if err := a.Apply(ctx, space); err != nil {
		return err
	}
	w, err := a.newBusyWriter(ctx)
	if err != nil {
		return err
	}
	runs := max(pods/tasksInEach, 1)
	end := time.Now().UTC().Add(-time.Hour).Truncate(time.Hour)
	for i := range runs {
		age := time.Hour / time.Duration(runs) * time.Duration(i)
		run := pipelineRunRecord(space, i, end.Add(-time.Second-age).Truncate(time.Second))
		hasCopies := i%max(runs/busyCopies, 1) == 0
		if err := w.addRun(ctx, run, i, hasCopies); err != nil {
			return err
		}
	}
	return w.fold(ctx)
}

func (a *archiveBench) newBusyWriter(ctx context.Context) (*busyWriter, error) {
	folder, err := bucket.Open(ctx, "file://"+a.rig.Dir)
	if err != nil {
		return nil, err
	}
	w := &busyWriter{
		store: archivestore.New(folder, busyCluster, time.Now),
		dir:   filepath.Join(a.rig.Dir, archive.Root, busyCluster), log: buildLog(smallLog),
	}
	w.tender = archivestore.NewTender(archivestore.TenderConfig{Store: w.store, Clock: clock.RealClock{}, Log: slog.Default()})
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err = io.WriteString(compressor, w.log)
	err = errors.Join(err, compressor.Close())
	w.packedLog = packed.Bytes()
	return w, err
}

func (w *busyWriter) addRun(ctx context.Context, run *archive.Record, number int, hasCopies bool) error {
	records := []*archive.Record{run}
	for task := range tasksInEach {
		records = append(records, taskPodRecord(run, number*tasksInEach+task))
	}
	add := w.addStandIn
	if hasCopies {
		add = w.addCopy
	}
	for _, record := range records {
		if err := add(ctx, record); err != nil {
			return err
		}
	}
	if len(w.unindexed) < foldedAtOnce {
		return nil
	}
	return w.fold(ctx)
}

func (w *busyWriter) addCopy(ctx context.Context, record *archive.Record) error {
	record.Labels[copyLabel] = "true"
	draft := w.store.NewDraft(record.Object(), &archivestore.MemoryBuffer{})
	for i := range record.Logs {
		log := &record.Logs[i]
		log.Size = int64(len(w.log))
		log.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(w.log)))
		if err := draft.AddLog(ctx, *log, io.NewSectionReader(bytes.NewReader(w.packedLog), 0, int64(len(w.packedLog)))); err != nil {
			return err
		}
	}
	saved, err := draft.Put(ctx, archivestore.Contents{Record: record, Manifest: []byte("{}")})
	w.unindexed = append(w.unindexed, saved)
	return err
}

// addStandIn writes an empty file in a copy's place, since the archiver's sweep drops a row that has none.
func (w *busyWriter) addStandIn(_ context.Context, record *archive.Record) error {
	standIn := standInFor(record)
	w.unindexed = append(w.unindexed, standIn)
	file := filepath.Join(w.dir, standIn.Key.String())
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
}

// standInFor returns a copy that can be indexed, and has not been written.
func standInFor(record *archive.Record) *archivestore.Copy {
	id := archive.CopyID(record.FinishedAt, sha256.Sum256([]byte(record.UID)))
	key, _ := archive.ParseCopyKey(record.Object().Prefix() + id + archive.CopySuffix)
	return &archivestore.Copy{Key: key, Header: archivestore.Header{Version: 2, SavedAt: record.FinishedAt}, Record: record}
}

func (w *busyWriter) fold(ctx context.Context) error {
	if err := w.store.Index(ctx, w.unindexed...); err != nil {
		return err
	}
	w.unindexed = nil
	return errors.Join(w.tender.Fold(ctx), w.tender.Settle(ctx))
}
