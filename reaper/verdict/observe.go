package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Whole is a whole pod or run. A run may be typed or unstructured.
type Whole interface {
	metav1.Object
	runtime.Object
}

// Observe reduces a pod or run to what Decide needs, and keeps no reference to it.
// Unless it is a *corev1.Pod, the kind's rule must be one for which IsRun holds.
func Observe(kind stamp.Kind, whole Whole, rules *owners.Table) *Object {
	if pod, isPod := whole.(*corev1.Pod); isPod {
		return observePod(pod, rules)
	}
	return observeRun(kind, whole, rules)
}

func observePod(pod *corev1.Pod, rules *owners.Table) *Object {
	d := draft{object: &Object{created: instantOf(pod.CreationTimestamp.Time)}, common: common{namespace: pod.Namespace}}
	if owner := stamp.OwnerOf(pod.OwnerReferences); owner != nil {
		d.owner = stamp.RefTo(owner)
		d.common.ownerAPIVersion = owner.APIVersion
	}
	d.readStatus(pod)
	d.readHold(pod)
	d.object.set(hasFinalizers, len(pod.Finalizers) > 0)
	d.object.set(ownsPods, d.object.Finished() && rules.MayOwnPods(&pod.ObjectMeta))
	d.readDeletion(pod)
	s := d.readStamp(pod, rules)
	if s != nil {
		d.readPolicy(s, pod.Labels)
		mark, marked := pod.Annotations[stamp.ArchivedAnnotation]
		d.readMark(s, marked && mark == string(pod.UID))
		d.readOwners(s, &pod.ObjectMeta, rules)
		d.readLauncher(s, &pod.ObjectMeta)
	}
	return d.done(&pod.ObjectMeta)
}

// draft is an Object that is being read, with the parts that are yet to be packed.
type draft struct {
	object      *Object
	common      common
	owner, run  stamp.Ref
	group, slot string
	top         types.UID
	deletedAt   string
}

func (d *draft) done(meta metav1.Object) *Object {
	d.common.ownerKind = d.owner.Kind
	d.common.runKind = d.run.Kind
	d.object.common = unique.Make(d.common)
	d.object.texts = pack(&[parts]string{
		partName: meta.GetName(), partUID: string(meta.GetUID()), partVersion: meta.GetResourceVersion(), partGroup: d.group,
		partOwnerName: d.owner.Name, partOwnerUID: string(d.owner.UID), partRunName: d.run.Name, partRunUID: string(d.run.UID),
		partTopUID: string(d.top), partSlot: d.slot, partDeletedAt: d.deletedAt,
	})
	return d.object
}

func (d *draft) readStatus(pod *corev1.Pod) {
	d.object.outcome = outcomeOf(pod)
	if d.object.Finished() {
		at, source := finishTime(pod)
		d.object.finish = source
		d.readSince(at, lastStatusWrite(pod))
		d.common.note = fmt.Sprintf("%.64s", pod.Status.Reason)
		code, known := exitCode(pod)
		d.object.exitCode = code
		d.object.set(hasExitCode, known)
		return
	}
	if isStuck(pod) {
		d.object.set(stuckPending, true)
		d.object.set(mayHaveBeenGated, lookedGated(pod))
		d.readSince(stuckSince(pod), lastStatusWrite(pod))
	}
	d.object.set(creatingContainers, isCreating(pod))
	d.object.set(uncontrolled, metav1.GetControllerOfNoCopy(pod) == nil)
	d.object.set(usesEmptyDir, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }))
}

func (d *draft) readSince(since, written time.Time) {
	d.object.since = instantOf(since)
	d.object.writtenAfter = -1
	if !since.IsZero() && !written.IsZero() {
		d.object.writtenAfter = int32(min(max(math.Ceil(written.Sub(since).Seconds()), 0), math.MaxInt32))
	}
}

func (d *draft) readMark(s *stamp.Stamp, isMarked bool) {
	isCovered := d.object.Finished() && s.Archive.Covers(d.object.outcome == Succeeded)
	d.object.set(unarchived, isCovered && !isMarked)
	d.object.set(archived, isCovered && isMarked)
}

func (d *draft) readHold(pod metav1.Object) {
	hold, err := stamp.HoldOf(pod)
	d.object.holdUntil = instantOf(hold.Until)
	d.object.set(heldIndefinitely, hold.Indefinite)
	d.object.set(holdUnreadable, err != nil)
}

// readStamp returns the stamp that authorises a delete, or bars the pod.
func (d *draft) readStamp(pod *corev1.Pod, rules *owners.Table) *stamp.Stamp {
	s, err := stamp.Read(owners.Pod, pod)
	switch {
	case owners.IsMirror(&pod.ObjectMeta):
		return d.bar(ReasonMirror, "")
	case pod.DeletionTimestamp != nil && !d.object.is(deleteCutOff):
		return d.bar(ReasonTerminating, "")
	case errors.Is(err, stamp.ErrUnstamped):
		return d.bar(ReasonUnstamped, "")
	case err != nil:
		return d.bar(ReasonStampUnreadable, err.Error())
	}
	d.object.from = unique.Make(s.From)
	d.common.shorter = s.Shorter
	d.object.set(orphaned, s.Owner.Exists() && !d.owner.Exists())
	label := stamp.Reap(pod.Labels[stamp.ReapLabel])
	d.common.launcher = rules.Launcher(&pod.ObjectMeta)
	switch tool := rules.ManagedBy(owners.Pod, pod.Namespace, pod); {
	case d.owner.Exists() && d.owner.UID != s.Owner.UID:
		return d.bar(ReasonAdopted, "")
	case owners.IsArgoComponent(&pod.ObjectMeta):
		return d.bar(ReasonIneligible, "Argo reads this pod after its workflow ends")
	case tool != "" && !s.GitOps && !s.Owner.Exists():
		return d.bar(ReasonIneligible, comesBack(tool))
	case d.common.launcher.LeftAlone() && !d.common.launcher.IsNamed(s.Launcher):
		return d.bar(ReasonIneligible, leftAlone(d.common.launcher))
	case !s.Owner.Eligible:
		return d.bar(ReasonIneligible, "")
	case !covers(label, s.Reap(), d.object.Finished()):
		return d.bar(ReasonNotWatched, stamp.Quote(string(label)))
	}
	return s
}

func comesBack(tool string) string {
	return tool + " manages it, and would create it again; to remove it anyway, add gitops to " + stamp.KeyOwners.Annotation()
}

func leftAlone(launcher *owners.Launcher) string {
	return fmt.Sprintf("%[1]s may still need it, and deletes it itself; to remove it anyway, add %[1]s to %[2]s",
		launcher.Name(), stamp.KeyOwners.Annotation())
}

func (d *draft) bar(reason Reason, cause string) *stamp.Stamp {
	d.common.barred = reason
	d.common.note = cause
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

func (d *draft) readPolicy(s *stamp.Stamp, podLabels map[string]string) {
	policy := s.Policy
	policy.ArchiveTimeout = s.ArchiveWait()
	policy.From = stamp.Sources{}
	d.common.archiveSince = instantOf(s.ArchiveSince)
	d.common.policy = unique.Make(policy)
	d.object.stampedAt = instantOf(s.StampedAt)
	if s.Selector != "" {
		selector, err := labels.Parse(s.Selector)
		d.object.set(unselected, err != nil || !selector.Matches(labels.Set(podLabels)))
	}
	if d.object.Finished() && !d.object.is(orphaned) && !d.object.is(deleteCutOff) && s.Reap() != stamp.ReapNever {
		d.group = groupOf(s, d.owner, podLabels)
	}
}

func groupOf(s *stamp.Stamp, owner stamp.Ref, podLabels map[string]string) string {
	if value := podLabels[s.GroupBy]; value != "" {
		return s.GroupBy + "=" + value
	}
	if s.Group != "" {
		return string(s.Group)
	}
	return string(owner.UID)
}

func (d *draft) readOwners(s *stamp.Stamp, pod *metav1.ObjectMeta, rules *owners.Table) {
	rule := rules.Rule(s.Owner.Kind)
	// A stamp from before runs could be held names its top owner alone, which is mostly the run.
	if d.owner.Exists() {
		d.top = cmp.Or(s.Run.UID, s.Group)
		d.common.topKind = s.Run.Kind
	}
	d.object.set(trackedByJob, owners.JobIsTracking(pod))
	d.object.ack = owners.AckGiven
	if d.owner.Exists() && !s.SkipOwnerWait {
		d.object.ack = rules.Rule(d.owner.Kind).Ack(pod)
		d.common.grace = rules.Rule(d.owner.Kind).Grace()
	}
	if s.Strategy.WaitsForRun() {
		switch run := s.Run; {
		case run.Exists() && run.UID != d.owner.UID:
			d.run = run
		case (run.Exists() || rule.CanFinish()) && d.owner.Exists():
			d.run = d.owner
		case rule.CanFinish():
			d.run = s.Owner.Ref
		}
	}
	if d.owner.Exists() && s.Reap() != stamp.ReapNever {
		d.readNeeds(s, rules)
	}
}

func (d *draft) readNeeds(s *stamp.Stamp, rules *owners.Table) {
	if !d.object.Finished() {
		d.object.set(needsOwner, d.owner.Kind == owners.DaemonSet && s.Reap() == stamp.ReapAnyTime)
		return
	}
	counted := s.KeepSucceeded > 0 || s.KeepFailed > 0 || s.MaxFinished > 0
	mayBeKept := !s.SkipOwnerWait && rules.Rule(d.owner.Kind).MayKeepPods()
	d.object.set(needsOwner, d.object.ack == owners.AckOnFinish || mayBeKept || counted && d.object.ack != owners.AckUnknown)
	d.object.set(needsRun, d.run.Exists())
	if d.run.Exists() && !rules.Rule(d.run.Kind).CanFinish() {
		d.bar(ReasonNoOwnerRule, string(d.run.Kind))
	}
}

func (d *draft) readLauncher(s *stamp.Stamp, pod *metav1.ObjectMeta) {
	if d.common.launcher == nil || s.SkipOwnerWait {
		return
	}
	d.common.await = d.common.launcher.Awaited(pod)
	d.common.grace = d.common.launcher.Grace()
}
