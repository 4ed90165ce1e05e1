package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// updaters is how many updates are sent at once.
const updaters = 2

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
	i := &p.interim
	to, err := p.agent.archivers.pickHolder(i.holder)
	if err != nil {
		return err
	}
	if to.ca != i.holder {
		i.forget()
	}
	expected := answer{holder: to.ca, series: i.series, sent: map[*attempt]progress{}}
	if i.series == "" {
		expected.series = rand.Text()
	}
	update := p.newUpdate(expected.series)
	var texts []text
	for _, a := range p.attempts {
		content := a.text.Content()
		expected.sent[a] = progress{position: content.End(), read: a.read, complete: p.isComplete(a)}
		addition, added := p.additionTo(a, p.describeSoFar(a, content), content)
		pending, err := p.pendingOf(a, &addition)
		if err != nil {
			return err
		}
		update.Logs = append(update.Logs, addition)
		texts = append(texts, added, pending)
	}
	answered := make(chan answer, 1)
	i.answer = answered
	p.agent.tasks.Go(func() {
		p.agent.updating <- struct{}{}
		defer func() { <-p.agent.updating }()
		expected.err = to.update(ctx, update, texts)
		answered <- expected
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

func (p *pod) newUpdate(series string) *delivery.Update {
	return &delivery.Update{Namespace: p.Namespace, Name: p.Name, UID: p.UID, Series: series, Starts: series != p.interim.series}
}

// additionTo returns what the holder lacks of an attempt's content, and the text for that.
func (p *pod) additionTo(a *attempt, described archive.Log, content spool.Content) (delivery.Addition, text) {
	added := content.Since(p.interim.sent[a].position)
	addition := delivery.Addition{Log: described}
	addition.Size = content.Written()
	for _, s := range added.Segments() {
		addition.Pieces = append(addition.Pieces, delivery.Piece{At: s.At, Text: s.Text, Packed: s.Packed, EndsLine: s.EndsLine})
	}
	return addition, textOf(added)
}

// pendingOf adds the lines that wait for the end of the other stream's. Behind a progress bar, they can wait for hours.
func (p *pod) pendingOf(a *attempt, addition *delivery.Addition) (text, error) {
	joiner := a.Joiner
	if a.heldOnDisk {
		saved, err := load[checkpoint](a.checkpointPath())
		if err != nil {
			return text{}, err
		}
		joiner.Held = saved.Joiner.Held
	}
	lines := joiner.Flush(nil)
	if len(lines) == 0 {
		return textOfBytes(nil), nil
	}
	c := p.awaitCopier()
	member := slices.Clone(c.pack(lines))
	p.agent.copiers <- c
	addition.Pending = delivery.Piece{Text: int64(len(lines)), Packed: int64(len(member))}
	return textOfBytes(member), nil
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

// restOf turns a delivery into the last update of the series, and returns its texts.
func (p *pod) restOf(whole *delivery.Delivery, contents []spool.Content) (rest *delivery.Delivery, texts []text) {
	update := p.newUpdate(p.interim.series)
	for i, a := range p.attempts {
		addition, added := p.additionTo(a, whole.Logs[i].Log, contents[i])
		update.Logs = append(update.Logs, addition)
		texts = append(texts, added)
	}
	rest = new(*whole)
	rest.Logs = nil
	rest.Rest = update
	return rest, texts
}
