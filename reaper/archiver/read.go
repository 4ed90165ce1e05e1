package archiver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive/podstate"
)

const (
	// logsAtOnce bounds the reads for one finished pod.
	logsAtOnce = 4
	// runtimeDownShows is more than a node takes to turn unready when its container runtime is down.
	runtimeDownShows = 90 * time.Second
)

// read is the task of the stages urgent and backlog. It reads each log that is not settled, once.
func (a *Archiver) read(ctx context.Context, j *job, v view) (stage, error) {
	w := j.work
	switch {
	case v.delivery == deliveredWhole && !w.hasText():
		return done, nil
	case v.isLeft && !v.marked && len(w.captures) == 0:
		// Its node's agent has started since the pod was found.
		return delegated, nil
	}
	if !v.marked && !v.leaving() && !a.hasRoomFor(j.namespace) && !w.hasText() {
		return backlog, errNoRoom
	}
	if err := a.findNamespace(ctx, j); err != nil {
		return backlog, err
	}
	if v.marked {
		if err := a.checkMark(ctx, j); err != nil {
			return backlog, err
		}
		return delegated, nil
	}
	w.update(v.sources, v.gone)
	runtimeIsUp, err := a.readUnsettled(ctx, j)
	if err == nil {
		err = a.settleRemoved(ctx, j, runtimeIsUp || v.logsMayBeGone)
	}
	unsettled := w.unsettled()
	if len(unsettled) == 0 {
		return storing, nil
	}
	if w.isWorthStoring(time.Now(), a.config.RetryFor) {
		return storing, nil
	}
	w.pod = nil
	if err != nil {
		return backlog, err
	}
	return backlog, fmt.Errorf("container %s: %s", unsettled[0].container, unsettled[0].fault)
}

func (a *Archiver) hasRoomFor(namespace string) bool {
	return a.held.Allows(namespace, 1) && a.config.Spool.HasRoomFor(namespace) && a.config.Store.HasRoomFor(namespace, false)
}

func (a *Archiver) findNamespace(ctx context.Context, j *job) (err error) {
	if j.work.namespace == "" {
		j.work.namespace, err = a.namespaces.of(ctx, j.namespace, j.createdAt.time(), j.seenAt)
	}
	return err
}

// readUnsettled reports whether the node served a log to its end, which it cannot do without its container runtime.
func (a *Archiver) readUnsettled(ctx context.Context, j *job) (served bool, err error) {
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(logsAtOnce)
	for _, c := range j.work.unsettled() {
		reads.Go(func() error {
			r, pod := a.readLog(ctx, j, c.source)
			mu.Lock()
			served = served || r.end == endConfirmed
			if pod != nil {
				j.work.pod = podstate.Slim(pod)
			}
			mu.Unlock()
			return c.absorb(r)
		})
	}
	err = reads.Wait()
	return served, err
}

// settleRemoved gives up on the logs that the node says it no longer has, once that can be believed.
func (a *Archiver) settleRemoved(ctx context.Context, j *job, believed bool) error {
	w := j.work
	removed := slices.DeleteFunc(w.unsettled(), func(c *capture) bool { return c.refusal != saidRemoved })
	if len(removed) == 0 {
		w.removedSince = time.Time{}
		return nil
	}
	if !believed {
		ready, err := a.cluster.nodeIsReady(ctx, j.node)
		if !ready {
			w.removedSince = time.Time{}
			return errors.Join(err, fmt.Errorf("node %s is not known to be ready", j.node))
		}
		if w.removedSince.IsZero() {
			w.removedSince = time.Now()
		}
		if time.Since(w.removedSince) < min(runtimeDownShows, a.config.RetryFor) {
			return nil
		}
	}
	for _, c := range removed {
		c.giveUp(c.fault)
	}
	return nil
}

// isWorthStoring reports whether text has waited long enough for the rest of its pod's logs.
func (w *work) isWorthStoring(now time.Time, patience time.Duration) bool {
	if !w.hasText() {
		return false
	}
	if w.unstoredSince.IsZero() {
		w.unstoredSince = now
	}
	return now.Sub(w.unstoredSince) >= patience
}
