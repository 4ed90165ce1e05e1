package prune

import (
	"cmp"
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
)

// Jobs selects finished Jobs of a CronJob or of no owner, by the reaper's own verdict on a
// stamp that holds the flags and exists in memory only. Another owner may run a deleted Job again.
func (p *Pruner) Jobs(ctx context.Context) (*Selection, error) {
	selection := p.newSelection("Job")
	source := p.newSource()
	var candidates []candidate
	err := each(ctx, p, kube.Query{Kind: owners.Job, LabelSelector: p.Selector}, func(job *batchv1.Job) error {
		status := verdict.OwnerStatus(p.Client.Rules().Rule(owners.Job), job)
		if !status.State.Finished() || owners.JobIsOperated(job) {
			return nil
		}
		selection.examined++
		c, keepReason := p.jobCandidate(ctx, source, job, status)
		if keepReason == "" {
			candidates = append(candidates, c)
		} else {
			selection.keepBecause(keepReason, job.Namespace, job.Name)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	candidates, err = p.withoutObjections(ctx, source, selection, candidates)
	if err != nil {
		return nil, err
	}
	evaluator := p.newEvaluator(source)
	for _, c := range candidates {
		c.grounds = evaluator.AddObserved(c.observed)
	}
	if _, err := evaluator.Decide(ctx, selection.now); err != nil {
		return nil, err
	}
	for _, c := range candidates {
		selection.add(c.Item, p.Keep)
	}
	selection.sort()
	return selection, nil
}

// jobCandidate gives a reason instead for a Job that stays whatever its pods and the flags say.
func (p *Pruner) jobCandidate(
	ctx context.Context, source *evaluate.Cluster, job *batchv1.Job, status owners.Status,
) (c candidate, keepReason string) {
	own := ownershipOf(ctx, source, job)
	if own.keepReason != "" {
		return c, own.keepReason
	}
	if held(job, p.Client.Now()) {
		return c, "it " + isHeld
	}
	if err := p.stampJob(ctx, source, job, own); err != nil {
		return c, fmt.Sprintf("its top owner is unknown (%v)", err)
	}
	c = newCandidate(owners.Job, job, own, status.State == owners.Failed)
	c.Since = status.FinishedAt.UTC()
	c.podSelector = selectorText(job.Spec.Selector)
	c.observed = verdict.Observe(owners.Job, job, p.Client.Rules())
	switch v := verdict.Decide(c.observed, verdict.Facts{}, p.Client.Now()); {
	case v.Reason == verdict.ReasonIneligible:
		return c, comesBack(p.Client.Rules().ManagedBy(owners.Job, job.Namespace, job))
	case v.Reason == verdict.ReasonInvalidSetting:
		return c, `one of its settings is invalid (see "podlapse lint")`
	case v.Reason == verdict.ReasonStrategy:
		return c, "its strategy is Never"
	case v.Action == verdict.Keep:
		return c, "it " + causeOf(v)
	}
	return c, ""
}

// stampJob also resolves as for a new pod of the Job, since it may have none left to object.
func (p *Pruner) stampJob(ctx context.Context, source *evaluate.Cluster, job *batchv1.Job, own ownership) error {
	source.Learn(owners.Job, job)
	stamper := webhook.Stamper{Resolver: p.Resolver, Lookup: source}
	namespace, _ := evaluate.ReadNamespace(ctx, source, job.Namespace) // withoutObjections deals with an unread one.
	ofJob, err := stamper.Resolve(ctx, owners.Job, job, namespace)
	if err != nil {
		return err
	}
	pod := job.Spec.Template.ObjectMeta
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	ofPod, err := stamper.Resolve(ctx, owners.Pod, &pod, namespace)
	if err != nil {
		return err
	}
	s := ofJob.Stamp
	s.GitOps = ofPod.AllowsGitOps()
	s.Invalid = cmp.Or(s.Invalid, ofPod.Stamp.Invalid)
	if ofPod.Stamp.Strategy == stamp.StrategyNever {
		s.Strategy = stamp.StrategyNever
	}
	// The command names the kind and the flags give the age, whatever run-kinds and the run delays say.
	s.LeftOutBy = ""
	s.Owner.Eligible = true
	// The archiver marks only a Job whose own stamp asks for that, and without runs.enabled none has a stamp.
	s.Archive = ""
	if written, err := stamp.Read(owners.Job, job); err == nil {
		s.Archive = written.Archive
	}
	s.Delay = stamp.Delays{Succeeded: stamp.After(0), Failed: stamp.After(0), Disrupted: stamp.After(0)}
	p.Keep.applyTo(s)
	if own.orphan {
		s.KeepSucceeded = 0
		s.KeepFailed = 0
	}
	return s.SetOn(job)
}
