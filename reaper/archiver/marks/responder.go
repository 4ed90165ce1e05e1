// Package marks answers the reaper, which asks for the copy of each marked pod or run just before it deletes that.
// A mark that has lost its copy is taken off, so that the object is saved again. Nothing is kept of an object between requests.
package marks

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/internal/limiter"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// collectTime and probeTime leave the rest of stamp.AnswerWait for the two writes.
	collectTime = 5 * time.Second
	probeTime   = 3 * time.Second
	// checkTime is longer, since a check may have to import its copy. The next request then finds that at once.
	checkTime = 5 * time.Minute
	workers   = 32
	// reserve is what a namespace has while the checks of another hang.
	reserve = 2
)

// Leases is the part of a kube.Client that answering needs.
type Leases interface {
	kube.Follower
	AnnotateLease(ctx context.Context, namespace, name, key string, value any) error
}

// Config is what New needs.
type Config struct {
	Leases Leases
	// Namespace is that of stamp.ArchiverLease.
	Namespace string
	// Check is Checker.Check.
	Check func(context.Context, stamp.Marked) (hasCopy bool, _ error)
	// Probe fails if the bucket cannot be read.
	Probe func(context.Context) error
	// IsAnothers reports whether a request, by its ID, falls to another replica. If that is silent, the reaper sends a new one.
	IsAnothers func(types.UID) bool
	Clock      clock.Clock
	Log        *slog.Logger
	Metrics    *metrics.Metrics
}

// Responder answers one request at a time.
type Responder struct {
	config Config
	turns  *limiter.Limiter
	checks sync.WaitGroup
	// checking has the UIDs whose checks are under way, perhaps for an earlier request.
	checking sync.Map

	// mu guards open, and changed says that it has.
	mu      sync.Mutex
	open    *kube.Mirror[string, *stamp.CopyRequest]
	changed chan struct{}
}

// New returns a Responder that does nothing until Run.
func New(config Config) *Responder {
	r := &Responder{config: config, turns: limiter.New(limiter.Limits{Total: workers, Reserve: reserve}), changed: make(chan struct{}, 1)}
	r.open = kube.NewMirror(kube.MirrorConfig[string, *stamp.CopyRequest]{
		Query:  kube.Query{Kind: kube.Lease, Namespace: config.Namespace}.Named(stamp.ArchiverLease),
		Lock:   &r.mu,
		Key:    kube.Object.GetName,
		Reduce: openRequestOn,
		Stored: func(string, *stamp.CopyRequest, *stamp.CopyRequest) {
			select {
			case r.changed <- struct{}{}:
			default:
			}
		},
		Failed: func(cause error) {
			config.Metrics.WatchErrors.Inc()
			config.Log.Warn("cannot watch the reaper's requests; archived pods wait until it can", "lease", stamp.ArchiverLease, "error", cause)
		},
	})
	return r
}

func openRequestOn(lease kube.Object) (_ *stamp.CopyRequest, isOpen bool) {
	request := stamp.CopyRequestOn(lease)
	if request == nil {
		return nil, false
	}
	answer := stamp.CopyAnswerOn(lease)
	return request, answer == nil || answer.To != request.ID
}

// Run answers until ctx ends.
func (r *Responder) Run(ctx context.Context) {
	var watch sync.WaitGroup
	defer watch.Wait()
	defer r.checks.Wait()
	watch.Go(func() { r.open.Run(ctx, r.config.Leases) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		}
		request := r.openRequest()
		if request != nil && !r.config.IsAnothers(types.UID(request.ID)) {
			r.answer(ctx, request)
		}
	}
}

func (r *Responder) openRequest() *stamp.CopyRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	request, _ := r.open.Get(stamp.ArchiverLease)
	return request
}

func (r *Responder) answer(ctx context.Context, request *stamp.CopyRequest) {
	answer := stamp.CopyAnswer{To: request.ID, Found: r.collect(ctx, request.Objects)}
	if len(answer.Found) == 0 {
		answer.BucketFails = !r.probe(ctx)
	}
	writing, cancel := context.WithTimeout(ctx, stamp.AnswerWait)
	defer cancel()
	err := r.config.Leases.AnnotateLease(writing, r.config.Namespace, stamp.ArchiverLease, stamp.CopyAnswerAnnotation, answer)
	if retry.IsFailure(err) {
		r.config.Metrics.CountFailure(err)
		r.config.Log.Warn("could not answer the reaper; it will ask again", "lease", stamp.ArchiverLease, "error", err)
	}
}

// collect returns those whose copies are found in time, so that a check which hangs keeps only its own object.
func (r *Responder) collect(ctx context.Context, objects []stamp.Marked) (found []types.UID) {
	type result struct {
		uid     types.UID
		hasCopy bool
	}
	round, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := r.config.Clock.NewTimer(collectTime)
	defer timeout.Stop()
	results := make(chan result, len(objects))
	for _, object := range objects {
		r.checks.Go(func() { results <- result{object.UID, r.check(ctx, round, object)} })
	}
	for range objects {
		select {
		case next := <-results:
			if next.hasCopy {
				found = append(found, next.uid)
			}
		case <-timeout.C():
			return found
		case <-ctx.Done():
			return nil
		}
	}
	return found
}

// check starts only while round lasts, and may then outlast it. Its result never serves a later request, whose answer must be newer.
func (r *Responder) check(ctx, round context.Context, object stamp.Marked) (hasCopy bool) {
	_, isUnderWay := r.checking.LoadOrStore(object.UID, true)
	if isUnderWay {
		return false
	}
	defer r.checking.Delete(object.UID)
	err := r.turns.Acquire(round, object.Namespace)
	if err != nil {
		return false
	}
	defer r.turns.Release(object.Namespace)
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	hasCopy, err = r.config.Check(ctx, object)
	if retry.IsFailure(err) {
		r.config.Metrics.CountFailure(err)
		r.config.Log.Warn("could not check a mark, so its object waits",
			"namespace", object.Namespace, "kind", object.Kind, "name", object.Name, "error", err)
	}
	return hasCopy && err == nil
}

func (r *Responder) probe(ctx context.Context) (works bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	err := r.config.Probe(ctx)
	if retry.IsFailure(err) {
		r.config.Metrics.BucketErrors.Inc()
		r.config.Log.Warn("cannot read the bucket, so archived pods wait", "error", err)
	}
	return err == nil
}
