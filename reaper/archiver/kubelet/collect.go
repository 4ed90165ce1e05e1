package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

const (
	// logsAtOnce bounds the reads for one finished pod.
	logsAtOnce = 4
	// runtimeDownShows is more than a node takes to turn unready when its container runtime is down.
	runtimeDownShows = 90 * time.Second
)

// collector has the task of the stages urgent and backlog.
type collector struct {
	config *Config
	reader *reader
	// held counts the pods that wait for the bucket.
	held *scratch.Budget
}

// collect reads each log that is not settled, once.
func (c *collector) collect(ctx context.Context, pod target, now status) (stage, error) {
	w := pod.save.work
	canWait := !now.IsLeaving() && !w.hasText()
	if canWait && !c.hasRoomFor(pod.Namespace) {
		return backlog, retry.ErrNoRoom
	}
	if err := pod.save.findNamespace(ctx, c.config.Namespaces); err != nil {
		return backlog, err
	}
	pod.save.update(now)
	runtimeIsUp, err := c.readUnsettled(ctx, pod)
	if err == nil {
		err = c.settleRemoved(ctx, w, now.Node, runtimeIsUp || now.logsMayBeGone)
	}
	unsettled := w.unsettled()
	if len(unsettled) == 0 || w.isWorthStoring(c.config.Clock.Now(), c.config.RetryFor) {
		return storing, nil
	}
	w.live = nil
	if err != nil {
		return backlog, err
	}
	return backlog, fmt.Errorf("container %s: %s", unsettled[0].container, unsettled[0].fault)
}

func (c *collector) hasRoomFor(namespace string) bool {
	return c.held.Allows(namespace, 1) && c.config.Scratch.HasRoomFor(namespace) && c.config.Committer.HasRoomFor(namespace, false)
}

// readUnsettled reports whether the node served a log to its end, which it cannot do without its container runtime.
func (c *collector) readUnsettled(ctx context.Context, pod target) (served bool, err error) {
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(logsAtOnce)
	w := pod.save.work
	for _, capture := range w.unsettled() {
		reads.Go(func() error {
			r, live := c.reader.readLog(ctx, pod, capture.source)
			mu.Lock()
			served = served || r.end == endConfirmed
			if live != nil {
				w.live = podstate.Slim(live)
			}
			mu.Unlock()
			return capture.absorb(r)
		})
	}
	err = reads.Wait()
	return served, err
}

// settleRemoved gives up on the logs that the node says it no longer has, once that can be believed.
func (c *collector) settleRemoved(ctx context.Context, w *work, node string, believed bool) error {
	removed := slices.DeleteFunc(w.unsettled(), func(c *capture) bool { return c.refusal != saidRemoved })
	if len(removed) == 0 {
		w.removedSince = time.Time{}
		return nil
	}
	if !believed {
		ready, err := c.config.Cluster.NodeIsReady(ctx, node)
		if !ready {
			w.removedSince = time.Time{}
			return errors.Join(err, fmt.Errorf("node %s is not known to be ready", node))
		}
		if w.removedSince.IsZero() {
			w.removedSince = c.config.Clock.Now()
		}
		if c.config.Clock.Since(w.removedSince) < min(runtimeDownShows, c.config.RetryFor) {
			return nil
		}
	}
	for _, capture := range removed {
		capture.giveUp(capture.fault)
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
