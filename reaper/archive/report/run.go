package report

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/stamp"
)

// run is what the records have said of one run, or of one pod that is under none. Its indexes are into its Builder's lists.
type run struct {
	// id is its name and then its UID, in one allocation.
	id string
	// start and end are in Unix seconds.
	start, end int64
	origin     index
	// account is zero unless the run has a record of its own. named is the pod that this blames.
	account index
	named   diagnose.PodKey
	// sameHash is the run before it whose name has the same hash.
	sameHash    index
	lastPod     index
	pods        int32
	nameLength  int32
	isUIDPacked bool
	// isErased says so of its record, or of one of its pods'.
	isErased bool
}

// sighting is what a record says of its run. The times are the record's own.
type sighting struct {
	run                   stamp.Ref
	in                    archive.Namespace
	createdAt, finishedAt int64
	isErased              bool
}

func sightingOf(run stamp.Ref, record *archive.Record) sighting {
	return sighting{
		run: run, in: record.Object().In(), isErased: record.Erased != nil,
		createdAt: record.CreatedAt.Unix(), finishedAt: record.FinishedAt.Unix(),
	}
}

func newRun(self stamp.Ref) run {
	uid, isPacked := packUID(self.UID)
	return run{id: self.Name + uid, nameLength: int32(len(self.Name)), isUIDPacked: isPacked}
}

func (r *run) name() string { return r.id[:r.nameLength] }

func (r *run) hasUID() bool { return len(r.id) > int(r.nameLength) }

func (r *run) uid() types.UID {
	if r.isUIDPacked {
		return unpackUID(r.id[r.nameLength:])
	}
	return types.UID(r.id[r.nameLength:])
}

func (r *run) seconds() int64 { return max(r.end-r.start, 0) }

// note takes one of its pods.
func (r *run) note(pod sighting) {
	r.isErased = r.isErased || pod.isErased
	if !r.hasRecord() {
		r.start = min(cmp.Or(r.start, pod.createdAt), pod.createdAt)
		r.end = max(r.end, pod.finishedAt)
	}
}

func (r *run) hasRecord() bool { return r.account != 0 }

// has takes a run of the same name, as a record names it. It goes by the time where one of them lacks its UID.
func (r *run) has(named *run, createdAt int64) bool {
	if named.hasUID() && r.hasUID() {
		return named.id == r.id && named.isUIDPacked == r.isUIDPacked
	}
	isInItsTime := r.start-1 <= createdAt && createdAt <= r.end
	return !r.hasRecord() || isInItsTime
}

func laterFirst(one, other *run) int {
	return cmp.Or(cmp.Compare(other.end, one.end), cmp.Compare(other.name(), one.name()))
}

func (b *Builder) judge(r *run) diagnose.Finding {
	account := b.accounts.at(r.account)
	account.IsPod = b.origins.at(r.origin).kind == stamp.Pod
	return diagnose.Blame(account, r.named, b.podsOf(r))
}

func (b *Builder) describe(r *run) Run {
	described := Run{
		Ref:       stamp.Ref{Kind: b.origins.at(r.origin).kind, Name: r.name(), UID: r.uid()},
		StartedAt: time.Unix(r.start, 0).UTC(), FinishedAt: time.Unix(r.end, 0).UTC(),
	}
	described.Erased = r.isErased
	finding := b.judge(r)
	described.Failed = finding.Failed
	described.Cancelled = finding.Cancelled
	described.PassedOnRetry = finding.Retried
	described.Cause = finding.Cause
	described.Signature = finding.Signature
	outcome := b.accounts.at(r.account).Outcome
	described.Outcome = cmp.Or(outcome, archive.Succeeded)
	if (described.Failed || described.Cancelled) && outcome != archive.Disrupted {
		described.Outcome = archive.Failed
	}
	return described
}
