package verdict

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Object is all that a verdict needs of a pod or a run, and of its stamp. The reaper
// holds one for each that has finished, so it is small and shares what it can.
type Object struct {
	texts  packed
	common unique.Handle[common]
	// from often names one Job, and would stop common from being shared.
	from unique.Handle[stamp.Sources]

	created, stampedAt, holdUntil instant
	// since is when the pod finished or got stuck, if it says.
	since    instant
	exitCode int32
	// writtenAfter is how many seconds after since the status was last written, or -1 if unknown.
	writtenAfter int32
	traits       trait
	ack          owners.Ack
	outcome      Outcome
	finish       FinishSource
}

// common is the part of an Object that many have alike.
type common struct {
	namespace string
	// kind is empty for a pod.
	kind               stamp.Kind
	ownerAPIVersion    string
	ownerKind, runKind stamp.Kind
	// topKind is the kind of the run whose hold covers the pod, if its stamp says.
	topKind stamp.Kind
	// launcher is the tool that made a pod with no owner.
	launcher *owners.Launcher
	// await is the sign that a run's controller, or a pod's launcher, has yet to write.
	await  *owners.Await
	policy unique.Handle[stamp.Policy]
	// grace is that of the owner's rule, or the launcher's.
	grace time.Duration
	// archiveSince is as in the stamp, where it is rarely set.
	archiveSince instant
	// shorter is as in the stamp, also for an object that is barred.
	shorter string
	// barred is a reason to keep the pod that no fact and no time can change.
	barred Reason
	// note is the pod's status.reason or, for some that are barred, the cause.
	note string
}

type trait uint32

const (
	orphaned trait = 1 << iota
	unselected
	heldIndefinitely
	holdUnreadable
	trackedByJob
	stuckPending
	usesEmptyDir
	uncontrolled
	hasExitCode
	needsOwner
	needsRun
	mayHaveBeenGated
	creatingContainers
	hasFinalizers
	unarchived
	needsSchedule
	deleteCutOff
	ownsPods
	archived
)

func (o *Object) is(t trait) bool { return o.traits&t != 0 }

func (o *Object) set(t trait, on bool) {
	if on {
		o.traits |= t
	}
}

// Namespace returns the pod's namespace.
func (o *Object) Namespace() string { return o.common.Value().namespace }

// Name returns the pod's name.
func (o *Object) Name() string { return o.texts.get(partName) }

// UID returns the pod's UID.
func (o *Object) UID() types.UID { return types.UID(o.texts.get(partUID)) }

// ResourceVersion returns the version of the pod that was observed.
func (o *Object) ResourceVersion() string { return o.texts.get(partVersion) }

// Owner returns the pod's present owner, or the zero Ref.
func (o *Object) Owner() stamp.Ref {
	return o.ref(o.common.Value().ownerKind, partOwnerName, partOwnerUID)
}

// OwnerAPIVersion is as in the pod's reference to its Owner.
func (o *Object) OwnerAPIVersion() string { return o.common.Value().ownerAPIVersion }

// run is zero unless the pod's strategy waits for one.
func (o *Object) run() stamp.Ref { return o.ref(o.common.Value().runKind, partRunName, partRunUID) }

func (o *Object) ref(kind stamp.Kind, name, uid part) stamp.Ref {
	return stamp.Ref{Kind: kind, Name: o.texts.get(name), UID: types.UID(o.texts.get(uid))}
}

// group is empty if the pod has none.
func (o *Object) group() string { return o.texts.get(partGroup) }

func (o *Object) barred() Reason { return o.common.Value().barred }

func (o *Object) note() string { return o.common.Value().note }

func (o *Object) grace() time.Duration { return o.common.Value().grace }

// policy is unset if the pod is barred.
func (o *Object) policy() stamp.Policy { return o.common.Value().policy.Value() }

// Finished reports whether the pod's phase is Succeeded or Failed.
func (o *Object) Finished() bool { return o.outcome != Unfinished }

// Stuck reports whether the pod is Pending for a cause that pending-delay covers.
func (o *Object) Stuck() bool { return o.is(stuckPending) }

// Outcome returns how the pod ended.
func (o *Object) Outcome() Outcome { return o.outcome }

// ExitCode returns the first failing container's exit code, else zero. It is
// unknown if no container has one.
func (o *Object) ExitCode() (code int32, known bool) { return o.exitCode, o.is(hasExitCode) }

// FinishTime returns when the pod finished, and how that is known. firstSeen
// is as in Facts.
func (o *Object) FinishTime(firstSeen time.Time) (time.Time, FinishSource) {
	switch {
	case o.finish != FinishUnknown:
		return o.since.time(), o.finish
	case o.Finished() && !firstSeen.IsZero():
		return firstSeen, FinishFirstSeen
	}
	return time.Time{}, FinishUnknown
}

// Hold returns the pod's hold. An unreadable one is indefinite.
func (o *Object) Hold() stamp.Hold {
	return stamp.Hold{Indefinite: o.is(heldIndefinitely), Until: o.holdUntil.time()}
}

// Source returns where a setting in the pod's stamp came from.
func (o *Object) Source(key stamp.Key) stamp.Source {
	if o.from == (unique.Handle[stamp.Sources]{}) {
		return stamp.SourceBuiltIn
	}
	return o.from.Value().Of(key)
}

// Needs returns the owners whose status the verdict depends on, for
// Facts.Owner and Facts.Run. Either may be zero, and they may be the same.
func (o *Object) Needs() (owner, run stamp.Ref) {
	if o.is(needsOwner) {
		owner = o.Owner()
	}
	if o.is(needsRun) {
		run = o.run()
	}
	return owner, run
}

// CanBeOverdue reports whether the pod, once due, has only the reaper to wait
// for. An unfinished pod may wait for its disruption budget, however long.
func (o *Object) CanBeOverdue() bool { return o.Finished() }

// Counted reports whether the pod's verdict may depend on its Rank.
func (o *Object) Counted() bool {
	if o.barred() != "" || o.group() == "" {
		return false
	}
	policy := o.policy()
	return policy.KeepSucceeded > 0 || policy.KeepFailed > 0 || policy.MaxFinished > 0
}

// WaitsForDependents reports whether the verdict rests on Facts.Blocker, since a delete would take other pods along.
func (o *Object) WaitsForDependents() bool { return o.IsRun() || o.is(ownsPods) }

// UnreadKind returns the kind of the owner that keeps o for as long as podlapse may not read it, if there is one.
func (o *Object) UnreadKind() stamp.Kind {
	if o.barred() != "" || o.is(orphaned) {
		return ""
	}
	policy := o.policy()
	if !policy.KeptByUnread() {
		return ""
	}
	return policy.KindOfUnread()
}

// HasFinalizers reports whether a delete would leave the pod terminating.
func (o *Object) HasFinalizers() bool { return o.is(hasFinalizers) }

// Unarchived reports whether the pod or run has finished, is to be archived, and has not been.
func (o *Object) Unarchived() bool { return o.is(unarchived) }

// Archived reports whether the pod or run has finished, is to be archived, and has its mark.
func (o *Object) Archived() bool { return o.is(archived) }

// Terminating reports whether the pod has a deletion timestamp.
func (o *Object) Terminating() bool { return o.barred() == ReasonTerminating || o.is(deleteCutOff) }

// lastStatusWrite is zero if unknown, and never before the pod's finish.
func (o *Object) lastStatusWrite() time.Time {
	if o.writtenAfter < 0 {
		return time.Time{}
	}
	return o.since.time().Add(time.Duration(o.writtenAfter) * time.Second)
}
