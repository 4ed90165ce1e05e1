package evaluate

import (
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook/policy"
)

// listedHolds is what the lists of the runs in scope showed.
type listedHolds struct {
	byRun map[types.UID]verdict.RunHold
	// unlisted has the kinds that could not be listed.
	unlisted []stamp.Kind
}

func holdOn(run stamp.Ref, meta metav1.Object) (hold verdict.RunHold, held bool) {
	hold.Run = run
	hold.Hold, _ = stamp.HoldOf(meta) // An unreadable hold is indefinite.
	return hold, hold.Hold != stamp.Hold{}
}

// RunHold implements Source. A caller who deletes, or who may not list the runs, reads the pod's own.
func (c *Cluster) RunHold(ctx context.Context, object *verdict.Object) (verdict.RunHold, *facts.UnreadRunError) {
	if c.deleting {
		return c.holdInChain(ctx, object)
	}
	if c.holds == nil {
		c.holds = c.listHolds(ctx)
	}
	if slices.ContainsFunc(c.holds.unlisted, object.DependsOnRuns) {
		return c.holdInChain(ctx, object)
	}
	return object.HoldAmong(func(uid types.UID) verdict.RunHold { return c.holds.byRun[uid] }), nil
}

func (c *Cluster) listHolds(ctx context.Context) *listedHolds {
	holds := &listedHolds{byRun: map[types.UID]verdict.RunHold{}}
	unread, err := c.client.EachRun(ctx, kube.Query{Namespace: c.namespace}, func(kind stamp.Kind, run kube.Object) error {
		hold, held := holdOn(stamp.Ref{Kind: kind, Name: run.GetName(), UID: run.GetUID()}, run)
		if held {
			holds.byRun[run.GetUID()] = hold
		}
		return nil
	})
	holds.unlisted = slices.Collect(maps.Keys(unread))
	if err != nil {
		holds.unlisted = c.client.Rules().RunKinds()
	}
	return holds
}

// holdInChain reads each owner from the pod's own up to its run.
func (c *Cluster) holdInChain(ctx context.Context, object *verdict.Object) (verdict.RunHold, *facts.UnreadRunError) {
	var longest verdict.RunHold
	top := object.Holders()[1]
	_, err := policy.WalkChain(object.Owner(), func(owner stamp.Ref) (stamp.Ref, error) {
		isRun := c.client.Rules().Rule(owner.Kind).IsRun()
		isTop := top == "" || owner.UID == top
		if isTop && !isRun {
			return stamp.Ref{}, nil
		}
		known, err := c.facts(ctx, object.Namespace(), owner)
		if err != nil && kube.Classify(err) != kube.NotServed {
			return stamp.Ref{}, &facts.UnreadRunError{Run: owner, Cause: err}
		}
		if known.settings == nil {
			return stamp.Ref{}, nil
		}
		hold, held := holdOn(owner, &metav1.ObjectMeta{Annotations: known.settings.Annotations, Labels: known.settings.Labels})
		if held && isRun {
			longest = verdict.RunHold{Hold: longest.Longer(hold.Hold), Run: owner}
		}
		if isTop {
			return stamp.Ref{}, nil
		}
		return stamp.RefTo(known.settings.Parent), nil
	})
	unread, _ := errors.AsType[*facts.UnreadRunError](err)
	return longest, unread
}

// IgnoresRunHolds implements Source.
func (c *Cluster) IgnoresRunHolds(ctx context.Context) bool {
	if c.ignoresRunHolds == nil {
		stampsRuns, err := c.client.StampsRuns(ctx)
		c.ignoresRunHolds = new(err == nil && !stampsRuns)
	}
	return *c.ignoresRunHolds
}
