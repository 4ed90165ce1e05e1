// Package restamp asks the webhook for new stamps on existing pods and runs. It resolves
// nothing itself: it sets a pod's label to "refresh", and the webhook does the rest.
package restamp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/webhook"
)

const (
	workers = 8
	// maxUnreachable is how many calls in a row may miss the webhook before the pass gives up.
	maxUnreachable = 2 * workers
)

// pass goes over the pods once.
type pass struct {
	Client *kube.Client
	// Stamper tells which namespaces have opted in, and needs no Lookup.
	Stamper *webhook.Stamper
	// Namespace is empty for all namespaces.
	Namespace string
	Selector  string
	// StaleOnly leaves the pods that have a live stamp alone.
	StaleOnly bool
	// Confirm changes the pods. Without it, each request is a server-side dry run.
	Confirm bool
	// Runs covers the runs too.
	Runs     bool
	Progress *output.Progress
}

// Run goes on past a pod that fails. With an error, the report is partial.
func (p *pass) Run(ctx context.Context) (Report, error) {
	defer p.Progress.Clear()
	found, err := p.find(ctx)
	if err != nil {
		return Report{}, err
	}
	report := Report{Orphans: found.orphans, Changes: found.unread, runs: p.Runs}
	if err := p.checkWebhook(ctx, found.candidates); err != nil {
		return report, err
	}
	changes := make([]Change, len(found.candidates))
	err = p.refreshAll(ctx, found.candidates, changes)
	for _, c := range changes {
		switch c.Result {
		case "":
		case unchanged:
			report.Unchanged++
		case gone:
			report.Gone++
		default:
			report.Changes = append(report.Changes, c)
		}
	}
	slices.SortFunc(report.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return report, err
}

// checkWebhook makes sure that nothing is left with the label "refresh". Pods and runs have entries of their own.
func (p *pass) checkWebhook(ctx context.Context, candidates []candidate) error {
	if !p.Confirm {
		return nil
	}
	tries := map[bool]int{}
	for _, c := range candidates {
		isPod := c.Kind == owners.Pod
		if tries[isPod] >= workers {
			continue
		}
		_, err := p.Client.Restamp(ctx, c.Stamped, true)
		switch {
		case errors.Is(err, kube.ErrNoWebhook):
			return err
		case err == nil:
			tries[isPod] = workers
		default:
			tries[isPod]++
		}
	}
	return nil
}

func (p *pass) refreshAll(ctx context.Context, pods []candidate, changes []Change) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	requests, cancel := kube.Draining(ctx)
	defer cancel()
	var done, unreachable atomic.Int32
	for i := range pods {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			after, err := p.Client.Restamp(requests, pods[i].Stamped, !p.Confirm)
			p.Progress.Show("Restamping pods", int(done.Add(1)), len(pods))
			if errors.Is(err, kube.ErrNoWebhook) {
				return err
			}
			if kube.WebhookMayBeDown(err) {
				unreachable.Add(1)
			} else {
				unreachable.Store(0)
			}
			if err != nil && unreachable.Load() >= maxUnreachable {
				return fmt.Errorf("a webhook is down: %w", err)
			}
			changes[i] = pods[i].change(after, err)
			return nil
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
