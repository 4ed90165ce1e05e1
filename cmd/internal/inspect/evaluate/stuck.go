package evaluate

import (
	"cmp"
	"context"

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

// SurveyEachPod is EachPod for a caller who will also ask what is stuck. It saves FindStuck a list.
func (c *Cluster) SurveyEachPod(ctx context.Context, visit Visitor) error {
	c.survey = &stuck.Survey{}
	return c.EachPod(ctx, func(ctx context.Context, kind stamp.Kind, object kube.Object) error {
		if pod, isPod := object.(*corev1.Pod); isPod {
			c.survey.AddPod(pod)
		}
		return visit(ctx, kind, object)
	})
}

// FindStuck implements Source. It lists, and makes no request for any one pod.
func (c *Cluster) FindStuck(ctx context.Context, ofRuns bool) *stuck.Findings {
	survey := cmp.Or(c.survey, &stuck.Survey{})
	if c.survey == nil && ofRuns {
		unfinished := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: c.namespace, FieldSelector: kube.UnfinishedPhases}
		err := kube.Each(ctx, c.client, unfinished, func(pod *corev1.Pod) error {
			survey.AddPod(pod)
			return nil
		})
		if err != nil {
			return stuck.Unknown(err) // Any pod that was missed may be making progress.
		}
	}
	survey.HasAllPods()
	err := c.surveyEvents(ctx, survey, stuck.Warnings)
	if err == nil && survey.HasRefusals() {
		err = c.surveyEvents(ctx, survey, stuck.Creations)
	}
	return survey.Conclude(ongoingIn(ctx, c, c.client.Rules()), err)
}

func (c *Cluster) surveyEvents(ctx context.Context, survey *stuck.Survey, selector string) error {
	q := kube.Query{Kind: kube.Event, Form: kube.Whole, Namespace: c.namespace, FieldSelector: selector}
	return kube.Each(ctx, c.client, q, func(event *corev1.Event) error {
		survey.AddEvent(event)
		return nil
	})
}

// FindStuck implements Source.
func (f *Files) FindStuck(ctx context.Context, _ bool) *stuck.Findings {
	return f.survey.Conclude(ongoingIn(ctx, f, f.runs.evaluator.Rules), nil)
}
