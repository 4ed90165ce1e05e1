package reaper

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/internal/podindex"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// runs knows the runs of every kind. Without Config.Runs it has no kinds, and serves only the pods that own others.
type runs struct {
	r     *Reaper
	kinds []*runKind
	held  map[types.UID]verdict.RunHold
	// children has, by namespace, the runs that keep those above them.
	children map[string]map[types.UID]*verdict.ChildRun
	index    *podindex.Index[*record]
}

func newRuns(r *Reaper) *runs {
	all := &runs{r: r, held: map[types.UID]verdict.RunHold{}, children: map[string]map[types.UID]*verdict.ChildRun{}}
	all.index = podindex.New(podindex.Config[*record]{
		Clock:      r.clock,
		Lock:       &r.mu,
		Go:         r.start,
		List:       all.listDependents,
		DueRun:     all.dueRun,
		Checked:    func(run *record) { r.reconcile(run, r.clock.Now()) },
		Unreadable: all.reportUnreadable,
	})
	if r.config.Runs {
		for _, kind := range r.config.Rules.RunKinds() {
			all.kinds = append(all.kinds, newRunKind(all, kind))
		}
	}
	return all
}

// recordOf returns nil for a run that has none.
func (all *runs) recordOf(uid types.UID) *record {
	for _, kind := range all.kinds {
		if known, ok := kind.mirror.Get(uid); ok {
			return known.record
		}
	}
	return nil
}

func (all *runs) dueRun(uid types.UID) (*record, bool) {
	rec := all.recordOf(uid)
	return rec, rec != nil && rec.isDue()
}

func (all *runs) addFacts(rec *record, known *verdict.Facts) {
	if rec.object.WaitsForDependents() {
		known.Blocker = all.index.Blocker(rec)
	}
	if len(all.kinds) == 0 {
		return
	}
	known.UnseenRuns = all.unseenBy(rec.object)
	if !rec.object.IsRun() {
		known.RunHold = rec.object.HoldAmong(func(uid types.UID) verdict.RunHold { return all.held[uid] })
	}
}

func (all *runs) unseenBy(object *verdict.Object) verdict.UnseenRuns {
	ownKind := object.Kind()
	for _, kind := range all.kinds {
		var matters bool
		state := kind.mirror.State()
		switch state {
		case kube.Current:
		case kube.Unserved:
			matters = kind.kind == ownKind
		case kube.Syncing:
			// A list that is under way ends soon, so any run waits for it.
			matters = object.IsRun() || object.DependsOnRuns(kind.kind)
		case kube.Failing:
			matters = object.DependsOnRuns(kind.kind)
		}
		if matters {
			return verdict.UnseenRuns{Kind: kind.kind, Unreadable: state == kube.Failing}
		}
	}
	return verdict.UnseenRuns{}
}

// setHold takes the zero RunHold for a run that has none. It reports whether that is a change.
func (all *runs) setHold(uid types.UID, hold verdict.RunHold) (changed bool) {
	changed = all.held[uid].Hold != hold.Hold
	delete(all.held, uid)
	if hold.Hold != (stamp.Hold{}) {
		all.held[uid] = hold
	}
	return changed
}

func (all *runs) reconcilePodsOf(uid types.UID) {
	all.r.reconcileWhere(func(object *verdict.Object) bool {
		holders := object.Holders()
		return slices.Contains(holders[:], uid)
	})
}

// setChild takes nil for a run that keeps no other.
func (all *runs) setChild(namespace string, uid types.UID, child *verdict.ChildRun) {
	all.index.Changed(namespace, uid)
	if child == nil {
		delete(all.children[namespace], uid)
		if len(all.children[namespace]) == 0 {
			delete(all.children, namespace)
		}
		return
	}
	if all.children[namespace] == nil {
		all.children[namespace] = map[types.UID]*verdict.ChildRun{}
	}
	all.children[namespace][uid] = child
}

func (all *runs) listDependents(ctx context.Context, namespace string, forRuns bool) (*verdict.Dependents, error) {
	if !forRuns {
		return all.r.reader.PodsOfPods(ctx, namespace)
	}
	all.r.mu.Lock()
	children := slices.Collect(maps.Values(all.children[namespace]))
	all.r.mu.Unlock()
	return all.r.reader.Dependents(ctx, namespace, children, all.r.clock.Now())
}

// reportUnreadable says why the reaper keeps runs that a user with more rights sees as due.
func (all *runs) reportUnreadable(run *record, blocker verdict.Blocker) {
	all.r.metrics.failed(opReadOwner)
	all.r.config.Log.Warn("cannot read a kind of owner; keeping the runs that may be above it; add it to the chart's ownerRules",
		"namespace", run.object.Namespace(), "kind", blocker.Unread.Kind, "owned", blocker.Subject(), "run", run.object.Ref().String())
}
