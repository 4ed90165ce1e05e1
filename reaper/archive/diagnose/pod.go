// Package diagnose says which pod and container failed, and why, and makes the record that holds this.
// It has no client, no I/O and no clock.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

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
}

// Owner is what is known of a pod's own.
type Owner struct {
	Events []archive.Event
	// Job is nil for another kind. A Job writes an Event on why it failed only once its pods have gone.
	Job *batchv1.Job
}

// SuspectOwner returns the owner that may have deleted the pod, or the zero Ref. Only then does Owner count.
func (p Pod) SuspectOwner() stamp.Ref {
	if !p.wasInterrupted() {
		return stamp.Ref{}
	}
	return stamp.RefTo(stamp.OwnerOf(p.OwnerReferences))
}

func (p Pod) wasInterrupted() bool { return p.Interrupted || podstate.WasInterrupted(p.Pod) }

// Cause is why a pod did not succeed. The zero Cause is that of one that did, or may yet.
type Cause struct {
	Text string
	// By is empty for a pod that has not ended.
	By archive.EndedBy
}

// OfPod prefers what was wrong with a pod to what then put an end to it.
func OfPod(p Pod) Cause {
	p.Interrupted = p.wasInterrupted()
	if podstate.HasFinished(p.Pod) && podstate.Outcome(p.Pod, p.Interrupted) == verdict.Succeeded {
		return Cause{}
	}
	ending := p.ending()
	var text string
	switch ending.By {
	case archive.ByItself, archive.ByOOMKiller:
		text = ending.Text
	case archive.ByKubelet:
		text = cmp.Or(p.obstacle(), ending.Text)
	default:
		text = cmp.Or(p.obstacle(), p.crashLoop(), ending.Text)
	}
	return Cause{Text: oneLine(text), By: ending.By}
}

// maxCause is how many characters a cause may have.
const maxCause = 300

func oneLine(text string) string {
	return fmt.Sprintf("%.*s", maxCause, strings.TrimSuffix(strings.Join(strings.Fields(text), " "), "."))
}

func (p Pod) ending() Cause {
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
	case reason == "" || !podstate.HasFinished(p.Pod):
		return Cause{}
	case reason == "DeadlineExceeded" && p.Spec.ActiveDeadlineSeconds != nil:
		return Cause{fmt.Sprintf("it ran past its activeDeadlineSeconds of %d", *p.Spec.ActiveDeadlineSeconds), archive.ByDeadline}
	case reason == "DeadlineExceeded":
		return Cause{"it ran past its deadline", archive.ByDeadline}
	case reason == "Evicted":
		return Cause{"its node evicted it: " + message, archive.ByKubelet}
	case reason == "NodeLost":
		return Cause{"its node was lost", archive.ByLostNode}
	case strings.HasPrefix(message, "Pod was rejected: "):
		return Cause{"its node rejected it: " + strings.TrimPrefix(message, "Pod was rejected: "), archive.ByKubelet}
	}
	return Cause{withDetail(p.Status.Reason, message), archive.ByKubelet}
}

func withDetail(what, detail string) string {
	if strings.TrimSpace(detail) == "" {
		return what
	}
	return what + ": " + detail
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
