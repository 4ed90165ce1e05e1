// Package explain gathers all that bears on the verdict on one pod or run.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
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
	// Source is nil for a caller who has only the archive.
	Source Source
	// Stamper needs no Lookup.
	Stamper *webhook.Stamper
	// DefaultsUnknown has a warning if Stamper lacks the install's cluster defaults.
	DefaultsUnknown  []string
	InstallNamespace string
	// Warnings go with every explanation.
	Warnings []string
}

// Explanation is a *Report, a *Gone or a *Scheduler.
type Explanation interface {
	// Warned returns what the explanation may lack, to be said above it.
	Warned() []string
	warn(warnings ...string)
}

// gaps is the part of an explanation that says what it may lack.
type gaps struct {
	Warnings []string `json:"warnings,omitempty"`
}

// Warned implements Explanation.
func (g *gaps) Warned() []string { return g.Warnings }

func (g *gaps) warn(warnings ...string) { g.Warnings = slices.Concat(g.Warnings, warnings) }

// Report is a plan's item for one pod, with its grounds.
type Report struct {
	evaluate.Item
	UID          types.UID       `json:"uid"`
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
	// Expiry is that of its copy in the archive, if it has one.
	Expiry *archive.Expiry `json:"expiry,omitempty"`
	// Record is its diagnosis, whose outcome can say more than the verdict's.
	Record *archive.Record `json:"-"`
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
	kind   stamp.Kind
	object kube.Object
	stamp  *stamp.Stamp
}

// Explain takes the newest of a name, unless ref has a UID.
// It fails only if it cannot read the pod or run, or the others that bear on its verdict.
func (e *Explainer) Explain(ctx context.Context, ref stamp.Ref) (Explanation, error) {
	explanation, err := e.explain(ctx, ref)
	if err != nil {
		return nil, err
	}
	explanation.warn(e.Warnings...)
	if resolve := e.Source.resolve(); resolve != nil && len(resolve.Unread) > 0 {
		explanation.warn("this leaves out the settings of namespace " + e.Namespace + ", which you may not read")
	}
	return explanation, nil
}

func (e *Explainer) explain(ctx context.Context, ref stamp.Ref) (Explanation, error) {
	if ref.Kind != owners.Pod && !e.Client.Rules().Rule(ref.Kind).IsRun() {
		return e.explainScheduler(ctx, ref)
	}
	object, err := e.Source.find(ctx, ref)
	switch {
	case kube.Classify(err).Gone():
		return e.explainGone(ctx, ref, "")
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", nameOf(ref), err)
	case ref.UID != "" && ref.UID != object.GetUID():
		return e.explainGone(ctx, ref, object.GetUID())
	}
	return e.explainLive(ctx, ref.Kind, object)
}

func (e *Explainer) explainLive(ctx context.Context, kind stamp.Kind, object kube.Object) (*Report, error) {
	decided := object.DeepCopyObject().(kube.Object)
	result, err := e.Source.decide(ctx, kind, decided)
	if err != nil {
		return nil, err
	}
	s := &subject{Explainer: e, kind: kind, object: object}
	s.stamp, _ = stamp.Read(kind, decided) // The verdict says why not.
	report := s.report(ctx, result)
	today := s.resolve(ctx)
	report.Today = s.compare(today)
	report.Settings = s.settings(today)
	isResolvedLocally := today.served == nil && (today.localErr == nil || today.lacksProfile)
	showsLocalResult := today.serveErr != nil || s.stamp == nil
	if (isResolvedLocally && showsLocalResult) || e.Source.resolve() != nil {
		report.Warnings = e.DefaultsUnknown
	}
	isUnstampedPod := result.Verdict.Reason == verdict.ReasonUnstamped && kind == owners.Pod
	if isUnstampedPod && !e.IsPreview() {
		report.Message = s.whyUnstamped(today)
	}
	s.addStory(ctx, report)
	s.addStuck(ctx, report)
	if report.Cause != "" {
		e.addAnswer(ctx, &report.Story, report.Record, object)
	}
	report.Expiry = report.Record.Expiry
	return report, ctx.Err()
}

// Verdict is the part of Explain that says when a live pod or run will go.
func (e *Explainer) Verdict(ctx context.Context, kind stamp.Kind, object kube.Object) (*evaluate.Result, error) {
	return e.Source.decide(ctx, kind, object)
}

// IsPreview reports whether the verdict is not that of a cluster as it stands. Then no webhook is asked.
func (e *Explainer) IsPreview() bool {
	_, isFiles := e.Source.(*Files)
	return isFiles || e.Source.resolve() != nil
}

func (s *subject) addStory(ctx context.Context, report *Report) {
	if pod, isPod := s.object.(*corev1.Pod); isPod {
		record, story := s.storyOfPod(ctx, finder.LivePod(pod))
		report.Cause = diagnose.Why(record)
		report.Record = record
		report.Story = story
		return
	}
	record, events, err := s.DescribeRun(ctx, s.kind, s.object)
	report.Cause = record.Cause
	report.Story = s.storyOfRun(ctx, record, events, err)
	report.Record = record
}

func nameOf(ref stamp.Ref) string {
	if ref.Kind == owners.Pod {
		return "pod " + ref.Name
	}
	return ref.String()
}

func (s *subject) report(ctx context.Context, result *evaluate.Result) *Report {
	r := &Report{
		Item:    result.Item(),
		UID:     s.object.GetUID(),
		Hold:    cmp.Or(s.object.GetAnnotations()[stamp.HoldAnnotation], s.object.GetLabels()[stamp.HoldAnnotation]),
		Owner:   s.describeOwner(ctx, result.Object.Owner()),
		Stamped: s.stamp != nil && s.Source.resolve() == nil,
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
	if r.Stamped {
		r.StampedAt = s.stamp.StampedAt
	}
	if s.stamp != nil {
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
	status, err := s.Source.Status(ctx, s.object.GetNamespace(), ref)
	owner := &Owner{Ref: ref, State: status.State.String(), FinishedAt: status.FinishedAt.UTC()}
	if err != nil {
		owner.Error = err.Error()
	}
	return owner
}
