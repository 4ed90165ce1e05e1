package server

import (
	"cmp"
	"context"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

const (
	// maxWorkloads bounds the rows of one namespace. Any further ones are summed up as otherWorkloads, as are runs that the caller
	// may not read.
	maxWorkloads   = 10_000
	otherWorkloads = "(others)"
)

// Usage implements api.Keeper. It takes the right to list pods, and reads no copy.
func (s *service) Usage(ctx context.Context, q api.Query) (*api.Usage, error) {
	if err := q.RefuseTraits("a usage"); err != nil {
		return nil, err
	}
	q, err := api.Query{Namespace: q.Namespace}.ForPods()
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.tending, func(ctx context.Context) (*api.Usage, error) {
		g := s.guard(q)
		namespaces, err := g.visible(ctx, g.anyOf(listPods))
		if err != nil {
			return nil, err
		}
		terms, err := s.config.termsOf(ctx, namespaces)
		if err != nil {
			return nil, err
		}
		usage := &api.Usage{Items: []api.UsageRow{}}
		if q.Namespace == clusterWide {
			err = s.sumNamespaces(ctx, usage, namespaces, terms)
		} else {
			err = s.sumWorkloads(ctx, usage, g, terms)
		}
		slices.SortFunc(usage.Items, func(a, b api.UsageRow) int {
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
		})
		return usage, err
	})
}

func usageRow(namespace archive.Namespace, terms store.Terms, sum store.Sum) api.UsageRow {
	row := api.UsageRow{
		Namespace: namespace.Name, NamespaceUID: namespace.UID, Deleted: terms.Setting.IsGone,
		Copies: sum.Copies, Bytes: sum.Bytes, Oldest: sum.Oldest, Retention: terms.Applied(), Fault: terms.Fault(),
	}
	if terms.IsWaiting() {
		row.Waiting = terms.Setting.Retention
	}
	return row
}

func (s *service) sumNamespaces(
	ctx context.Context, usage *api.Usage, namespaces []archive.Namespace, terms map[archive.Namespace]store.Terms,
) error {
	sums, err := s.config.Store.Sums(ctx, namespaces)
	for namespace, sum := range sums {
		if sum.Copies > 0 || sum.Bytes > 0 {
			usage.Items = append(usage.Items, usageRow(namespace, terms[namespace], sum))
		}
	}
	return err
}

type workloadSum struct {
	store.Sum
	held int
}

func (s *service) sumWorkloads(ctx context.Context, usage *api.Usage, g guard, terms map[archive.Namespace]store.Terms) error {
	decisions := newRunDecisions(g)
	mayRead := decisions.visibility(ctx)
	now := s.config.Store.Now()
	for namespace, own := range terms {
		sums := map[string]workloadSum{}
		selection := store.Selection{Namespaces: []archive.Namespace{namespace}, Both: true, Query: g.query}
		unreadable, err := s.config.Store.Scan(ctx, selection, func(saved *store.Saved) bool {
			workload := report.WorkloadOf(saved.Record, s.config.Rules)
			_, isKnown := sums[workload]
			isHidden := saved.IsRun() && !mayRead(saved.Record)
			if isHidden || (!isKnown && len(sums) >= maxWorkloads) {
				workload = otherWorkloads
			}
			sum := sums[workload]
			sum.Add(saved.Sum())
			if own.Ledger.HoldOn(saved.Record).Active(now) {
				sum.held += saved.Sum().Copies
			}
			sums[workload] = sum
			return true
		})
		if err != nil {
			return err
		}
		usage.Unreadable += unreadable
		for workload, sum := range sums {
			row := usageRow(namespace, own, sum.Sum)
			row.Workload = workload
			row.Held = sum.held
			usage.Items = append(usage.Items, row)
		}
	}
	return decisions.fault
}
