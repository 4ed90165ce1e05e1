// Package explain gathers all that bears on the verdict on one pod or run.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// Explainer reads with the caller's rights, and says what they do not reach.
type Explainer struct {
	*finder.Finder
	// Stamper needs no Lookup.
	Stamper *webhook.Stamper
	// DefaultsUnknown has a warning if Stamper lacks the install's cluster defaults.
	DefaultsUnknown  []string
	InstallNamespace string
}

// Explanation is a *Report, a *Gone or a *Scheduler.
type Explanation interface {
	// Warned returns what the explanation may lack, to be said above it.
	Warned() []string
}

// gaps is the part of an explanation that says what it may lack.
type gaps struct {
	Warnings []string `json:"warnings,omitempty"`
}

// Warned implements Explanation.
func (g gaps) Warned() []string { return g.Warnings }

// Report is a plan's item for one pod, with its grounds.
type Report struct {
	evaluate.Item
	Phase        corev1.PodPhase `json:"phase,omitempty"`
	FinishSource string          `json:"finishSource,omitempty"`
	// Hold is the annotation, or else the label, as written.
	Hold      string    `json:"hold,omitempty"`
	Owner     *Owner    `json:"owner,omitempty"`
	Run       *Owner    `json:"run,omitempty"`
	Rank      *Rank     `json:"rank,omitempty"`
	Stamped   bool      `json:"stamped"`
	StampedAt time.Time `json:"stampedAt,omitzero"`
	// Settings are the stamp's or, without a readable one, those that the pod would get.
	Settings []policy.Setting `json:"settings,omitempty"`
	Today    Today            `json:"today"`
	Notes    []string         `json:"notes,omitempty"`
	// Cause says why it has not succeeded, or does not start.
	Cause string `json:"cause,omitempty"`
	Story
	gaps
}

// Owner is an owner with its present state.
type Owner struct {
	stamp.Ref
	State      string    `json:"state"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Error      string    `json:"error,omitempty"`
}

// Rank counts the newer pods in the pod's group, as verdict.Rank does.
type Rank struct {
	NewerFinished int `json:"newerFinished"`
	NewerExpired  int `json:"newerExpired"`
}

// subject is the pod or run under study. stamp is nil without a readable one.
type subject struct {
	*Explainer
	source *evaluate.Cluster
	kind   stamp.Kind
	object kube.Object
	stamp  *stamp.Stamp
}

// Explain fails only if it cannot read the pod or run, or the others that bear on its verdict.
func (e *Explainer) Explain(ctx context.Context, ref stamp.Ref) (Explanation, error) {
	source := evaluate.NewCluster(e.Client, e.Namespace)
	if ref.Kind != owners.Pod && !e.Client.Rules().Rule(ref.Kind).IsRun() {
		return e.explainScheduler(ctx, source, ref)
	}
	object, err := source.Get(ctx, ref.Kind, ref.Name)
	if kube.Classify(err) == kube.Absent {
		return e.explainGone(ctx, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", nameOf(ref), err)
	}
	s := &subject{Explainer: e, source: source, kind: ref.Kind, object: object}
	s.stamp, _ = stamp.Read(ref.Kind, object) // The verdict says why not.
	result, err := s.decide(ctx)
	if err != nil {
		return nil, err
	}
	report := s.report(ctx, result)
	today := s.resolve(ctx)
	report.Today = s.compare(today)
	report.Settings = s.settings(today)
	isResolvedLocally := today.served == nil && today.localErr == nil
	showsLocalResult := today.serveErr != nil || s.stamp == nil
	if isResolvedLocally && showsLocalResult {
		report.Warnings = e.DefaultsUnknown
	}
	if result.Verdict.Reason == verdict.ReasonUnstamped && ref.Kind == owners.Pod {
		report.Message = s.whyUnstamped(today)
	}
	s.addStory(ctx, report)
	return report, ctx.Err()
}

// Verdict is the part of Explain that says when a live pod or run will go.
func (e *Explainer) Verdict(ctx context.Context, kind stamp.Kind, object kube.Object) (*evaluate.Result, error) {
	s := &subject{Explainer: e, source: evaluate.NewCluster(e.Client, e.Namespace), kind: kind, object: object}
	return s.decide(ctx)
}

func (s *subject) addStory(ctx context.Context, report *Report) {
	if pod, isPod := s.object.(*corev1.Pod); isPod {
		record, story := s.storyOfPod(ctx, finder.LivePod(pod))
		report.Cause = diagnose.Why(record)
		report.Story = story
		return
	}
	record, events, err := s.DescribeRun(ctx, s.kind, s.object)
	report.Cause = record.Cause
	report.Story = s.storyOfRun(ctx, record, events, err)
}

func nameOf(ref stamp.Ref) string {
	if ref.Kind == owners.Pod {
		return "pod " + ref.Name
	}
	return ref.String()
}

// decide reads the namespace's others of the kind only if a rank can matter.
func (s *subject) decide(ctx context.Context) (*evaluate.Result, error) {
	evaluator := s.source.Evaluator()
	evaluator.NameRemovers = true
	observed := verdict.Observe(s.kind, s.object, evaluator.Rules)
	if observed.Counted() {
		_, label := stamp.MarksOf(s.kind)
		others := kube.Query{Kind: s.kind, Form: kube.Whole, Namespace: observed.Namespace(), LabelSelector: label}
		err := s.Client.List(ctx, others, func(other kube.Object) error { return evaluator.Add(ctx, s.kind, other) })
		if err != nil {
			return nil, fmt.Errorf("the %s's verdict depends on its rank among the others: %w", observed.Noun(), err)
		}
	}
	return evaluator.One(ctx, s.kind, s.object, s.Client.Now())
}

func (s *subject) report(ctx context.Context, result *evaluate.Result) *Report {
	r := &Report{
		Item:    result.Item(),
		Hold:    cmp.Or(s.object.GetAnnotations()[stamp.HoldAnnotation], s.object.GetLabels()[stamp.HoldAnnotation]),
		Owner:   s.describeOwner(ctx, result.Object.Owner()),
		Stamped: s.stamp != nil,
	}
	if _, source := result.Object.FinishTime(time.Time{}); result.Object.Finished() {
		r.FinishSource = source.String()
	}
	if pod, isPod := s.object.(*corev1.Pod); isPod {
		r.Phase = pod.Status.Phase
		r.Notes = s.podNotes(ctx, pod, result)
	} else {
		r.Notes = s.blockerNotes(ctx, result)
	}
	if s.stamp != nil {
		r.StampedAt = s.stamp.StampedAt
		r.Run = s.describeOwner(ctx, s.stamp.Run)
		r.Rank = rankOf(result)
	}
	return r
}

func rankOf(entry *evaluate.Result) *Rank {
	if !verdict.Ranked(entry.Object, entry.Facts()) {
		return nil
	}
	return &Rank{NewerFinished: entry.Facts().Rank.Finished, NewerExpired: entry.Facts().Rank.Expired}
}

func (s *subject) describeOwner(ctx context.Context, ref stamp.Ref) *Owner {
	if !ref.Exists() {
		return nil
	}
	status, err := s.source.Status(ctx, s.object.GetNamespace(), ref)
	owner := &Owner{Ref: ref, State: status.State.String(), FinishedAt: status.FinishedAt.UTC()}
	if err != nil {
		owner.Error = err.Error()
	}
	return owner
}
