package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/internal/spool"
)

// updaters is how many updates are sent at once.
const updaters = 2

var errHolderLeft = errors.New("the archiver has turned unready while the update waited for its turn")

// beat is when the pods of a node send their updates: all at once, so that they share a connection.
type beat struct {
	// period is the most that may lie between two updates, or zero if none is sent.
	period time.Duration
	epoch  time.Time
}

// after leaves a sixth of the period for the sending.
func (b beat) after(now time.Time) time.Time {
	step := b.period * 5 / 6
	return now.Add(step - now.Sub(b.epoch)%step)
}

// interim is the copy of a running task's logs that an archiver holds, in case the node vanishes.
type interim struct {
	// holder is the CA of that archiver, which changes when it starts again. It is empty, as series is, if there is no copy.
	holder, series string
	sent           map[*attempt]progress
	// archiversChanged is closed when the holder may have gone.
	archiversChanged <-chan struct{}
	// calledLost is that of the status which was seen last.
	calledLost bool
	// dueAt is zero while there is nothing to send.
	dueAt      time.Time
	retryPause time.Duration
	// answer is nil unless an update is on its way.
	answer chan answer
}

// progress is how far an attempt had come at an update.
type progress struct {
	position spool.Position
	// read counts the bytes of records, of which the last may not be text yet.
	read     int64
	complete bool
}

// answer is how an update has ended, and what the archiver has if it went well.
type answer struct {
	err            error
	holder, series string
	sent           map[*attempt]progress
}

func (i *interim) forget() {
	i.holder = ""
	i.series = ""
	i.sent = nil
}

// updateDue starts an update if one is due, and returns when to look again, or zero.
func (p *pod) updateDue(ctx context.Context) (next time.Time) {
	i := &p.interim
	if p.agent.beat.period == 0 || p.seen.IsService || p.seen.IsGone() || i.answer != nil {
		return time.Time{}
	}
	// The holder has stored its copy, and a new one shows it that the node is back.
	if p.seen.calledLost && !i.calledLost {
		i.forget()
	}
	i.calledLost = p.seen.calledLost
	if i.holder != "" {
		i.archiversChanged = p.agent.archivers.changes()
		if p.agent.archivers.haveReplaced(i.holder) {
			i.forget()
		}
	}
	now := time.Now()
	if i.dueAt.IsZero() && slices.ContainsFunc(p.attempts, p.hasNews) {
		i.dueAt = p.nextUpdate(now)
	}
	if i.dueAt.IsZero() || i.dueAt.After(now) {
		return i.dueAt
	}
	i.dueAt = time.Time{}
	if err := p.startUpdate(ctx); err != nil {
		p.finishUpdate(answer{err: err})
	}
	return i.dueAt
}

// nextUpdate spares a short task the first.
func (p *pod) nextUpdate(now time.Time) time.Time {
	if oldEnough := p.runningSince().Add(p.agent.beat.period); oldEnough.After(now) {
		return oldEnough
	}
	return p.agent.beat.after(now)
}

func (p *pod) runningSince() (since time.Time) {
	for _, a := range p.attempts {
		since = earliest(since, a.foundAt)
		if reported := p.reported(a).StartedAt; reported.Unix() > 0 {
			since = earliest(since, reported)
		}
	}
	return since
}

func (p *pod) hasNews(a *attempt) bool { return !a.unreadSince.IsZero() || p.isAheadOfHolder(a) }

func (p *pod) isAheadOfHolder(a *attempt) bool {
	sent, known := p.interim.sent[a]
	if !known {
		return a.read > 0 || !a.Joiner.FirstAt.IsZero()
	}
	return a.read != sent.read || p.isComplete(a) != sent.complete
}

// isComplete reports whether all has been copied of an attempt that has stopped.
func (p *pod) isComplete(a *attempt) bool {
	return a.Closed || a.chain.Drained && a.unreadSince.IsZero() && p.hasStopped(a, time.Now())
}

// startUpdate leaves the sending to a goroutine of its own, since the copying cannot wait for an archiver.
func (p *pod) startUpdate(ctx context.Context) error {
	p.catchUp()
	if !slices.ContainsFunc(p.attempts, p.isAheadOfHolder) {
		return nil
	}
	to, err := p.agent.archivers.pickHolder(p.interim.holder)
	if err != nil {
		return err
	}
	if to.ca != p.interim.holder {
		p.interim.forget()
	}
	next, err := p.nextOfSeries()
	if err != nil {
		return err
	}
	answered := make(chan answer, 1)
	p.interim.answer = answered
	p.agent.tasks.Go(func() {
		p.agent.updating <- struct{}{}
		defer func() { <-p.agent.updating }()
		// Otherwise each pod of the queue would wait in turn for an archiver whose node has vanished.
		if p.agent.archivers.readyWith(to.ca) == nil {
			answered <- answer{err: errHolderLeft}
			return
		}
		answered <- answer{err: to.update(ctx, next.Update, next.texts), holder: to.ca, series: next.Series, sent: next.sent}
	})
	return nil
}

// catchUp copies what has waited for more.
func (p *pod) catchUp() {
	for _, a := range p.attempts {
		switch {
		case a.Closed || !a.scanned:
		case a.unreadSince.IsZero():
			a.copiedUpTo = a.scannedAt
		default:
			_, _ = p.copy(a, p.stageOf(a)) // It has reported its error, and the update says how far it reaches.
		}
	}
	p.save()
}

func (p *pod) finishUpdate(got answer) {
	i := &p.interim
	i.answer = nil
	if got.err == nil {
		i.holder = got.holder
		i.series = got.series
		i.sent = got.sent
		i.retryPause = 0
		return
	}
	if errors.Is(got.err, errOutOfStep) {
		i.forget()
	} else {
		p.agent.metrics.errors.WithLabelValues(opUpdate).Inc()
	}
	p.log.Debug("could not send a running task's logs; will retry", "error", got.err)
	i.retryPause = min(max(2*i.retryPause, time.Second), p.agent.beat.period)
	i.dueAt = earliest(time.Now().Add(wait.Jitter(i.retryPause, 1)), p.agent.beat.after(time.Now()))
}
