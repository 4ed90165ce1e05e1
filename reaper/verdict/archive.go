package verdict

import "podlapse.io/podlapse/reaper/stamp"

// archived keeps a pod or a run until it is saved, or until it has waited for archive-timeout.
func (e *evaluation) archived(v Verdict) Verdict {
	isGated := e.object.Unarchived() || e.doubtsMark
	if !isGated || !v.timed() {
		return v
	}
	timeout, finite := e.policy.ArchiveTimeout.Finite()
	isStartUnknown := e.doubtsMark && e.facts.CopyWantedAt.IsZero()
	if !finite || isStartUnknown {
		return wait(ReasonUnarchived, stamp.KeyArchiveTimeout)
	}
	// The wait begins at the deadline that the pod would have once saved. A restamp, or a
	// node that reports late, can bring a deadline that has passed already.
	began := later(v.DeleteAt, e.acknowledged(e.atLeastMinDelay(v)).DeleteAt)
	began = later(began, e.object.common.Value().archiveSince.time())
	began = later(began, e.object.lastStatusWrite())
	if e.doubtsMark {
		// So can a rank or a release, and no archiver has been asked before that.
		began = later(began, e.facts.CopyWantedAt)
	}
	return due(began.Add(timeout), ReasonUnarchived, stamp.KeyArchiveTimeout)
}

// onceConfirmed puts a delete off while the mark may have lost its copy, for as long as the object would wait with no mark.
func (e *evaluation) onceConfirmed(v Verdict) Verdict {
	if v.Action != Delete || !e.facts.CopyUnconfirmed || !e.object.Archived() {
		return v
	}
	doubting := *e
	doubting.doubtsMark = true
	unmarked := doubting.decide()
	if !unmarked.timed() || e.now.Before(unmarked.DeleteAt) {
		return due(unmarked.DeleteAt, ReasonCopyUnconfirmed, "")
	}
	if unmarked.Reason == ReasonUnarchived {
		unmarked.Reason = ReasonCopyUnconfirmed
	}
	unmarked.Action = Delete
	return unmarked
}
