// Package diagnose says which pod and container failed, and why, and makes the record that holds this.
// It has no client, no I/O and no clock.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Pod is all that is known of one. Any part but the first may be missing.
type Pod struct {
	podstate.Ending
	// Events are in the order of their first times, here and in Owner.
	Events []archive.Event
	Owner  Owner
	// Attempts are those that earlier statuses named.
	Attempts []archive.Log
}

// Owner is what is known of a pod's own.
type Owner struct {
	Events []archive.Event
	// Object is nil if it could not be read, or is of an engine that is not known.
	Object *unstructured.Unstructured
}

// SuspectOwner returns the owner that may have deleted the pod, or the zero Ref. Only then does Owner count.
func (p Pod) SuspectOwner() stamp.Ref {
	if !p.wasInterrupted() {
		return stamp.Ref{}
	}
	return p.owner()
}

func (p Pod) owner() stamp.Ref { return stamp.RefTo(stamp.OwnerOf(p.OwnerReferences)) }

func (p Pod) engine() engine { return engineOfPod(p.Labels, []stamp.Ref{p.owner()}) }

func (p Pod) wasInterrupted() bool { return p.Interrupted || podstate.WasInterrupted(p.Pod) }

// deletedAt is when the delete was asked for, or zero.
func (p Pod) deletedAt() time.Time {
	if p.DeletionTimestamp == nil {
		return time.Time{}
	}
	return p.DeletionTimestamp.Add(-time.Duration(ptr.Deref(p.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// Cause is why a pod did not succeed. The zero Cause is that of one that did, or may yet.
type Cause struct {
	Text string
	// By is empty for a pod that has not ended.
	By archive.EndedBy

	// container and attempt are set where the text is about one.
	container string
	attempt   int32
	stuck     archive.Stuck
	// isBlameless is for a pod that did its work, and isCancelled for one whose run was told to stop.
	isBlameless, isCancelled bool
}

// OfPod prefers what was wrong with a pod to what then put an end to it.
func OfPod(p Pod) Cause {
	p.Interrupted = p.wasInterrupted()
	hasSucceeded := podstate.HasFinished(p.Pod) && podstate.Outcome(p.Pod, p.Interrupted) == verdict.Succeeded
	if hasSucceeded && p.silentEviction() == "" {
		return Cause{}
	}
	ending := p.ending()
	cause := ending
	switch ending.By {
	case archive.ByItself, archive.ByOOMKiller:
	case archive.ByKubelet:
		if ending.container == "" {
			cause = cmp.Or(p.obstacle(), ending)
		}
	case archive.ByDeadline, archive.ByDelete, archive.ByOwner, archive.ByPodlapse:
		cause = cmp.Or(p.obstacle(), p.crashLoop(), p.earlierFailure(), ending)
	default:
		cause = cmp.Or(p.obstacle(), p.crashLoop(), ending, p.lastingFailure())
	}
	cause.Text = oneLine(cause.Text)
	cause.By = ending.By
	cause.isCancelled = ending.isCancelled
	return cause
}

// silentEviction is the message of an eviction that the status does not show, as when the containers exit with 0.
func (p Pod) silentEviction() string {
	event := lastEvent(p.Events, "Evicted")
	isKubelets := event.Source == "" || event.Source == "kubelet"
	if event.Reason == "" || !isKubelets || p.Status.Reason != "" || !podstate.HasFinished(p.Pod) {
		return ""
	}
	return cmp.Or(event.Message, "it gave no reason")
}

func (p Pod) ending() Cause {
	if p.wentWithItsNode() {
		return Cause{Text: nodeLost, By: archive.ByLostNode}
	}
	if cause := p.byItsNode(); cause.By != "" {
		return cause
	}
	if cause := p.disruption(); cause.By != "" {
		return cause
	}
	if p.Interrupted {
		return p.deletion()
	}
	if podstate.HasFinished(p.Pod) {
		return p.failure()
	}
	return Cause{}
}

func (p Pod) byItsNode() Cause {
	message := p.Status.Message
	switch reason := p.Status.Reason; {
	case p.silentEviction() != "":
		return Cause{Text: "its node evicted it: " + p.silentEviction(), By: archive.ByKubelet}
	case reason == "" || !podstate.HasFinished(p.Pod):
		return Cause{}
	case reason == "DeadlineExceeded" && p.Spec.ActiveDeadlineSeconds != nil:
		return Cause{Text: fmt.Sprintf("it ran past its activeDeadlineSeconds of %d", *p.Spec.ActiveDeadlineSeconds), By: archive.ByDeadline}
	case reason == "DeadlineExceeded":
		return Cause{Text: "it ran past its deadline", By: archive.ByDeadline}
	case reason == "Evicted":
		return Cause{Text: "its node evicted it: " + message, By: archive.ByKubelet}
	case reason == "NodeLost":
		return Cause{Text: nodeLost, By: archive.ByLostNode}
	case strings.HasPrefix(message, "Pod was rejected: "):
		return Cause{Text: "its node rejected it: " + strings.TrimPrefix(message, "Pod was rejected: "), By: archive.ByKubelet}
	}
	return Cause{Text: withDetail(p.Status.Reason, message), By: archive.ByKubelet}
}

func (p Pod) condition(kind corev1.PodConditionType) corev1.PodCondition {
	i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return corev1.PodCondition{}
	}
	return p.Status.Conditions[i]
}

// lastEvent returns the zero Event if none has one of the reasons.
func lastEvent(events []archive.Event, reasons ...string) (last archive.Event) {
	for _, event := range events {
		if slices.Contains(reasons, event.Reason) && !event.LastAt.Before(last.LastAt) {
			last = event
		}
	}
	return last
}
