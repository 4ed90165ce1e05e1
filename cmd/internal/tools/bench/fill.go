package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	clusterID     = "bench"
	clusterFlag   = "--cluster-id=" + clusterID
	indexedAtOnce = 1000
)

// filling is one namespace's archive. Only the newest pods have their logs.
type filling struct {
	namespace            string
	pods, logs, logBytes int
	// The newest pod finished within every of age ago.
	age, every time.Duration
	// withJobs gives each pod's owner a record, and withOneJob only that of the newest.
	withJobs, withOneJob bool
	// colored puts escape codes into each line of the logs.
	colored bool
	// adjust, unless it is nil, changes the record of each pod, counted from the newest.
	adjust func(i int, pod *archive.Record)
	// manifest is that of each copy. It may be nil.
	manifest []byte
}

// unsynced is a folder whose writes do not wait for the disk.
type unsynced struct {
	bucket.Bucket
	dir string
}

func (u unsynced) Put(_ context.Context, key string, content *io.SectionReader) error {
	path := filepath.Join(u.dir, key)
	data, err := io.ReadAll(content)
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// folder opens the archive that the archiver has by default.
func (a *archiveBench) folder(ctx context.Context) (*archivestore.Store, error) {
	b, err := bucket.Open(ctx, "file://"+a.rig.Dir)
	if err != nil {
		return nil, err
	}
	return archivestore.New(unsynced{b, a.rig.Dir}, clusterID, time.Now), nil
}

// pathOf takes a key that counts from the cluster's folder.
func (a *archiveBench) pathOf(key string) string {
	return filepath.Join(a.rig.Dir, archive.Root, clusterID, key)
}

func (a *archiveBench) tenderOf(s *archivestore.Store, retention stamp.Duration) *archivestore.Tender {
	return archivestore.NewTender(archivestore.TenderConfig{
		Store: s, Cluster: cluster.Cluster{Client: a.client}, Settings: archivestore.OneRetention(retention),
		IsChosen: func() bool { return true },
		Join:     func(context.Context, archive.Object) error { return errors.New("a pod or run has two copies") },
		Clock:    clock.RealClock{}, Log: slog.New(slog.DiscardHandler), Failed: func(what string, err error) { notef("%s: %v", what, err) },
	})
}

// fold leaves the folder with no journal.
func (a *archiveBench) fold(ctx context.Context) error {
	s, err := a.folder(ctx)
	if err != nil {
		return err
	}
	tender := a.tenderOf(s, stamp.Never())
	return errors.Join(tender.Fold(ctx), tender.Settle(ctx))
}

// fill writes copies and their listings to the folder.
func (a *archiveBench) fill(ctx context.Context, f filling) error {
	space := harness.Namespace(f.namespace, "")
	if err := a.Apply(ctx, space); err != nil {
		return err
	}
	s, err := a.folder(ctx)
	if err != nil {
		return err
	}
	log, packed, err := packedLog(f.text())
	if err != nil {
		return err
	}
	newest := time.Now().Add(-f.age - rand.N(f.every))
	var copies []*archivestore.Copy
	for i := range f.pods {
		if i == f.logs {
			packed = nil
		}
		records := []*archive.Record{recordOf(space, i, newest.Add(-time.Duration(i)*f.every), log)}
		if f.adjust != nil {
			f.adjust(i, records[0])
		}
		if f.withJobs || f.withOneJob && i == 0 {
			records = append(records, jobRecordOf(records[0]))
		}
		for _, record := range records {
			c, err := f.putCopy(ctx, s, record, packed)
			if err != nil {
				return err
			}
			copies = append(copies, c)
		}
		if len(copies) < indexedAtOnce && i < f.pods-1 {
			continue
		}
		if err := s.Index(ctx, copies...); err != nil {
			return err
		}
		copies = nil
	}
	return a.fold(ctx)
}

// text is that of each log.
func (f filling) text() string {
	if f.colored {
		return coloredLog(f.logBytes)
	}
	return buildLog(f.logBytes)
}

func packedLog(text string) (archive.Log, []byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := io.WriteString(compressor, text)
	err = errors.Join(err, compressor.Close())
	log := archive.Log{Container: "main", Attempt: 1, State: archive.Saved, Size: int64(len(text))}
	log.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
	return log, packed.Bytes(), err
}

func (f filling) putCopy(ctx context.Context, s *archivestore.Store, record *archive.Record, packed []byte) (*archivestore.Copy, error) {
	draft := s.NewDraft(record.Object(), &archivestore.MemoryBuffer{})
	if packed != nil && !record.IsRun() {
		if err := draft.AddLog(ctx, record.Logs[0], io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed)))); err != nil {
			return nil, err
		}
	}
	manifest := f.manifest
	if manifest == nil {
		manifest = []byte("{}")
	}
	return draft.Put(ctx, archivestore.Contents{Record: record, Manifest: manifest, SavedAt: record.FinishedAt})
}

func jobRecordOf(pod *archive.Record) *archive.Record {
	job := pod.Owners[0]
	return &archive.Record{
		Version: archive.Version, Kind: job.Kind, Namespace: pod.Namespace, NamespaceUID: pod.NamespaceUID, Name: job.Name, UID: job.UID,
		Labels: pod.Labels, Owners: pod.Owners[1:], Outcome: pod.Outcome, CreatedAt: pod.CreatedAt, FinishedAt: pod.FinishedAt,
	}
}

// recordOf is for the only pod of a Job, under one of 50 CronJobs. Every seventh has failed.
func recordOf(space *corev1.Namespace, i int, finishedAt time.Time, log archive.Log) *archive.Record {
	finishedAt = finishedAt.UTC().Truncate(time.Second)
	job := stamp.Ref{Kind: owners.Job, Name: jobName(i), UID: uuid.NewUUID()}
	record := &archive.Record{
		Version: archive.Version, Namespace: space.Name, NamespaceUID: space.UID, Name: podName(i), UID: uuid.NewUUID(),
		Labels: map[string]string{batchv1.JobNameLabel: job.Name, batchv1.ControllerUidLabel: string(job.UID), "app": "shop"},
		Owners: []stamp.Ref{job, {Kind: owners.CronJob, Name: fmt.Sprint("nightly-", i%50)}}, Node: nodeName,
		Outcome: archive.Succeeded, DefaultContainer: "main", CreatedAt: finishedAt.Add(-time.Minute), FinishedAt: finishedAt,
	}
	log.ExitCode = new(int32(0))
	if i%7 == 0 {
		record.Outcome = archive.Failed
		record.Cause = "container main exited with 1"
		log.ExitCode = new(int32(1))
	}
	record.Logs = []archive.Log{log}
	return record
}
