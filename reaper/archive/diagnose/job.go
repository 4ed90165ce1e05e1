package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// job is Kubernetes' own controller.
type job struct{ unknown }

func (job) taskOf(pod *archive.Record) task {
	index := pod.Labels[batchv1.JobCompletionIndexAnnotation]
	return task{key: pod.Owners[0].Name + "/" + index, index: index}
}

func (job) neverHadAPod(run *unstructured.Unstructured) bool {
	status := decode[batchv1.Job](run).Status
	return status.Active == 0 && status.Succeeded == 0 && status.Failed == 0
}

// policyMatch is how a Job names the pod that matched a FailJob rule.
var policyMatch = regexp.MustCompile(`[Pp]od [^/ ]+/(\S+) `)

var policyExit = regexp.MustCompile(`Container (\S+) for pod \S+ failed with exit code (\d+)`)

func (job) read(_ Run, status *runStatus) { notePolicyMatch(status) }

func notePolicyMatch(status *runStatus) {
	match := policyMatch.FindStringSubmatch(status.Cause)
	if status.Reason == batchv1.JobReasonPodFailurePolicy && match != nil {
		status.Culprit.Pod = match[1]
		status.Failure = "a pod matched a rule that fails the Job"
	}
	if exit := policyExit.FindStringSubmatch(status.Cause); status.Failure != "" && exit != nil {
		status.Culprit.Container = exit[1]
		status.Failure = subjectOf(exit[1]) + " exited with " + exit[2]
	}
}

// deletion does not wait for an Event that names the pod, since client-go drops most of a large Job's.
func (job) deletion(p Pod) Cause {
	owner := p.owner()
	decision := jobDecision(p)
	switch {
	case decision.Reason == batchv1.JobReasonDeadlineExceeded:
		return Cause{Text: fmt.Sprintf("%s ran past its activeDeadlineSeconds", owner), By: archive.ByDeadline}
	case p.isNamedByOwner(), decision.Reason != "" && followsDecision(p, decision.At):
		return Cause{Text: withDetail(owner.String()+" deleted it", decision.Message), By: archive.ByOwner}
	}
	return Cause{}
}

// jobDecision is why a Job removes its running pods. The Job writes an Event on that only once they have gone.
func jobDecision(p Pod) archive.Condition {
	j := decode[batchv1.Job](p.Owner.Object)
	decisive := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet}
	for _, c := range j.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(decisive, c.Type) {
			return archive.Condition{Reason: c.Reason, Message: c.Message, At: c.LastTransitionTime.Time}
		}
	}
	if ptr.Deref(j.Spec.Suspend, false) {
		return archive.Condition{Reason: "Suspended", Message: "Job suspended", At: suspendedBy(j)}
	}
	event := lastEvent(p.Owner.Events, "DeadlineExceeded", "BackoffLimitExceeded", "PodFailurePolicy", "Suspended")
	return archive.Condition{Reason: event.Reason, Message: event.Message, At: event.LastAt}
}

// suspendedBy is the earliest that a Job can have been suspended. Its condition comes only after its deletes.
func suspendedBy(j batchv1.Job) time.Time {
	const deletesTime = 30 * time.Second
	for _, c := range j.Status.Conditions {
		if c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Add(-deletesTime)
		}
	}
	return time.Time{}
}

// mergedFrom is the number of similar Events from which client-go merges them.
const mergedFrom = 10

// followsDecision tells a Job's delete from someone else's, which may be what made the Job fail.
func followsDecision(p Pod, decidedAt time.Time) bool {
	deletedAt := p.deletedAt()
	if decidedAt.Before(deletedAt) {
		return true
	}
	var events int32
	for _, event := range p.Owner.Events {
		events += max(event.Count, 1)
	}
	wouldBeNamed := events > 0 && events < mergedFrom
	return !wouldBeNamed && decidedAt.Sub(deletedAt) < podstate.ClockSlack
}

// isNamedByOwner asks the owner's Events, since Kubernetes' own controllers name the pods that they delete.
func (p Pod) isNamedByOwner() bool {
	return slices.ContainsFunc(p.Owner.Events, func(e archive.Event) bool {
		return e.Reason == "SuccessfulDelete" && slices.Contains(strings.Fields(e.Message), p.Name)
	})
}
