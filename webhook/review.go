package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// Review is how an existing pod or run stands with today's settings and holds.
type Review struct {
	Namespace *metav1.ObjectMeta
	// Outdated says that a refresh would change its stamp or label.
	Outdated bool
	// Live says that it has a stamp for its present owner and its namespace's mode, which a refresh would only extend.
	Live bool
	// Marked says that it has a stamp or label of any sort.
	Marked bool
	// Stamp is its present one, or nil.
	Stamp *stamp.Stamp
	// Owners holds the UIDs of its chain.
	Owners []types.UID
	// RunHold is the hold on the run above it. RunLost says that such a run may have gone.
	RunHold stamp.Hold
	RunLost bool
	// Outliving is for a pod.
	Outliving policy.Outliving
	// OwnerKinds holds the kinds of those owners whose edits could change its stamp.
	OwnerKinds []stamp.Kind
}

// Review foresees the answer to a refresh, from what Lookup has. finished is for a pod.
func (s *Stamper) Review(ctx context.Context, kind stamp.Kind, object metav1.Object, finished bool) (Review, error) {
	namespace, err := s.Lookup.Namespace(ctx, object.GetNamespace(), false)
	if err != nil {
		return Review{}, fmt.Errorf("read namespace %s: %w", object.GetNamespace(), err)
	}
	own := &meta.AsPartialObjectMetadata(object).ObjectMeta
	has := marksOn(kind, own)
	review := Review{Namespace: namespace, Marked: has != marks{kind: kind}, RunLost: true}
	mode := s.Mode(namespace)
	if mode == stamp.ModeOff && !review.Marked && !stamp.Anchored(object) {
		return review, nil
	}
	u := newUpdate(kind, own, own)
	u.byLoop = true
	u.keepLonger = true
	u.namespace = namespace
	u.finished = func() bool { return finished }
	if err := s.readChain(ctx, u); err != nil {
		return review, err
	}
	_, want, err := s.marksAfter(u)
	// Even without a stamp, a controller may select on the label that its pod came with.
	onlyLabelLeft := mode == stamp.ModeOff && !has.annotation.present && isControlledPod(kind, own) && !finished
	review.Outdated = want != has && !onlyLabelLeft
	review.Stamp = u.prior
	review.Live = u.isLive(mode)
	for _, owner := range u.chain.owners {
		review.Owners = append(review.Owners, owner.UID)
		if !owner.Gone && !owner.Forbidden {
			review.OwnerKinds = append(review.OwnerKinds, owner.Kind)
		}
	}
	review.Outliving = s.Resolver.Outliving(u.chain.owners)
	review.RunHold = s.Resolver.RunHold(u.chain.owners)
	review.RunLost = u.chainUnread || s.runIsLost(u)
	return review, err
}

func (u *update) isLive(mode stamp.Mode) bool {
	if u.prior == nil || mode == stamp.ModeOff || u.prior.DryRun != (mode == stamp.ModeDryRun) {
		return false
	}
	return len(u.chain.owners) == 0 || u.chain.owners[0].UID == u.prior.Owner.UID
}

func (s *Stamper) runIsLost(u *update) bool {
	chain := u.chain.owners
	if slices.ContainsFunc(chain, func(owner policy.Owner) bool { return owner.Gone && s.Resolver.Rules().Rule(owner.Kind).IsRun() }) {
		return true
	}
	// Without a stamp, only the anchor shows that a pod with no owner had one.
	if u.prior == nil || !u.prior.Owner.Exists() {
		return len(chain) == 0 && stamp.Anchored(u.object)
	}
	run := cmp.Or(u.prior.Run.UID, u.prior.Owner.UID)
	return !slices.ContainsFunc(chain, func(owner policy.Owner) bool { return owner.UID == run })
}
