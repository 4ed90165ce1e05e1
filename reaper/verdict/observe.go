package verdict

import (
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Observe reduces a pod to what Decide needs, and keeps no reference to it.
func Observe(pod *corev1.Pod, rules *owners.Table) *Pod {
	p := &Pod{
		Namespace:       shared(pod.Namespace),
		Name:            pod.Name,
		UID:             pod.UID,
		ResourceVersion: pod.ResourceVersion,
		created:         instantOf(pod.CreationTimestamp.Time),
	}
	if owner := stamp.OwnerOf(pod.OwnerReferences); owner != nil {
		p.Owner, p.OwnerAPIVersion = stamp.RefTo(owner), shared(owner.APIVersion)
		p.Owner.Kind = shared(p.Owner.Kind)
	}
	p.readStatus(pod)
	p.readHold(pod.Annotations)
	s := p.readStamp(pod)
	if s == nil {
		return p
	}
	p.readPolicy(s, pod.Labels)
	p.readOwners(s, &pod.ObjectMeta, rules)
	return p
}

// shared returns a copy of text that equal texts mostly have in common.
func shared[S ~string](text S) S { return S(unique.Make(string(text)).Value()) }

func (p *Pod) readStatus(pod *corev1.Pod) {
	p.outcome = outcomeOf(pod)
	if p.Finished() {
		at, source := finishTime(pod)
		p.since, p.finish = instantOf(at), source
		p.note = shared(fmt.Sprintf("%.64s", pod.Status.Reason))
		code, known := exitCode(pod)
		p.exitCode = code
		p.set(hasExitCode, known)
		return
	}
	if isStuck(pod) {
		p.set(stuckPending, true)
		p.since = instantOf(stuckSince(pod))
	}
	p.set(uncontrolled, metav1.GetControllerOfNoCopy(pod) == nil)
	p.set(usesEmptyDir, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }))
}

func (p *Pod) readHold(annotations map[string]string) {
	value, ok := annotations[stamp.HoldAnnotation]
	if !ok {
		return
	}
	hold, err := stamp.ParseHold(value)
	p.holdUntil = instantOf(hold.Until)
	p.set(heldIndefinitely, hold.Indefinite)
	p.set(holdUnreadable, err != nil)
}

// readStamp returns the stamp that authorises a delete, or bars the pod.
func (p *Pod) readStamp(pod *corev1.Pod) *stamp.Stamp {
	annotation, stamped := pod.Annotations[stamp.PolicyAnnotation]
	switch {
	case owners.IsMirror(&pod.ObjectMeta):
		return p.bar(ReasonMirror, "")
	case pod.DeletionTimestamp != nil:
		return p.bar(ReasonTerminating, "")
	case !stamped:
		return p.bar(ReasonUnstamped, "")
	}
	s, err := stamp.Decode(annotation, pod.Namespace)
	if err != nil {
		return p.bar(ReasonStampUnreadable, err.Error())
	}
	p.from = unique.Make(s.From)
	label := stamp.Reap(pod.Labels[stamp.ReapLabel])
	switch {
	case p.Owner.Exists() && p.Owner.UID != s.Owner.UID:
		return p.bar(ReasonAdopted, "")
	case owners.IsArgoComponent(&pod.ObjectMeta):
		return p.bar(ReasonIneligible, "Argo reads this pod after its workflow ends")
	case !s.Owner.Eligible:
		return p.bar(ReasonIneligible, "")
	case !covers(label, s.Reap(), p.Finished()):
		return p.bar(ReasonNotWatched, stamp.Quote(string(label)))
	}
	return s
}

func (p *Pod) bar(reason Reason, cause string) *stamp.Stamp {
	p.barred, p.note = reason, shared(cause)
	return nil
}

// covers reports whether the reaper sees a pod with this label whenever the
// stamp, which wants its own label, could remove the pod in its present phase.
func covers(label, wanted stamp.Reap, finished bool) bool {
	if label == stamp.ReapAnyTime || wanted == stamp.ReapNever {
		return true
	}
	return label == stamp.ReapWhenFinished && (finished || wanted == stamp.ReapWhenFinished)
}

func (p *Pod) readPolicy(s *stamp.Stamp, podLabels map[string]string) {
	// Sources often name one Job, and would stop equal policies from being shared.
	policy := s.Policy
	policy.From = stamp.Sources{}
	p.policy = unique.Make(policy)
	p.stampedAt = instantOf(s.StampedAt)
	if s.Selector != "" {
		selector, err := labels.Parse(s.Selector)
		p.set(unselected, err != nil || !selector.Matches(labels.Set(podLabels)))
	}
	p.set(orphaned, s.Owner.Exists() && !p.Owner.Exists())
	if p.Finished() && !p.is(orphaned) && s.Reap() != stamp.ReapNever {
		p.group = groupOf(s, p.Owner, podLabels)
	}
}

func groupOf(s *stamp.Stamp, owner stamp.Ref, podLabels map[string]string) string {
	if value := podLabels[s.GroupBy]; value != "" {
		return shared(s.GroupBy + "=" + value)
	}
	if s.Group != "" {
		return shared(string(s.Group))
	}
	return string(owner.UID)
}

func (p *Pod) readOwners(s *stamp.Stamp, pod *metav1.ObjectMeta, rules *owners.Table) {
	rule := rules.Rule(s.Owner.Kind)
	p.set(trackedByJob, owners.JobIsTracking(pod))
	p.ack = owners.AckGiven
	if p.Owner.Exists() && !s.SkipOwnerWait {
		p.ack = rules.Rule(p.Owner.Kind).Ack(pod)
	}
	if s.Strategy.WaitsForRun() {
		switch run := s.Run; {
		case run.Exists() && run.UID != p.Owner.UID:
			run.Kind = shared(run.Kind)
			p.run = &run
		case (run.Exists() || rule.CanFinish()) && p.Owner.Exists():
			p.run = &p.Owner
		case rule.CanFinish():
			p.run = new(s.Owner.Ref)
		}
	}
	if p.Owner.Exists() && s.Reap() != stamp.ReapNever {
		p.readNeeds(s, rules)
	}
}

func (p *Pod) readNeeds(s *stamp.Stamp, rules *owners.Table) {
	if !p.Finished() {
		p.set(needsOwner, p.Owner.Kind == owners.DaemonSet && s.Reap() == stamp.ReapAnyTime)
		return
	}
	counted := s.KeepSucceeded > 0 || s.KeepFailed > 0 || s.MaxFinished > 0
	p.set(needsOwner, p.ack == owners.AckOnFinish || counted && p.ack != owners.AckUnknown)
	p.set(needsRun, p.run != nil)
	if p.run != nil && !rules.Rule(p.run.Kind).CanFinish() {
		p.bar(ReasonNoOwnerRule, string(p.run.Kind))
	}
}
