package agent

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

const (
	// An open file loses nothing by waiting, and larger pieces compress better. So a log is
	// copied once it has copyBytes unread, or some for copyDelay.
	copyBytes = 1 << 20
	copyDelay = 10 * time.Second
	// pollPause is for a folder that is not watched, and fleetingPause for one whose files are being replaced.
	pollPause     = 100 * time.Millisecond
	fleetingPause = 5 * time.Millisecond
	// Where no folder can be watched, a pod is polled every calmPause once it has been calm for calmTime.
	// A change of its status stirs it, and so does a log that has stirBytes unread.
	calmTime  = 5 * time.Second
	calmPause = time.Second
	stirBytes = copyBytes / 4
	// failurePause follows a fault of the node's disk.
	failurePause = time.Second
	// startTime is how long after its pod has gone a container may yet start.
	startTime = 5 * time.Second
	// stopTime is how long after its grace a container may yet run, if nothing shows its end.
	stopTime = 2 * time.Minute
)

// podRef names one pod, and no later one of the same name.
type podRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// pod is the copying and the sending of one pod's logs.
type pod struct {
	podRef
	agent *Agent
	log   *slog.Logger
	wake  chan struct{}

	// These belong to the Agent's lock.
	status status
	sent   bool
	// cameLate says that the agent was lingering already.
	cameLate bool
	// changed says that files have come or gone since the latest look.
	changed bool
	// written has the containers whose writes need no further wake.
	written sets.Set[string]

	// All below belongs to the pod's goroutine. seen is status as of the latest look.
	seen status
	// attempts are in their order, for each container.
	attempts []*attempt
	// sawAll says that the agent has watched from before the pod's start, and hasLooked that it has listed the pod's folders.
	sawAll, hasLooked bool
	// stirredAt is when the pod was last not calm.
	stirredAt time.Time
	// polled says that a folder is not watched, and failed that the latest look or copy met a fault.
	polled, failed bool
	lookFault      error
	// hasSpool says that the pod's folder in the spool has been made, and saved that the status there is the latest.
	hasSpool, saved bool
	namespaceUID    types.UID
	interim         interim
	handover
}

func (a *Agent) newPod(ref podRef) *pod {
	return &pod{
		podRef: ref, agent: a, wake: make(chan struct{}, 1), written: sets.New[string](),
		log: a.config.Log.With("namespace", ref.Namespace, "pod", ref.Name, "uid", ref.UID),
	}
}

func (p *pod) logDir() logfiles.Dir { return logfiles.PodDir(p.Namespace, p.Name, p.UID) }

func (p *pod) spoolDir() string { return filepath.Join(p.agent.config.SpoolDir, string(p.UID)) }

func (p *pod) notify() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// run reports whether the archiver has taken the pod. If ctx ends, the spool stays for the next agent.
func (p *pod) run(ctx context.Context) (sent bool) {
	for ctx.Err() == nil {
		p.look()
		if p.seen.dropped {
			p.discard()
			return false
		}
		ended := p.hasEnded(time.Now())
		next := p.copyDue(ended)
		var turn chan<- struct{}
		switch {
		case !ended:
			next = earliest(next, p.updateDue(ctx))
		case p.interim.answer == nil:
			turn, next = p.nextTurn(next)
		}
		if p.rest(ctx, next, turn) && p.handOver(ctx) {
			p.discard()
			return true
		}
	}
	return false
}

// rest waits for an event, or until next unless that is zero. It reports whether it got a turn at sending instead.
func (p *pod) rest(ctx context.Context, next time.Time, turn chan<- struct{}) bool {
	var due <-chan time.Time
	if pause := p.pause(); pause > 0 {
		next = earliest(next, time.Now().Add(pause))
	}
	if !next.IsZero() {
		due = time.After(time.Until(next))
	}
	select {
	case turn <- struct{}{}:
		return true
	case <-p.archiversChanged:
		p.retryNow()
	case got := <-p.interim.answer:
		p.finishUpdate(got)
	case <-p.interim.archiversChanged:
		p.interim.archiversChanged = nil
	case <-p.wake:
	case <-due:
	case <-ctx.Done():
	}
	return false
}

// pause is how soon the pod must be looked at with no event, or zero.
func (p *pod) pause() time.Duration {
	switch {
	case p.sealed:
		return 0
	case !p.agent.watcher.Hears() && time.Since(p.stirredAt) > calmTime:
		return calmPause
	case p.polled && slices.ContainsFunc(p.attempts, func(a *attempt) bool { return a.chain.IsFleeting() }):
		return fleetingPause
	case p.polled:
		return pollPause
	case p.failed, p.seen.HasEnded() && !p.hasEnded(time.Now()):
		return failurePause
	}
	return 0
}

// hasEnded reports whether nothing more will be written to any of the pod's logs.
func (p *pod) hasEnded(now time.Time) bool {
	s := &p.seen
	switch {
	case p.sealed:
		return true
	case !s.HasEnded():
		return false
	case s.HasFinished() && !slices.ContainsFunc(s.Containers, func(c podstate.Container) bool { return c.Running }):
		return true
	case now.Sub(s.EndedAt) > s.Grace+stopTime:
		return true
	}
	// It was deleted by force, or its phase is not its kubelet's word.
	return now.Sub(s.EndedAt) > startTime && !slices.ContainsFunc(p.attempts, func(a *attempt) bool { return !p.hasStopped(a, now) })
}

// hasStopped reports whether an attempt is known to write no more.
func (p *pod) hasStopped(a *attempt, now time.Time) bool {
	c := p.seen.Containers.Container(a.Container)
	switch {
	case a.Closed, a.hasSuccessor, c.Attempt(a.Restart).End != nil:
		return true
	case p.seen.HasFinished() && !c.Running:
		return true
	}
	// A kubelet removes a deleted pod's log once the container has stopped.
	return p.seen.HasEnded() && !a.chain.OnDisk() && now.Sub(a.changedAt) >= logfiles.SettleTime
}

func (p *pod) fail(operation, what string, err error) {
	if !p.failed {
		p.log.Warn(what+"; will retry", "error", err)
	}
	p.failed = true
	p.agent.metrics.errors.WithLabelValues(operation).Inc()
}

// earliest returns the earlier of two times, of which zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
