package diagnose

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const nodeLost = "its node was lost"

// wentWithItsNode is false of a pod whose kubelet had reported its end. Others can fail a pod, but they leave its containers running.
func (p Pod) wentWithItsNode() bool {
	isRunning := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	isUnreported := !podstate.HasFinished(p.Pod) || slices.ContainsFunc(podstate.Statuses(p.Pod), isRunning)
	return p.NodeLost && isUnreported
}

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
		return Cause{Text: "it was preempted, to make room for a pod of higher priority", By: archive.ByPreemption}
	case "DeletionByTaintManager":
		return Cause{Text: "its node got a taint that it does not tolerate, as one that is lost does", By: archive.ByLostNode}
	case "DeletionByPodGC":
		return Cause{Text: nodeLost + ": it has gone, or is out of service", By: archive.ByLostNode}
	}
	return Cause{Text: withDetail("its node stopped it", target.Message), By: archive.ByKubelet}
}

// reaperLag is how late the reaper may be for an eviction to count as its own.
const reaperLag = time.Minute

// eviction goes by the time, since the API server does not note who asked. One that came
// at no deadline of the stamp is put in words that are true of anyone's.
func (p Pod) eviction(at time.Time) Cause {
	anyones := Cause{Text: "it was evicted through the API, as in a drain", By: archive.ByEviction}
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
		return ownEviction(stamp.KeyMaxLifetime, s.MaxLifetime)
	}
	madeProgress := func(c corev1.PodCondition) bool { return cameAt(c.LastTransitionTime.Time, s.PendingDelay) }
	if p.obstacle().Text != "" && slices.ContainsFunc(p.Status.Conditions, madeProgress) {
		return ownEviction(stamp.KeyPendingDelay, s.PendingDelay)
	}
	return anyones
}

func ownEviction(setting stamp.Key, limit stamp.Duration) Cause {
	return Cause{Text: fmt.Sprintf("podlapse evicted it, after its %s of %s", setting, limit), By: archive.ByPodlapse}
}

func (p Pod) deletion() Cause {
	isNamed := p.isNamedByOwner()
	if p.Unseen && !isNamed {
		return Cause{Text: "it was deleted while podlapse was not watching, so its end is not known", By: archive.ByDelete}
	}
	if cause := p.engine().deletion(p); cause.By != "" {
		return cause
	}
	if isNamed {
		return Cause{Text: p.owner().String() + " deleted it", By: archive.ByOwner}
	}
	return Cause{Text: "someone deleted it before it finished", By: archive.ByDelete}
}
