package restamp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// candidate is a pod or run to refresh. All are found before the first is changed, so
// that a long run does not outlive its list's continue token.
type candidate struct {
	kube.Stamped
	// stamp is nil without a readable one.
	stamp     *stamp.Stamp
	staleness evaluate.Staleness
}

type findings struct {
	candidates []candidate
	orphans    int
	// unread has a failure for each kind of run that could not be listed.
	unread []Change
}

func (p *pass) find(ctx context.Context) (*findings, error) {
	modes, err := evaluate.NewCluster(p.Client, p.Namespace).OptedIn(ctx, p.Stamper)
	if errors.Is(err, evaluate.ErrNamespaceUnread) && !p.StaleOnly {
		modes = map[string]stamp.Mode{p.Namespace: stamp.ModeOn}
		err = nil // the webhook knows
	}
	found := &findings{}
	if err == nil {
		err = p.scanPods(ctx, found, modes)
	}
	if err == nil && p.Runs {
		err = p.scanRuns(ctx, found, modes)
	}
	return found, err
}

// scanPods takes, outside the namespaces that have opted in, only labelled pods.
func (p *pass) scanPods(ctx context.Context, found *findings, modes map[string]stamp.Mode) (err error) {
	if evaluate.AreMuchOfCluster(ctx, p.Client, len(modes)) {
		q := kube.Query{Kind: owners.Pod, Form: kube.Whole, LabelSelector: p.Selector}
		return kube.Each(ctx, p.Client, q, func(pod *corev1.Pod) error {
			_, isLabelled := pod.Labels[stamp.ReapLabel]
			if isLabelled || modes[pod.Namespace] != stamp.ModeOff {
				p.consider(found, owners.Pod, pod, modes[pod.Namespace])
			}
			return nil
		})
	}
	if _, optedIn := modes[p.Namespace]; !optedIn {
		err = p.scan(ctx, found, p.Namespace, stamp.ModeOff, modes)
	}
	for _, namespace := range slices.Sorted(maps.Keys(modes)) {
		if err == nil {
			err = p.scan(ctx, found, namespace, modes[namespace], nil)
		}
	}
	return err
}

func (p *pass) scan(ctx context.Context, found *findings, namespace string, mode stamp.Mode, except map[string]stamp.Mode) error {
	q := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: namespace, LabelSelector: p.Selector}
	if mode == stamp.ModeOff {
		q.LabelSelector = strings.TrimSuffix(stamp.ReapLabel+","+p.Selector, ",")
	}
	return kube.Each(ctx, p.Client, q, func(pod *corev1.Pod) error {
		if except[pod.Namespace] == stamp.ModeOff {
			p.consider(found, owners.Pod, pod, mode)
		}
		return nil
	})
}

func (p *pass) scanRuns(ctx context.Context, found *findings, modes map[string]stamp.Mode) error {
	q := kube.Query{Namespace: p.Namespace, LabelSelector: p.Selector}
	unread, err := p.Client.EachRun(ctx, q, func(kind stamp.Kind, run kube.Object) error {
		p.consider(found, kind, run, modes[run.GetNamespace()])
		return nil
	})
	for kind, cause := range unread {
		// Those who may not list a kind have none of it to restamp.
		if kube.Classify(cause) != kube.Forbidden {
			failure := Change{Kind: kind.GroupKind().Kind, Namespace: p.Namespace, Name: "*", Result: Failed, Detail: cause.Error()}
			found.unread = append(found.unread, failure)
		}
	}
	return err
}

func (p *pass) consider(found *findings, kind stamp.Kind, object kube.Object, mode stamp.Mode) {
	staleness := evaluate.StalenessOf(kind, object, p.Client.Rules(), mode)
	switch {
	case staleness == evaluate.LostOwner:
		found.orphans++
	case staleness.Stale(), staleness == evaluate.Live && !p.StaleOnly:
		s, _ := stamp.Read(kind, object)
		found.candidates = append(found.candidates, candidate{Stamped: kube.StampedOf(kind, object), stamp: s, staleness: staleness})
	}
}
