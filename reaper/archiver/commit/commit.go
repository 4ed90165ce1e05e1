// Package commit is the archive's only writer. Each source of logs hands it an Offer, which it merges with what is stored.
package commit

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/limiter"
)

// Bucket is the part of a store.Store that writing needs.
type Bucket interface {
	Record(ctx context.Context, object archive.Folder) (*archive.Record, error)
	Manifest(ctx context.Context, object archive.Folder) ([]byte, error)
	Events(ctx context.Context, record *archive.Record) ([]archive.Event, error)
	Read(ctx context.Context, key string) (*store.Object, error)
	AddLog(ctx context.Context, pod archive.Folder, log archive.Log, gzipped *io.SectionReader) error
	Add(ctx context.Context, record *archive.Record, manifest []byte, events []archive.Event) error
	HasRoomFor(namespace string, leaving bool) bool
}

// Config is what New needs.
type Config struct {
	Bucket  Bucket
	Scratch *scratch.Space
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	Events      Events
	Jobs        Jobs
	Clock       clock.Clock
	Log         *slog.Logger
	Metrics     *metrics.Metrics
}

// Committer is safe for concurrent use.
type Committer struct {
	config   Config
	evidence evidence
	joins    *limiter.Limiter
	health   *Health
	// writing has the UIDs of the pods that are being stored.
	writing sync.Map
}

// New returns a Committer.
func New(config Config) *Committer {
	return &Committer{
		config:   config,
		evidence: evidence{events: config.Events, jobs: config.Jobs, clock: config.Clock},
		joins:    limiter.New(limiter.Limits{Total: 2, PerKey: 1}),
		health:   &Health{bucket: config.Bucket},
	}
}

// Health is what the writes have shown of the bucket.
func (c *Committer) Health() *Health { return c.health }

// The refusals of an offer.
var (
	ErrBeingWritten error = retry.Wait("the pod is being saved already")
	ErrAnotherNode        = errors.New("the pod ran on another node")
	ErrNoKey              = errors.New("the pod's names or times make no key")
)

// Result is what the bucket has of a pod after a commit.
type Result struct {
	Record *archive.Record
	// Written is false if the offer added nothing.
	Written bool
}

// Commit writes the logs that are better than the stored ones, and then the record. The pod may be marked once it has returned.
func (c *Committer) Commit(ctx context.Context, offer Offer) (Result, error) {
	if _, taken := c.writing.LoadOrStore(offer.Ending.UID, true); taken {
		return Result{}, ErrBeingWritten
	}
	defer c.writing.Delete(offer.Ending.UID)
	result, err := c.commit(ctx, offer)
	c.health.noteWrite(err)
	if err == nil {
		c.health.noteCopy(result.Record.Folder())
	}
	return result, err
}

func (c *Committer) commit(ctx context.Context, offer Offer) (Result, error) {
	stored, err := c.read(ctx, offer)
	if err != nil {
		return Result{}, err
	}
	offered := c.evidence.copyOf(ctx, offer, stored.Events)
	if !offered.Record.HasValidKeys() {
		return Result{}, ErrNoKey
	}
	if offer.Unproven && stored.Record != nil && stored.Record.Node != offered.Record.Node {
		return Result{}, ErrAnotherNode
	}
	writer := logWriter{
		bucket: c.config.Bucket, scratch: c.config.Scratch, maxLogBytes: c.config.MaxLogBytes, joins: c.joins, pod: offered.Record,
	}
	kept, added, err := writer.write(ctx, stored.logs(), offer.Logs)
	if err != nil {
		return Result{}, err
	}
	merged := Merge(stored.withLogs(kept), offered.withLogs(added))
	if reflect.DeepEqual(merged.Record, stored.Record) {
		return Result{Record: stored.Record}, nil
	}
	manifest, err := manifestOf(merged.Pod)
	if err != nil {
		return Result{}, err
	}
	return Result{Record: merged.Record, Written: true}, c.config.Bucket.Add(ctx, merged.Record, manifest, merged.Events)
}

// read passes over what is damaged. A record of a later format is an error, so that it is not overwritten.
func (c *Committer) read(ctx context.Context, offer Offer) (Copy, error) {
	pod := offer.Ending.Pod
	folder := cluster.RefOf(pod).Folder(offer.NamespaceUID)
	record, err := readRecord(ctx, c.config.Bucket, folder)
	if record == nil {
		return Copy{}, err
	}
	manifest, err := c.config.Bucket.Manifest(ctx, folder)
	if err != nil && !store.IsAbsent(err) {
		return Copy{}, err
	}
	stored := Copy{Record: record, Pod: &corev1.Pod{}}
	if json.Unmarshal(manifest, stored.Pod) != nil {
		// The record still says how the pod ended.
		stored.Pod = pod
	}
	stored.Events, err = c.config.Bucket.Events(ctx, record)
	if errors.Is(err, store.ErrUnreadable) {
		return stored, nil
	}
	return stored, err
}

// readRecord returns nil for one that is absent or damaged.
func readRecord(ctx context.Context, bucket Bucket, object archive.Folder) (*archive.Record, error) {
	record, err := bucket.Record(ctx, object)
	if errors.Is(err, store.ErrUnreadable) && !errors.Is(err, archive.ErrLaterFormat) {
		return nil, nil
	}
	return record, err
}

func manifestOf(pod *corev1.Pod) ([]byte, error) {
	pod = podstate.Slim(pod.DeepCopy())
	pod.APIVersion = "v1"
	pod.Kind = "Pod"
	pod.ManagedFields = nil
	return json.Marshal(pod)
}

// HasRoomFor reports whether a namespace may save another pod or run. One that is leaving cannot wait, and gets more.
func (c *Committer) HasRoomFor(namespace string, leaving bool) bool {
	return c.config.Bucket.HasRoomFor(namespace, leaving)
}

// HasCopy reports whether the bucket has a record of a pod, be it of a later format.
func (c *Committer) HasCopy(ctx context.Context, pod archive.Folder) (bool, error) {
	found, err := hasRecord(ctx, c.config.Bucket, pod)
	if found || err != nil {
		c.health.noteWrite(err)
	}
	if found {
		c.health.noteCopy(pod)
	}
	return found, err
}

func hasRecord(ctx context.Context, bucket Bucket, object archive.Folder) (bool, error) {
	record, err := readRecord(ctx, bucket, object)
	if errors.Is(err, archive.ErrLaterFormat) {
		return true, nil
	}
	return record != nil, err
}

// ReportSaved counts a pod whose source has no more to offer.
func (c *Committer) ReportSaved(record *archive.Record) {
	log := c.config.Log.With("namespace", record.Namespace, "pod", record.Name, "uid", record.UID)
	var size int64
	for _, l := range record.AllLogs() {
		c.config.Metrics.Logs.WithLabelValues(string(l.State)).Inc()
		size += l.Size
		if l.State == archive.Unavailable || l.State == archive.Partial {
			log.Warn("a log is "+string(l.State), "container", l.Container, "cause", l.Cause)
		}
	}
	c.config.Metrics.Pods.Inc()
	c.config.Metrics.Bytes.Add(float64(size))
	log.Info("saved pod", "outcome", record.Outcome, "bytes", size)
}

// ReportLost counts a pod that has gone, and for which no record could be written.
func (c *Committer) ReportLost(pod cluster.PodRef, cause error) {
	c.config.Metrics.Lost.Inc()
	c.config.Log.Error("a pod went unsaved", "namespace", pod.Namespace, "pod", pod.Name, "uid", pod.UID, "error", cause)
}
