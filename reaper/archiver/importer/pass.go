package importer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/importer/format1"
)

const (
	// A batch is copied before any of its sources goes, so its size is the free room that a move needs.
	maxBatch      = 256
	maxBatchBytes = 64 << 20
	diskBlock     = 4096
	// leastFree is the part of a volume below which it counts as full. Copies from elsewhere leave that for the pods that end meanwhile.
	leastFree = 0.05
	// maxFailures ends a pass, since the rest would most likely fail too.
	maxFailures = 100
	// maxKept bounds the memory for the sources that stay. Past it, so do the pointers to those that went.
	maxKept = 100_000
	// scratchName has the scratch space that is no namespace's.
	scratchName = "_import"
)

var errNoRoom = errors.New("the archive's volume has too little room for more")

// pass goes once through a source, newest first.
type pass struct {
	*job
	queue      *queue
	from       *store.Store
	isOnVolume bool
	// now is the API server's time at the start.
	now    time.Time
	expiry *expiry
	// hasMore says that something was being written, or may yet be.
	hasMore, hasImported atomic.Bool

	mu sync.Mutex
	// kept has the pods and runs of format 1 that stay, and so keep their pointers.
	kept     sets.Set[types.UID]
	failures int
	// fault is the first failure that the pass has gone on past.
	fault error
}

func newPass(j *job) *pass {
	return &pass{job: j, queue: &queue{buffer: j.config.Scratch.NewBuffer(scratchName), maxHeld: maxHeld}, kept: sets.New[types.UID]()}
}

func (p *pass) run(ctx context.Context) error {
	space, err := p.source.Bucket.Space()
	if err != nil {
		return err
	}
	p.isOnVolume = space != nil
	// This comes before the list, to which such a replica could add until it stops.
	mustWait := p.config.MayHaveEarlierReplica()
	namespaces, err := p.chooseNamespaces(ctx)
	if err != nil {
		return err
	}
	if p.moves() && len(namespaces) == 0 {
		p.hasMore.Store(mustWait)
		return p.prune(ctx)
	}
	p.progress.begin()
	if mustWait {
		return errEarlierReplica
	}
	p.now, err = p.config.Cluster.Now(ctx)
	if err != nil {
		return err
	}
	if err := p.makeRoom(ctx, namespaces); err != nil {
		return err
	}
	p.expiry = newExpiry(p.config, p.now)
	if err := p.expiry.readTerms(ctx, namespaces, p.moves()); err != nil {
		return err
	}
	// Format 1 is imported even if it is not clear which archive of format 2 is meant.
	p.from, p.fault = p.format2(ctx)
	if err := p.surveyFormat1(ctx, namespaces); err != nil {
		return err
	}
	if err := p.surveyFormat2(ctx, p.from); err != nil {
		return err
	}
	p.progress.endCounting()
	if err := p.importAll(ctx); err != nil {
		return err
	}
	if p.fault != nil {
		return p.fault
	}
	return p.tidy(ctx, namespaces)
}

// makeRoom lets a move start on a volume that format 1 has filled, by removing its indexes first. They hold nothing of their own.
func (p *pass) makeRoom(ctx context.Context, namespaces []archive.Namespace) error {
	volume, err := p.config.Store.Volume()
	if !p.moves() || volume == nil || volume.FreePart() >= leastFree {
		return err
	}
	for _, namespace := range namespaces {
		if _, err := format1.RemoveIndexes(ctx, p.source.Bucket, namespace, nil, p.now); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) importAll(ctx context.Context) error {
	for p.failures < maxFailures {
		entries, err := p.nextBatch()
		if err != nil || len(entries) == 0 {
			return err
		}
		if err := p.importBatch(ctx, entries); err != nil {
			return err
		}
	}
	return p.fault
}

func (p *pass) nextBatch() (entries []entry, err error) {
	volume, err := p.config.Store.Volume()
	if err != nil {
		return nil, err
	}
	maxEntries, maxBytes := int64(maxBatch), int64(maxBatchBytes)
	if volume != nil {
		maxBytes = min(maxBytes, volume.FreeBytes/4)
	}
	if volume != nil && volume.Inodes > 0 {
		maxEntries = min(maxEntries, volume.FreeInodes/8)
	}
	for size := int64(0); len(entries) == 0 || (size < maxBytes && int64(len(entries)) < maxEntries); {
		e, ok := p.queue.take()
		if !ok {
			break
		}
		entries = append(entries, e)
		// A copy may need a new folder too.
		size += e.Size + 2*diskBlock
	}
	if len(entries) > 0 && !p.moves() && volume != nil && volume.FreePart() < leastFree {
		return nil, errNoRoom
	}
	return entries, p.queue.err
}

func (p *pass) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures++
	p.fault = cmp.Or(p.fault, err)
}

func (p *pass) keep(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if object, ok := format1.ObjectOf(key); ok && p.kept.Len() < maxKept {
		p.kept.Insert(object.UID)
	}
}

// tidy removes what is left once the copies have gone.
func (p *pass) tidy(ctx context.Context, namespaces []archive.Namespace) error {
	if !p.moves() || p.kept.Len() >= maxKept {
		return nil
	}
	for _, namespace := range namespaces {
		hasNewer, err := format1.RemoveIndexes(ctx, p.source.Bucket, namespace, p.kept, p.now.Add(-quietTime))
		if err != nil {
			return err
		}
		if hasNewer {
			p.hasMore.Store(true)
		}
	}
	return p.prune(ctx)
}

func (p *pass) prune(ctx context.Context) error {
	if !p.isOnVolume {
		return nil
	}
	return format1.Prune(ctx, p.source.Bucket)
}
