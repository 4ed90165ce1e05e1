// Package commit is the archive's only writer. Each source of logs hands it an Offer, which it merges with what is stored.
package commit

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/limiter"
)

// Config is what New needs.
type Config struct {
	Store   *store.Store
	Scratch *scratch.Space
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	EnvKey      podstate.EnvKey
	Events      Events
	Runs        Runs
	// Fetch imports a pod or run ahead of its turn, and reports whether the Store may have gained it. It may be nil.
	Fetch   func(context.Context, archive.Object) bool
	Clock   clock.Clock
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Committer is safe for concurrent use.
type Committer struct {
	config   Config
	evidence evidence
	joins    *limiter.Limiter
	health   *Health
	// writing has the UIDs of the pods that are being stored.
	writing sync.Map
	// recent has the pods and runs that this replica has written lately.
	recent *recentUIDs
	// unindexed has the runs whose copy may have been written without its row.
	unindexed *recentUIDs
}

// New returns a Committer.
func New(config Config) *Committer {
	return &Committer{
		config:    config,
		evidence:  evidence{events: config.Events, runs: config.Runs, clock: config.Clock},
		joins:     limiter.New(limiter.Limits{Total: 2, PerKey: 1}),
		health:    &Health{store: config.Store},
		recent:    newRecentUIDs(),
		unindexed: newRecentUIDs(),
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
	// CopyID lets FindCopy do without a list.
	CopyID string
	// Written is false if the offer added nothing.
	Written bool
}

// Commit writes a copy that has the best of the offer and of what is stored, and indexes it. The pod may be marked once it has returned.
func (c *Committer) Commit(ctx context.Context, offer Offer) (Result, error) {
	object := offer.object()
	release, err := c.claim(object)
	if err != nil {
		return Result{}, err
	}
	defer release()
	result, err := c.commit(ctx, object, offer)
	c.health.noteWrite(err)
	if err == nil {
		c.health.noteCopy(object, result.CopyID)
	}
	return result, err
}

// claim keeps two sources from writing one pod at once, which would only make work.
func (c *Committer) claim(object archive.Object) (release func(), err error) {
	if _, taken := c.writing.LoadOrStore(object.UID, true); taken {
		return nil, ErrBeingWritten
	}
	return func() { c.writing.Delete(object.UID) }, nil
}

func (c *Committer) commit(ctx context.Context, object archive.Object, offer Offer) (Result, error) {
	tombstone, err := c.config.Store.FindTombstone(ctx, object, offer.Ending.CreationTimestamp.Time)
	if err != nil {
		return Result{}, err
	}
	if tombstone != nil {
		return resultForErased(tombstone, offer)
	}
	var stored *store.Saved
	var events []archive.Event
	// A list costs as much as a write. If another replica has a copy too, readers merge the two.
	if c.recent.has(object.UID) || !offer.isFlawless() {
		stored, err = c.find(ctx, object)
	}
	if stored != nil && stored.Erased != nil {
		return resultForErased(stored.Newest(), offer)
	}
	if stored != nil {
		events, err = stored.Events(ctx)
	}
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return Result{}, err
	}
	offered := c.evidence.describe(ctx, offer, events)
	if !offered.Record.HasValidKeys() {
		return Result{}, ErrNoKey
	}
	if offer.Unproven && stored != nil && stored.Node != offered.Record.Node {
		return Result{}, ErrAnotherNode
	}
	return c.revise(ctx, offered.Record, stored, offered)
}

// resultForErased counts a pod as saved, so that it gets its mark and may be deleted.
func resultForErased(tombstone *store.Copy, offer Offer) (Result, error) {
	if offer.Unproven && tombstone.Record.Node != offer.Ending.Spec.NodeName {
		return Result{}, ErrAnotherNode
	}
	return Result{Record: tombstone.Record, CopyID: tombstone.Key.ID}, nil
}

// find passes over the copies that cannot be read. They stay as they are.
func (c *Committer) find(ctx context.Context, object archive.Object) (*store.Saved, error) {
	stored, err := c.config.Store.Find(ctx, object)
	if errors.Is(err, store.ErrUnreadable) {
		return nil, nil
	}
	return stored, err
}

// revise also indexes a copy that it did not have to write, since its writer may have been killed before that.
func (c *Committer) revise(ctx context.Context, pod *archive.Record, stored *store.Saved, offered *offered) (Result, error) {
	buffer := c.config.Scratch.NewBuffer(pod.Namespace)
	defer buffer.Close()
	logs := &logWriter{
		draft: c.config.Store.NewDraft(pod.Object(), buffer), scratch: c.config.Scratch, maxLogBytes: c.config.MaxLogBytes, joins: c.joins,
		namespace: pod.Namespace, node: pod.Node, written: map[merge.Attempt]archive.Log{},
	}
	best, written, err := revision{stored: stored, offered: offered, logs: logs, envKey: c.config.EnvKey}.put(ctx)
	if written {
		// A write that failed may have taken effect.
		c.recent.add(pod.UID)
	}
	if err != nil {
		return Result{}, err
	}
	buffer.Close()
	return Result{Record: best.Record, CopyID: best.Key.ID, Written: written}, c.config.Store.Index(ctx, best)
}

// Join writes one copy in place of all that a pod or run has.
func (c *Committer) Join(ctx context.Context, object archive.Object) error {
	release, err := c.claim(object)
	if err != nil {
		return nil // The commit that is under way joins them.
	}
	defer release()
	stored, err := c.find(ctx, object)
	if stored == nil || len(stored.Copies) < 2 {
		return err
	}
	_, err = c.revise(ctx, stored.Record, stored, nil)
	return err
}

// HasRoomFor reports whether a namespace may save another pod or run. One that is leaving cannot wait, and gets more.
func (c *Committer) HasRoomFor(namespace string, leaving bool) bool {
	return c.config.Store.HasRoomFor(namespace, leaving)
}

// ReportSaved counts a pod whose source has no more to offer.
func (c *Committer) ReportSaved(record *archive.Record) {
	log := c.config.Log.With("namespace", record.Namespace, "pod", record.Name, "uid", record.UID)
	if record.Erased != nil {
		log.Info("did not save a pod again that has been erased")
		return
	}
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
