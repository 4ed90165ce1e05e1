package prune

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// How long a read serves: the brake must bite within a second.
const (
	brakeReadLife = time.Second / 2
	ownerReadLife = 5 * time.Second
)

var (
	errPaused       = errors.New("its namespace was paused after it was selected")
	errOwnerChanged = errors.New("its owner changed after it was selected; run prune again")
)

// lastChecks reads again what a delete's preconditions cannot cover, since a long
// prune outlasts its selection. It is safe for concurrent use.
type lastChecks struct {
	*Pruner
	mu                    sync.Mutex
	brakes, owners, lists recentReads
}

type recentReads struct {
	source *evaluate.Cluster
	since  time.Time
}

func (r *recentReads) within(life time.Duration, p *Pruner) *evaluate.Cluster {
	if time.Since(r.since) > life {
		r.source = p.newSource().OneByOne()
		r.since = time.Now()
	}
	return r.source
}

func (c *lastChecks) run(ctx context.Context, item *Item) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if item.grounds == nil {
		return c.checkBrake(ctx, item.Namespace)
	}
	reads := itemReads{Cluster: c.owners.within(ownerReadLife, c.Pruner), checks: c, grounds: item.grounds}
	decision, err := facts.Confirm(ctx, reads, item.grounds.Object, item.grounds.Facts())
	switch {
	case err != nil:
		return err
	case decision.Facts.Blocker.Exists() && item.Kind == owners.Pod:
		return errors.New("it " + ownsPods)
	case decision.Facts.Blocker.Exists():
		return errors.New(nestedCause(decision.Facts.Blocker, nil))
	case decision.Unread != nil:
		return fmt.Errorf("read its owner again: %w", decision.Unread)
	case decision.Verdict.Action != verdict.Delete:
		return errOwnerChanged
	}
	return nil
}

func (c *lastChecks) checkBrake(ctx context.Context, name string) error {
	namespace, unread := evaluate.ReadNamespace(ctx, c.brakes.within(brakeReadLife, c.Pruner), name)
	switch {
	case stamp.Paused(namespace.Labels):
		return errPaused
	case unread != nil && !c.IgnoreNamespaceLimits:
		return fmt.Errorf("see whether it is paused: %w", unread)
	}
	return nil
}

// itemReads is the facts.Live of one item.
type itemReads struct {
	*evaluate.Cluster
	checks  *lastChecks
	grounds *evaluate.Result
}

// Blocker leaves the time of its lists out of their life, or a large namespace would be listed for each Job.
func (r itemReads) Blocker(ctx context.Context, object *verdict.Object) (verdict.Blocker, error) {
	lists := &r.checks.lists
	source := lists.within(ownerReadLife, r.checks.Pruner)
	began := time.Now()
	defer func() { lists.since = lists.since.Add(time.Since(began)) }()
	return source.Blocker(ctx, object, r.checks.Client.Now())
}

// Latest reads what the reaper has from its watches: the owners, their holds and the brake.
func (r itemReads) Latest(ctx context.Context) (facts.Snapshot, error) {
	object := r.grounds.Object
	known := r.grounds.Facts()
	if object.MayBeUnderRun() {
		fresh, unread := facts.Gather(ctx, r.Cluster, object)
		if unread != nil {
			return facts.Snapshot{}, fmt.Errorf("read its owner again: %w", unread)
		}
		fresh.Rank = known.Rank
		known = fresh
	}
	err := r.checks.checkBrake(ctx, object.Namespace())
	return facts.Snapshot{Object: object, Facts: known, Now: r.checks.Client.Now()}, err
}
