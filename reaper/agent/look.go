package agent

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// look takes the pod's latest status, and then opens the files that are new. It copies nothing, and so is quick.
func (p *pod) look() {
	p.agent.mu.Lock()
	if p.seen.version != p.status.version {
		p.saved = false
		p.stirredAt = time.Now()
	}
	p.seen = p.status
	maps.DeleteFunc(p.written, func(container string, _ sets.Empty) bool { return !p.isCopyDue(container) })
	p.agent.mu.Unlock()
	if p.sealed || p.seen.dropped {
		return
	}
	p.polled = !p.agent.watcher.Hears()
	hasDir, err := p.watch(p.logDir())
	for _, c := range p.seen.Containers {
		if err == nil || hasDir {
			err = errors.Join(err, p.lookAt(c.Name, hasDir))
		}
	}
	if err != nil {
		p.fail(opRead, "could not look at a pod's log files", err)
	}
	p.lookFault = err
	p.hasLooked = true
}

// isCopyDue reports whether a container will be looked at anyway, so that its writes need not wake the pod.
// Any other's next write must, since a file that is truncated before it is first seen shows no sign of that.
func (p *pod) isCopyDue(container string) bool {
	return slices.ContainsFunc(p.attempts, func(a *attempt) bool { return a.Container == container && !a.unreadSince.IsZero() })
}

// watch comes before a folder is listed, so that no change falls between the two.
func (p *pod) watch(dir logfiles.Dir) (exists bool, err error) {
	exists, err = p.agent.folder.Has(dir)
	if exists && !p.agent.watcher.Add(dir) {
		p.polled = true
	}
	return exists, err
}

func (p *pod) lookAt(container string, hasDir bool) (err error) {
	dir := p.logDir().Container(container)
	if hasDir {
		hasDir, err = p.watch(dir)
	}
	if hasDir {
		err = p.adopt(container)
	}
	if err != nil {
		return err
	}
	for _, a := range p.attemptsOf(container) {
		if !a.Closed {
			err = errors.Join(err, a.scan(hasDir, time.Now()))
		}
		if a.unread >= stirBytes {
			p.stirredAt = time.Now()
		}
	}
	return err
}

func (p *pod) attemptsOf(container string) []*attempt {
	return slices.DeleteFunc(slices.Clone(p.attempts), func(a *attempt) bool { return a.Container != container })
}

// adopt adds the attempts whose files are new.
func (p *pod) adopt(container string) error {
	files, err := p.agent.folder.List(p.logDir().Container(container))
	if err != nil {
		return err
	}
	for _, restart := range slices.Sorted(maps.Keys(files)) {
		known := p.attemptsOf(container)
		if isKnown(known, restart) {
			continue
		}
		var previous int32
		if len(known) > 0 {
			previous = known[len(known)-1].Number
		}
		saved := checkpoint{Container: container, Restart: restart, Number: podstate.Attempt{Restart: restart}.NumberAfter(previous)}
		p.add(saved).awaited = p.sawAll || p.hasLooked
		if len(known) >= archive.MaxAttempts {
			p.remove(known[1])
		}
	}
	return nil
}

// isKnown is also true of the files of an attempt that was dropped for being one too many.
func isKnown(known []*attempt, restart int32) bool {
	return slices.ContainsFunc(known, func(a *attempt) bool { return !a.Removed && a.Restart >= restart })
}

func (p *pod) add(saved checkpoint) *attempt {
	for _, earlier := range p.attemptsOf(saved.Container) {
		earlier.hasSuccessor = true
	}
	a := p.newAttempt(saved)
	p.attempts = append(p.attempts, a)
	return a
}

func (p *pod) remove(a *attempt) {
	a.discard()
	p.attempts = slices.DeleteFunc(p.attempts, func(other *attempt) bool { return other == a })
}
