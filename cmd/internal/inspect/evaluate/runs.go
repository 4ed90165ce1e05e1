package evaluate

import (
	"context"
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// clusterRuns is what a Cluster has read for runs.
type clusterRuns struct {
	reader     *facts.Reader
	dependents map[string]*verdict.Dependents
}

// EachRun visits the runs in scope, and returns the kinds that cannot be listed.
func (c *Cluster) EachRun(ctx context.Context, visit Visitor) (unread map[stamp.Kind]error, err error) {
	return c.client.EachRun(ctx, kube.Query{Form: kube.Whole, Namespace: c.namespace}, func(kind stamp.Kind, run kube.Object) error {
		return visit(ctx, kind, run)
	})
}

// Blocker implements Source. It lists each namespace once, and reads more than its pods only for a run.
func (c *Cluster) Blocker(ctx context.Context, object *verdict.Object, now time.Time) (verdict.Blocker, error) {
	found := c.runs.dependents[object.Namespace()]
	if found == nil || !found.Covers(object) {
		var err error
		found, err = c.listDependents(ctx, object.Namespace(), object.IsRun(), now)
		if err != nil {
			return verdict.Blocker{}, fmt.Errorf("find what is under %s: %w", object.Ref(), err)
		}
		c.runs.dependents[object.Namespace()] = found
	}
	if c.deleting {
		return found.Under(object, verdict.BesidesRunsOwnPods), nil
	}
	return found.Under(object, verdict.AllDependents), nil
}

// listDependents does without a kind of run that the caller cannot list, except that one who deletes Jobs must see the Jobs.
func (c *Cluster) listDependents(ctx context.Context, namespace string, forRuns bool, now time.Time) (*verdict.Dependents, error) {
	if !forRuns {
		return c.runs.reader.PodsOfPods(ctx, namespace)
	}
	var children []*verdict.ChildRun
	unread, err := c.client.EachRun(ctx, kube.Query{Form: kube.Whole, Namespace: namespace}, func(kind stamp.Kind, run kube.Object) error {
		c.runs.reader.Learn(run)
		if child := verdict.ObserveChildRun(kind, run, c.client.Rules()); child != nil {
			children = append(children, child)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if c.deleting && unread[owners.Job] != nil {
		return nil, unread[owners.Job]
	}
	return c.runs.reader.Dependents(ctx, namespace, children, now)
}

// Scheduler implements Source.
func (c *Cluster) Scheduler(ctx context.Context, run *verdict.Object) (verdict.SchedulerState, error) {
	return c.runs.reader.Scheduler(ctx, run)
}
