package webhook

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// update is a change to a pod or run that has, or had, our label. An operator's change to
// a run is never denied, since that would hang the run.
type update struct {
	kind        stamp.Kind
	object, old *metav1.ObjectMeta
	// prior is the old object's stamp, if the reaper could have acted on it. The
	// new object's is never trusted.
	prior *stamp.Stamp
	// finished is for a pod. It is seldom needed.
	finished func() bool
	// byLoop is set for the restamp loop. keepLonger is as in a policy.Request.
	byLoop, keepLonger bool
	now                time.Time
	namespace          *metav1.ObjectMeta
	chain              chain
	// chainUnread is set only for an object that gets no stamp.
	chainUnread bool
}

func newUpdate(kind stamp.Kind, object, old *metav1.ObjectMeta) *update {
	u := &update{kind: kind, object: object, old: old}
	// Without a pod's label, the annotation could be written unseen.
	if kind != owners.Pod || marksOn(kind, old).label.present {
		u.prior, _ = stamp.Read(kind, old)
	}
	return u
}

// leavesRunStamp is true of a hold, a forgery, and a rewrite that drops our keys.
func (u *update) leavesRunStamp() bool {
	if u.kind == owners.Pod || u.prior == nil || !u.keepLonger {
		return false
	}
	had := marksOn(u.kind, u.old)
	sameScheduler := u.prior.Owner.UID == stamp.RefTo(stamp.OwnerOf(u.object.OwnerReferences)).UID
	return sameScheduler && !u.prior.Outdated(u.object) && had.label.value == string(u.prior.Reap()) && had.fits(u.object)
}

func (u *update) request() policy.Request {
	return policy.Request{
		Kind:       u.kind,
		Object:     u.object,
		Chain:      u.chain.owners,
		Namespace:  u.namespace,
		Existing:   true,
		Prior:      u.prior,
		KeepLonger: u.keepLonger,
		Before:     u.old,
	}
}

// readChain does without the owners of what gets no stamp: nothing may stand in the way of an opt-out.
func (s *Stamper) readChain(ctx context.Context, u *update) error {
	var err error
	u.chain, err = s.chain(ctx, u.namespace.Name, stamp.OwnerOf(u.object.OwnerReferences))
	if s.getsStamp(u.kind, u.object, u.namespace) {
		return err
	}
	u.chainUnread = err != nil
	return nil
}

// marksAfter returns the marks that the object is to have, unless the answer is a denial.
func (s *Stamper) marksAfter(u *update) (a answer, want marks, err error) {
	a = answer{result: resultUnstamped}
	want = marks{kind: u.kind}
	switch {
	case s.getsStamp(u.kind, u.object, u.namespace):
		a, want, err = s.stampAgain(u)
	case u.hasOnlyCopyOfSettings():
		want, err = u.dormantMarks()
	}
	if u.labelIsControllers() {
		want.label = marksOn(u.kind, u.old).label
	}
	return a, want, err
}

// labelIsControllers reports whether a new label could make the pod's controller disown it.
// Controllers count only unfinished pods, so a finished one's label is ours again.
func (u *update) labelIsControllers() bool {
	had := stamp.Reap(marksOn(u.kind, u.old).label.value)
	fromTemplate := u.byLoop && u.prior != nil && had != u.prior.Reap() && had != stamp.ReapRefresh
	return (u.chain.selectsOnLabel || fromTemplate) && isControlledPod(u.kind, u.object) && !u.finished()
}

func (s *Stamper) stampAgain(u *update) (answer, marks, error) {
	fresh, warnings := s.resolveAgain(u)
	want, err := marksFor(fresh)
	none := marks{kind: u.kind}
	switch {
	case err != nil || want.fits(u.object):
		return answer{result: stampResult(fresh), warnings: warnings}, want, err
	case u.kind != owners.Pod:
		return answer{result: resultUnstamped, warnings: []string{runHasNoRoom}}, none, nil
	case u.prior != nil && !fresh.DryRun:
		// Else padding would rid a pod of its stamp, and of an admin's limits.
		return answer{result: resultDenied, denial: errNoRoom.Error()}, none, nil
	}
	// A refusal would fail every restamp while the pod exists, or leave a dry run's pod a live stamp.
	return answer{result: resultUnstamped, warnings: []string{"the pod is left unstamped: " + errNoRoom.Error()}}, none, nil
}

func (s *Stamper) resolveAgain(u *update) (fresh *stamp.Stamp, warnings []string) {
	resolution := s.Resolver.Resolve(u.request())
	fresh, prior := resolution.Stamp, u.prior
	if u.switchesDryRunOfOrphan(fresh) {
		carried := *prior
		carried.DryRun = fresh.DryRun
		fresh = &carried
	}
	// A dry run's clock goes on only while the loop keeps it a dry run.
	if prior != nil && prior.Owner.UID == fresh.Owner.UID && (!prior.DryRun || u.byLoop && fresh.DryRun) {
		fresh.StampedAt = prior.StampedAt
		fresh.Subject.Ref = prior.Subject.Ref
		fresh.Subject.AdmittedAt = prior.Subject.AdmittedAt
	} else {
		fresh.StampedAt = nextSecond(u.now)
	}
	fresh.ArchiveSince = archiveSince(fresh, prior, u.now)
	return fresh, resolution.Warnings
}

// switchesDryRunOfOrphan reports whether a restamp changes that flag alone, since the pod's overrides went with its owner.
func (u *update) switchesDryRunOfOrphan(fresh *stamp.Stamp) bool {
	if u.keepLonger || u.kind != owners.Pod || u.prior == nil || !u.prior.Owner.Exists() || u.prior.DryRun == fresh.DryRun {
		return false
	}
	orphaned := !fresh.Owner.Exists() || u.chain.owners[0].Gone && fresh.Owner.UID == u.prior.Owner.UID
	return orphaned && policy.SameSettings(u.object.Annotations, u.old.Annotations)
}

// nextSecond rounds up, so that no delay is cut short.
func nextSecond(now time.Time) time.Time { return now.UTC().Add(time.Second - 1).Truncate(time.Second) }
