package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const (
	isHeld        = `is held (see "podlapse release")`
	isPaused      = "is in a paused namespace (see the label " + stamp.PausedLabel + ")"
	ownsPods      = "owns other pods, which must go first"
	deployerLabel = "openshift.io/deployer-pod-for.name"
)

func held(pod metav1.Object, now time.Time) bool {
	hold, _ := stamp.HoldOf(pod) // An unreadable hold is indefinite.
	return hold.Active(now)
}

// withoutObjections drops the candidates whose deletion would take along something that must
// stay. As with pods, those do not use up a count.
func (p *Pruner) withoutObjections(
	ctx context.Context, source *evaluate.Cluster, selection *Selection, candidates []candidate,
) ([]candidate, error) {
	selection.now = p.Client.Now()
	if len(candidates) == 0 {
		return nil, ctx.Err()
	}
	if err := p.readPods(ctx, source, candidates); err != nil {
		return nil, err
	}
	var free []candidate
	for _, c := range candidates {
		cause := cmp.Or(p.keptByNamespace(ctx, source, c.Namespace), c.objection)
		if cause == "" && c.Kind == owners.Job {
			cause = nestedCause(source.Blocker(ctx, c.observed, p.Client.Now()))
		}
		if cause == "" {
			free = append(free, c)
		} else {
			selection.keepBecause(cause, c.Namespace, c.Name)
		}
	}
	return free, ctx.Err()
}

// nestedCause says why a Job must stay for what is under it besides its own pods, if it must.
func nestedCause(blocker verdict.Blocker, unread error) string {
	switch {
	case unread != nil:
		return fmt.Sprintf("what is under it cannot be read (%v)", errors.Unwrap(unread))
	case blocker.IsPod():
		return "something that it owns has a pod"
	case blocker.Exists():
		return "a run under it " + blocker.Cause
	}
	return ""
}

// readPods fills in what each candidate's pods say of it, and gives each failed
// ReplicationController its deployer pods.
func (p *Pruner) readPods(ctx context.Context, source *evaluate.Cluster, candidates []candidate) error {
	byUID, failedRollouts := map[types.UID]*candidate{}, map[types.NamespacedName]*Item{}
	for i, c := range candidates {
		byUID[c.UID] = &candidates[i]
		if c.failed && c.Kind == replicationController {
			failedRollouts[types.NamespacedName{Namespace: c.Namespace, Name: c.Name}] = c.Item
		}
	}
	return each(ctx, p, kube.Query{Kind: owners.Pod}, func(pod *corev1.Pod) (err error) {
		var takers []types.UID
		for _, ref := range pod.OwnerReferences {
			takers = append(takers, ref.UID)
		}
		if rollout := failedRollouts[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[deployerLabel]}]; rollout != nil {
			takers = append(takers, rollout.UID)
			rollout.deployers = append(rollout.deployers, itemOf(owners.Pod, pod))
		}
		for _, uid := range takers {
			if c := byUID[uid]; c != nil && c.objection == "" && err == nil {
				c.objection, err = p.objection(ctx, source, pod)
			}
		}
		return err
	})
}

// objection says why a pod keeps its owner, if it does. An unstamped pod is judged as "prune pods" would.
func (p *Pruner) objection(ctx context.Context, source *evaluate.Cluster, pod *corev1.Pod) (string, error) {
	now := p.Client.Now()
	if held(pod, now) {
		return "one of its pods " + isHeld, nil
	}
	pod = pod.DeepCopy()
	s, err := p.stampOf(ctx, source, pod)
	switch {
	case errors.Is(err, stamp.ErrUnstamped):
		own, err := p.restamp(ctx, source, pod, Keep{})
		if err != nil || own.keepReason != "" {
			return "one of its pods must stay: " + own.keepReason, err
		}
	case err == nil:
		Keep{}.applyTo(s)
		if err := s.SetOn(pod); err != nil {
			return "", err
		}
	}
	result, err := p.newEvaluator(source).One(ctx, owners.Pod, pod, now)
	if err != nil || result.Verdict.Action == verdict.Delete || causeOf(result.Verdict) == "" {
		return "", err
	}
	return "one of its pods " + causeOf(result.Verdict), nil
}

// selectorText selects every pod if the selector is unusable, which errs towards finding a hold.
func selectorText(selector *metav1.LabelSelector) string {
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
		return parsed.String()
	}
	return ""
}
