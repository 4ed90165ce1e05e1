package alert

import (
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive"
)

const (
	// backlogQuiet is how long no late pod must have come, for a backlog to be over.
	backlogQuiet = 20 * time.Second
	// erasureWait lets an erasure get through most of its work.
	erasureWait = 5 * time.Second
)

// agenda has the namespaces whose listings are to be read. It is safe for concurrent use.
type agenda struct {
	mu sync.Mutex
	// requests is nil while another replica sends the alerts.
	requests map[archive.Namespace]request
}

// request is for the runs that finished since a time, which is zero for all.
type request struct {
	since              time.Time
	askedAt, notBefore time.Time
	// followsErasure says that an alert may quote what is gone.
	followsErasure bool
}

func (r request) isWhole() bool { return r.since.IsZero() }

func (a *agenda) open() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = map[archive.Namespace]request{}
}

func (a *agenda) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = nil
}

func (a *agenda) ask(namespace archive.Namespace, since time.Time) {
	a.add(namespace, request{since: since}, 0)
}

func (a *agenda) askForAll(namespace archive.Namespace) { a.add(namespace, request{}, 0) }

func (a *agenda) askAfterErasure(namespace archive.Namespace) {
	a.add(namespace, request{followsErasure: true}, erasureWait)
}

// add joins a request to one that is waiting, which then has the earlier start and the longer wait.
func (a *agenda) add(namespace archive.Namespace, r request, wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.requests == nil {
		return
	}
	joined, exists := a.requests[namespace]
	if !exists {
		joined = request{since: r.since, askedAt: time.Now()}
	}
	if r.since.Before(joined.since) {
		joined.since = r.since
	}
	joined.followsErasure = joined.followsErasure || r.followsErasure
	a.requests[namespace] = joined.delayed(wait)
}

func (a *agenda) awaitBacklog(namespace archive.Namespace) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r, exists := a.requests[namespace]; exists {
		a.requests[namespace] = r.delayed(backlogQuiet)
	}
}

func (r request) delayed(wait time.Duration) request {
	until := time.Now().Add(wait)
	if until.After(r.notBefore) && until.Sub(r.askedAt) < patience {
		r.notBefore = until
	}
	return r
}

// take returns a request that is due, and forgets it. The small ones go first, so that a new failure does not wait for a start.
func (a *agenda) take(isFree func(archive.Namespace) bool) (first archive.Namespace, its request, exists bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for namespace, r := range a.requests {
		isDue := !now.Before(r.notBefore) && isFree(namespace)
		if isDue && (!exists || r.goesBefore(its)) {
			first = namespace
			its = r
			exists = true
		}
	}
	if exists {
		delete(a.requests, first)
	}
	return first, its, exists
}

func (r request) goesBefore(other request) bool {
	if r.isWhole() != other.isWhole() {
		return other.isWhole()
	}
	return r.askedAt.Before(other.askedAt)
}
