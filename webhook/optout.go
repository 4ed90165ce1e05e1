package webhook

import (
	"slices"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// hasOnlyCopyOfSettings reports whether a pod's stamp has to outlast an opt-out. What came from
// an owner that has gone, or that the pod is going to outlive, could not be resolved at the next opt-in.
func (u *update) hasOnlyCopyOfSettings() bool {
	if u.kind != owners.Pod || u.prior == nil || !u.prior.Owner.Exists() {
		return false
	}
	if u.chainUnread {
		return stamp.Anchored(u.object)
	}
	request := u.request()
	return request.OwnerLost() || (stamp.Anchored(u.object) && u.priorRestsOnOwners())
}

func (u *update) priorRestsOnOwners() bool {
	isSource := func(owner policy.Owner) bool {
		return slices.ContainsFunc(policy.Keys(), func(key stamp.Key) bool { return u.prior.From.Of(key) == stamp.Source(owner.String()) })
	}
	keptByOwner := !u.prior.Owner.Eligible || u.prior.Invalid != "" || u.prior.KeptByUnread() || u.prior.Strategy.WaitsForRun()
	return keptByOwner || slices.ContainsFunc(u.chain.owners, isSource)
}

// dormantMarks turns the stamp into a dry run's, which authorises no delete, and whose delay starts again at an opt-in.
func (u *update) dormantMarks() (marks, error) {
	dormant := *u.prior
	dormant.DryRun = true
	want, err := marksFor(&dormant)
	if !want.fits(u.object) {
		return marks{kind: u.kind}, nil
	}
	return want, err
}
