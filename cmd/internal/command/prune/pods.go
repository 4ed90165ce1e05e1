package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
)

// Pods selects finished pods, by the reaper's own verdict on a stamp that
// holds the flags and exists in memory only.
func (p *Pruner) Pods(ctx context.Context) (*Selection, error) {
	selection, source := p.newSelection("pod"), p.newSource()
	evaluator, orphans := p.newEvaluator(source), map[types.UID]bool{}
	q := kube.Query{Kind: owners.Pod, LabelSelector: p.Selector, FieldSelector: kube.FinishedPhases}
	err := each(ctx, p, q, func(pod *corev1.Pod) error {
		selection.examined++
		own, err := p.restamp(ctx, source, pod, p.Keep)
		if err != nil {
			return err
		}
		if own.keepReason != "" {
			selection.keepBecause(own.keepReason, pod.Namespace, pod.Name)
			return ctx.Err()
		}
		if own.orphan {
			orphans[pod.UID] = true
		}
		return evaluator.Add(ctx, owners.Pod, pod)
	})
	if err != nil {
		return nil, err
	}
	selection.now = p.Client.Now()
	results, err := evaluator.Decide(ctx, selection.now)
	for _, result := range results {
		selection.add(podItem(result, orphans[result.Object.UID()]), p.Keep)
	}
	return selection, err
}

func podItem(result *evaluate.Result, orphan bool) *Item {
	pod := result.Object
	finishedAt, _ := pod.FinishTime(time.Time{})
	item := &Item{
		Kind:            owners.Pod,
		Namespace:       pod.Namespace(),
		Name:            pod.Name(),
		UID:             pod.UID(),
		Orphan:          orphan,
		Outcome:         pod.Outcome().String(),
		Since:           finishedAt.UTC(),
		Result:          Previewed,
		resourceVersion: pod.ResourceVersion(),
		hasFinalizers:   pod.HasFinalizers(),
		grounds:         result,
	}
	if pod.Owner().Exists() {
		item.Owner = pod.Owner().String()
	}
	return item
}

// add selects a pod or Job if its verdict and the flags let it go.
func (s *Selection) add(item *Item, keep Keep) {
	switch v := item.grounds.Verdict; {
	case v.Action != verdict.Delete:
		if cause := causeOf(v); cause != "" {
			s.keepBecause("it "+cause, item.Namespace, item.Name)
		}
	case item.Orphan && !keep.PruneOrphans:
		s.orphans++
	default:
		s.items = append(s.items, item)
	}
}

// causeOf says why a pod or Job stays, in the same words for every such one. It is
// empty where the flags are the cause.
func causeOf(v verdict.Verdict) string {
	switch v.Reason {
	case verdict.ReasonDelay, verdict.ReasonKeepCount:
		return ""
	case verdict.ReasonHeld, verdict.ReasonHoldUnreadable:
		return isHeld
	case verdict.ReasonUnacknowledged, verdict.ReasonScheduled:
		return "has a result that its owner has not recorded yet"
	case verdict.ReasonOwnerUnreadable:
		return `has an owner that cannot be read, and that may be held (see "podlapse explain")`
	case verdict.ReasonTimeUnknown:
		return "has no known finish time"
	case verdict.ReasonMinDelay:
		return "is within its min-delay"
	case verdict.ReasonUnarchived:
		return "has not been archived yet"
	case verdict.ReasonCopyUnconfirmed:
		return `is archived, but no archiver is known to confirm copies (see "podlapse status")`
	case verdict.ReasonPodsLeft:
		return ownsPods
	case verdict.ReasonPaused:
		return isPaused
	case verdict.ReasonMirror:
		return "is a mirror pod"
	case verdict.ReasonIneligible:
		return "is not eligible (see the owners setting and --owner-rules)"
	}
	return fmt.Sprintf(`has the verdict %s (see "podlapse explain")`, v.Reason)
}

// restamp leaves an unreadable stamp in place, for the verdict to refuse.
func (p *Pruner) restamp(ctx context.Context, source *evaluate.Cluster, pod *corev1.Pod, keep Keep) (ownership, error) {
	if reason := p.keptByNamespace(ctx, source, pod.Namespace); reason != "" {
		return ownership{keepReason: reason}, nil
	}
	own := ownershipOf(ctx, source, pod)
	if own.keepReason != "" {
		return own, nil
	}
	namespace, _ := evaluate.ReadNamespace(ctx, source, pod.Namespace) // One that is unread gets here by the flag alone.
	stamper := webhook.Stamper{Resolver: p.Resolver, Lookup: source}
	resolution, err := stamper.Resolve(ctx, owners.Pod, pod, namespace)
	if err != nil {
		return ownership{keepReason: fmt.Sprintf("its top owner is unknown (%v)", err)}, nil
	}
	s, unreadable := p.stampOf(ctx, source, pod)
	if errors.Is(unreadable, stamp.ErrUnstamped) {
		s = resolution.Stamp
		// Where the install's default does not apply, no archiver would ever save the pod.
		if stamper.Mode(namespace) != stamp.ModeOn && s.From.Of(stamp.KeyArchive) == stamp.SourceCluster {
			s.Archive = ""
		}
	}
	if s == nil {
		return own, nil
	}
	s.Group = resolution.Stamp.Group
	if tool := p.Client.Rules().ManagedBy(owners.Pod, pod.Namespace, pod); tool != "" && !s.GitOps && !s.Owner.Exists() {
		return ownership{keepReason: comesBack(tool)}, nil
	}
	keep.applyTo(s)
	if own.orphan {
		// A gone owner has nothing to record, so it needs no rule.
		s.SkipOwnerWait = true
		s.KeepSucceeded = 0
		s.KeepFailed = 0
		s.Owner.Eligible = s.Owner.Eligible || s.Invalid == "" && s.From.Of(stamp.KeyOwners) == stamp.SourceBuiltIn
	}
	return own, s.SetOn(pod)
}

// stampOf adds to a pod's stamp whatever keeps it longer today, which the webhook may have yet to do.
func (p *Pruner) stampOf(ctx context.Context, source *evaluate.Cluster, pod *corev1.Pod) (*stamp.Stamp, error) {
	stored, err := stamp.Read(owners.Pod, pod)
	namespace, unread := evaluate.ReadNamespace(ctx, source, pod.Namespace)
	if err != nil || unread != nil {
		return stored, err
	}
	stamper := webhook.Stamper{Resolver: p.Resolver, Lookup: source}
	extended, _ := stamper.Extend(ctx, owners.Pod, pod, namespace) // The verdict deals with an owner that is unread.
	return cmp.Or(extended, stored), nil
}

// applyTo puts the flags in place of a stamp's delays and counts, and unsets what
// would hasten a pod: max-delay above all, which overrules a hold. The rest of the
// policy stays, so whatever else keeps a pod from the reaper keeps it from prune.
func (k Keep) applyTo(s *stamp.Stamp) {
	age := func(delay stamp.Duration) stamp.Duration {
		if !delay.IsFinite() {
			return delay
		}
		return stamp.After(k.YoungerThan)
	}
	s.Delay = stamp.Delays{Succeeded: age(s.Delay.Succeeded), Failed: age(s.Delay.Failed), Disrupted: age(s.Delay.Disrupted)}
	s.KeepSucceeded = k.Complete
	s.KeepFailed = k.Failed
	s.MaxFinished = 0
	s.GroupBy = ""
	s.MaxDelay = stamp.Duration{}
	s.PendingDelay = stamp.Duration{}
	s.MaxLifetime = stamp.Duration{}
	// --confirm is prune's own switch for a dry run, and it always waits for an owner.
	s.DryRun = false
	s.SkipOwnerWait = false
	// The flags bring deadlines that have passed already, from which no timeout may count.
	s.ArchiveTimeout = stamp.Never()
	// Age counts from the finish, but the reaper counts min-delay from the stamp.
	if least, _ := s.MinDelay.Finite(); least == 0 {
		s.StampedAt = time.Time{}
	}
}
