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
	mayHaveChanged := p.takeNews()
	if p.sealed || p.seen.dropped {
		return
	}
	// A folder that is watched, and has had no event, need not be listed.
	if p.hasLooked && !mayHaveChanged && !p.polled && p.lookFault == nil {
		_ = scanEach(p.attempts, measure) // It cannot fail.
	} else {
		p.list()
	}
	if slices.ContainsFunc(p.attempts, func(a *attempt) bool { return a.unread >= stirBytes }) {
		p.stirredAt = time.Now()
	}
}

// takeNews reports whether the pod's folders have had an event, or its status calls for a list that no late event can outdate.
func (p *pod) takeNews() (mayHaveChanged bool) {
	p.agent.mu.Lock()
	defer p.agent.mu.Unlock()
	mayHaveChanged = p.changed
	p.changed = false
	if p.seen.version != p.status.version {
		p.saved = false
		p.stirredAt = time.Now()
		mayHaveChanged = mayHaveChanged || len(p.seen.Containers) != len(p.status.Containers) || p.status.showsAnEnd()
	}
	p.seen = p.status
	maps.DeleteFunc(p.written, func(container string, _ sets.Empty) bool { return !p.isCopyDue(container) })
	return mayHaveChanged
}

func (p *pod) list() {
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
	if err != nil {
		return err
	}
	if !hasDir {
		return scanEach(p.attemptsOf(container), noteRemoval)
	}
	files, err := p.agent.folder.List(dir)
	if err != nil {
		return err
	}
	p.adopt(container, files)
	return scanEach(p.attemptsOf(container), func(chain *logfiles.Chain) error { return chain.Rescan(files) })
}

func scanEach(attempts []*attempt, look func(*logfiles.Chain) error) (err error) {
	for _, a := range attempts {
		if !a.Closed {
			err = errors.Join(err, a.scan(look))
		}
	}
	return err
}

func measure(chain *logfiles.Chain) error {
	chain.Measure()
	return nil
}

func noteRemoval(chain *logfiles.Chain) error {
	chain.Removed()
	return nil
}

func (p *pod) attemptsOf(container string) []*attempt {
	return slices.DeleteFunc(slices.Clone(p.attempts), func(a *attempt) bool { return a.Container != container })
}

// adopt adds the attempts whose files are new.
func (p *pod) adopt(container string, files logfiles.Files) {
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
