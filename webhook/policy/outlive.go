package policy

import "podlapse.io/podlapse/reaper/owners"

// Outliving says whether a held pod may stay when its owner goes.
type Outliving uint8

// The answers.
const (
	// OutlivingUnknown is for a pod with no owner, or whose answer depends on an owner that has gone.
	OutlivingUnknown Outliving = iota
	// MayOutlive means that no later run can take the pod for its own.
	MayOutlive
	// GoesWithOwner means that one could, and would then hang or report the old result.
	GoesWithOwner
)

// Outliving answers for a pod with this owner chain, nearest first.
func (r *Resolver) Outliving(chain []Owner) Outliving {
	if len(chain) == 0 {
		return OutlivingUnknown
	}
	owner := chain[0]
	switch names := r.rules.Rule(owner.Kind).PodNames(); {
	case names == owners.NamesReused, owner.AdoptsPods:
		return GoesWithOwner
	case owner.Gone:
		return OutlivingUnknown
	case names == owners.NamesGenerated:
		return MayOutlive
	}
	for i, link := range chain {
		switch {
		case i > 0 && !r.rules.Rule(link.Kind).IsRun():
		case link.Gone:
			return OutlivingUnknown
		case !r.hasNewName(link, chain[i+1:]):
			return GoesWithOwner
		}
	}
	return MayOutlive
}

// hasNewName reports whether a run's name cannot come back, unless that of a run above it does.
func (r *Resolver) hasNewName(run Owner, above []Owner) bool {
	if run.NameGenerated || len(above) == 0 {
		return run.NameGenerated
	}
	parent := above[0].Kind
	rule := r.rules.Rule(parent)
	// An engine names the parts of a run after it. A run of the same kind, or another engine's, was named by its author.
	isPart := parent != run.Kind && parent.GroupKind().Group == run.Kind.GroupKind().Group
	return rule.Schedules() || (isPart && rule.PodNames() == owners.NamesAfterRun)
}
