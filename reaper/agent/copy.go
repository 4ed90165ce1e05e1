package agent

import (
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/agent/logfiles"
)

// copyDue gives a turn to each attempt that needs one, and returns when to look again, or zero.
// Of a pod that has ended it copies only what the node has removed, since the rest is safer where it is.
func (p *pod) copyDue(ended bool) (next time.Time) {
	failed := p.lookFault != nil
	for _, a := range p.attempts {
		if a.Closed || !a.scanned || ended && a.chain.OnDisk() {
			continue
		}
		s := p.stageOf(a)
		due := a.dueAt(s)
		if !due.IsZero() && !due.After(time.Now()) {
			more, err := p.copy(a, s)
			failed = failed || err != nil
			due = a.dueAfterTurn(more, err)
		}
		next = earliest(next, due)
	}
	if !p.save() {
		failed = true
	}
	p.failed = failed
	return next
}

func (p *pod) stageOf(a *attempt) stage {
	switch {
	case !p.hasStopped(a, time.Now()):
		return running
	case a.chain.OnDisk():
		return stopped
	}
	return closing
}

// dueAt is when an attempt needs its next turn, or zero.
func (a *attempt) dueAt(s stage) time.Time {
	switch {
	case time.Now().Before(a.pausedUntil):
		return a.pausedUntil
	case s == closing, s == stopped && !a.chain.Drained, a.unread >= copyBytes, a.chain.HasSuccessor():
		return time.Now()
	case a.unreadSince.IsZero():
		return time.Time{}
	case !a.chain.OnDisk():
		return a.unreadSince.Add(pollPause)
	}
	return a.unreadSince.Add(copyDelay)
}

func (a *attempt) dueAfterTurn(more bool, err error) time.Time {
	switch {
	case err != nil:
		a.pausedUntil = time.Now().Add(failurePause)
		return a.pausedUntil
	case !more && a.chain.HasSuccessor():
		// The file that was rotated has yet to settle.
		a.pausedUntil = time.Now().Add(logfiles.SettleTime / 8)
		return a.pausedUntil
	case a.Closed:
		return time.Time{}
	}
	// The next look lets writes wake the pod again.
	return time.Now()
}

// copy gives an attempt one turn.
func (p *pod) copy(a *attempt, s stage) (more bool, err error) {
	err = p.prepare(a)
	if err == nil {
		c := p.awaitCopier()
		more, err = c.turn(a, s)
		p.agent.copiers <- c
	}
	a.unsaved = true
	if err == nil && !more {
		a.unreadSince = time.Time{}
	}
	if err == nil && !more && !a.chain.HasSuccessor() {
		a.copiedUpTo = a.scannedAt
	}
	a.unread = a.chain.Unread()
	if err == nil {
		return more, nil
	}
	p.fail(opSpool, "could not write to the spool", err)
	// The node's disk may be full, and a file that has been removed must not keep it so.
	if !a.chain.OnDisk() {
		a.chain.Lose(fmt.Sprintf("its end is missing, since the agent could not write to its spool: %v", err))
		a.close()
	}
	return false, err
}

// awaitCopier goes on opening files meanwhile.
func (p *pod) awaitCopier() *copier {
	select {
	case c := <-p.agent.copiers:
		return c
	default:
	}
	// A goroutine keeps the pod's place in the queue.
	granted := make(chan *copier)
	go func() { granted <- <-p.agent.copiers }()
	poll := time.NewTicker(pollPause)
	defer poll.Stop()
	for {
		select {
		case c := <-granted:
			return c
		case <-poll.C:
			p.openRotated()
		}
	}
}

// openRotated is the part of a look that changes no attempt but by adding files. A new attempt's file stays for longer.
func (p *pod) openRotated() {
	for _, a := range p.attempts {
		if !a.Closed && a.chain.OnDisk() {
			_ = a.scan((*logfiles.Chain).Scan) // The next look meets the fault again.
		}
	}
}
