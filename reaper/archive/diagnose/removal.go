package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func (p Pod) disruption() Cause {
	target := p.condition(corev1.DisruptionTarget)
	hasEnded := p.DeletionTimestamp != nil || podstate.HasFinished(p.Pod)
	if target.Status != corev1.ConditionTrue || !hasEnded {
		return Cause{}
	}
	switch target.Reason {
	case "EvictionByEvictionAPI":
		return p.eviction(target.LastTransitionTime.Time)
	case corev1.PodReasonPreemptionByScheduler:
		return Cause{"it was preempted, to make room for a pod of higher priority", archive.ByPreemption}
	case "DeletionByTaintManager":
		return Cause{"its node got a taint that it does not tolerate, as one that is lost does", archive.ByLostNode}
	case "DeletionByPodGC":
		return Cause{"its node has gone, or is out of service", archive.ByLostNode}
	}
	return Cause{withDetail("its node stopped it", target.Message), archive.ByKubelet}
}

// reaperLag is how late the reaper may be for an eviction to count as its own.
const reaperLag = time.Minute

// eviction goes by the time, since the API server does not note who asked. One that came
// at no deadline of the stamp is put in words that are true of anyone's.
func (p Pod) eviction(at time.Time) Cause {
	anyones := Cause{"it was evicted through the API, as in a drain", archive.ByEviction}
	s, err := stamp.Read(owners.Pod, p.Pod)
	if err != nil || s.DryRun {
		return anyones
	}
	hold, _ := stamp.HoldOf(p.Pod) // An unreadable hold is indefinite.
	if hold.Indefinite || hold.Until.After(at) {
		return anyones
	}
	cameAt := func(since time.Time, limit stamp.Duration) bool {
		length, finite := limit.Finite()
		due := slices.MaxFunc([]time.Time{since.Add(length), s.StampedAt.Add(length), hold.Until}, time.Time.Compare)
		return finite && !at.Before(due.Add(-podstate.ClockSlack)) && at.Before(due.Add(reaperLag))
	}
	if cameAt(p.CreationTimestamp.Time, s.MaxLifetime) {
		return Cause{fmt.Sprintf("podlapse evicted it, after its %s of %s", stamp.KeyMaxLifetime, s.MaxLifetime), archive.ByPodlapse}
	}
	madeProgress := func(c corev1.PodCondition) bool { return cameAt(c.LastTransitionTime.Time, s.PendingDelay) }
	if p.obstacle() != "" && slices.ContainsFunc(p.Status.Conditions, madeProgress) {
		return Cause{fmt.Sprintf("podlapse evicted it, after its %s of %s", stamp.KeyPendingDelay, s.PendingDelay), archive.ByPodlapse}
	}
	return anyones
}

// deletion asks the owner's Events, since Kubernetes' own controllers name each pod that they delete.
func (p Pod) deletion() Cause {
	byOwner := slices.ContainsFunc(p.Owner.Events, func(e archive.Event) bool {
		return e.Reason == "SuccessfulDelete" && slices.Contains(strings.Fields(e.Message), p.Name)
	})
	owner := stamp.RefTo(stamp.OwnerOf(p.OwnerReferences))
	switch reason := p.ownersReason(); {
	case p.Unseen && !byOwner:
		return Cause{"it was deleted while podlapse was not watching, so its end is not known", archive.ByDelete}
	case reason.Reason == "DeadlineExceeded":
		return Cause{fmt.Sprintf("%s ran past its activeDeadlineSeconds", owner), archive.ByDeadline}
	case byOwner:
		return Cause{withDetail(owner.String()+" deleted it", reason.Message), archive.ByOwner}
	}
	return Cause{"someone deleted it before it finished", archive.ByDelete}
}

func (p Pod) ownersReason() archive.Event {
	for _, c := range cmp.Or(p.Owner.Job, &batchv1.Job{}).Status.Conditions {
		if c.Type == batchv1.JobFailureTarget && c.Status == corev1.ConditionTrue {
			return archive.Event{Reason: c.Reason, Message: c.Message}
		}
	}
	return lastEvent(p.Owner.Events, "DeadlineExceeded", "BackoffLimitExceeded", "PodFailurePolicy", "Suspended")
}
