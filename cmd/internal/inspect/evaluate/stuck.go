package evaluate

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func (e *Evaluator) nameStuck(ctx context.Context, results []*Result) {
	e.Stuck = e.Source.FindStuck(ctx, e.hasUnfinishedRun)
	for _, result := range results {
		if !result.Object.Finished() {
			result.Stuck = e.Stuck.Of(result.Object.Namespace(), result.Object.Ref())
		}
	}
}

// ongoingIn asks only about the kinds that can be stuck, so that a service's pods cost no request.
func ongoingIn(ctx context.Context, source Source, rules *owners.Table) stuck.Lookup {
	return func(namespace string, ref stamp.Ref) *stuck.Owner {
		if rule := rules.Rule(ref.Kind); !rule.IsRun() && !rule.Schedules() {
			return nil
		}
		return source.ownerFacts(ctx, namespace, ref).ongoing
	}
}

// clusterSurvey is what a Cluster has read of what is stuck.
type clusterSurvey struct {
	stuck.Survey
	hasPods bool
	// awaitEvents returns once the Events have been added.
	awaitEvents func() error
}

// StartSurvey is for a caller who will ask what is stuck. The Events are read meanwhile, and EachPod saves FindStuck a list.
func (c *Cluster) StartSurvey(ctx context.Context) {
	if c.survey != nil {
		return
	}
	var events errgroup.Group
	c.survey = &clusterSurvey{awaitEvents: events.Wait}
	events.Go(func() error {
		err := c.surveyEvents(ctx, stuck.Warnings)
		if err != nil || !c.survey.HasRefusals() {
			return err
		}
		return c.surveyEvents(ctx, stuck.Creations)
	})
}

func (c *Cluster) surveyEvents(ctx context.Context, selector string) error {
	q := kube.Query{Kind: kube.Event, Form: kube.Whole, Namespace: c.namespace, FieldSelector: selector, InBackground: true}
	return kube.Each(ctx, c.client, q, func(event *corev1.Event) error {
		c.survey.AddEvent(event)
		return nil
	})
}

// FindStuck implements Source. It lists, and makes no request for any one pod.
func (c *Cluster) FindStuck(ctx context.Context, ofRuns bool) *stuck.Findings {
	c.StartSurvey(ctx)
	if ofRuns && !c.survey.hasPods {
		err := c.eachPod(ctx, kube.UnfinishedPhases, func(context.Context, stamp.Kind, kube.Object) error { return nil })
		if err != nil {
			return stuck.Unknown(err) // Any pod that was missed may be making progress.
		}
	}
	unread := c.survey.awaitEvents()
	return c.survey.Conclude(ongoingIn(ctx, c, c.client.Rules()), unread)
}

// FindStuck implements Source.
func (f *Files) FindStuck(ctx context.Context, _ bool) *stuck.Findings {
	return f.survey.Conclude(ongoingIn(ctx, f, f.runs.evaluator.Rules), nil)
}
