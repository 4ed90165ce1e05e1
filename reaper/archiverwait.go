package reaper

import (
	"time"

	"podlapse.io/podlapse/reaper/internal/copycheck"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// archiverWait holds back what is archived until an archiver has confirmed its copy.
type archiverWait struct {
	// checker is nil if the reaper trusts the marks.
	checker *copycheck.Checker[*record]
}

func newArchiverWait(r *Reaper) archiverWait {
	if r.config.ArchiverLeases == nil {
		return archiverWait{}
	}
	return archiverWait{copycheck.New(copycheck.Config[*record]{
		Follower: r.config.Cluster, Leases: r.config.ArchiverLeases, Namespace: r.config.ArchiverNamespace,
		PerSecond: r.config.MaxDeletesPerSecond, Clock: r.clock, Log: r.config.Log, Lock: &r.mu,
		Confirmed: r.reconcile, Failed: func() { r.metrics.failed(opAskArchiver) },
	})}
}

func (w archiverWait) addFacts(rec *record, now time.Time, known *verdict.Facts) {
	if w.checker != nil {
		w.checker.AddFacts(rec, now, known)
	}
}

// note returns when the record's copy is to be asked for, or the zero time.
func (w archiverWait) note(rec *record, v verdict.Verdict, now time.Time) time.Time {
	if w.checker == nil {
		return time.Time{}
	}
	return w.checker.Note(rec, v, now)
}

func (w archiverWait) forget(rec *record) {
	if w.checker != nil {
		w.checker.Forget(rec)
	}
}

// CopyProgress says which deletes wait for an archiver. It needs Config.ArchiverLeases.
func (r *Reaper) CopyProgress() stamp.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.archiver.checker.Progress(r.clock.Now())
}

func (r *Reaper) longestUnconfirmed() time.Duration {
	if r.archiver.checker == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.archiver.checker.LongestWait(r.clock.Now())
}
