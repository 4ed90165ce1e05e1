package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

// Precedent takes the rights of a report, and counts as one does.
func (s *service) Precedent(ctx context.Context, q api.Query) (*api.Precedent, error) {
	q, err := q.ForPrecedent()
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.summary.plus(s.limits.maxSummed), func(ctx context.Context) (*api.Precedent, error) {
		g := s.guard(api.Query{Namespace: q.Namespace})
		namespaces, err := g.visible(ctx, g.allOf(listPods))
		if err != nil {
			return nil, err
		}
		answer, knows, err := s.precedentIn(ctx, q, namespaces)
		if err != nil || knows {
			return answer, err
		}
		all, err := s.guard(q).visible(ctx, g.allOf(listPods))
		all = slices.DeleteFunc(all, func(n archive.Namespace) bool { return slices.Contains(namespaces, n) })
		if err != nil || len(all) == 0 {
			return answer, err
		}
		former, knows, err := s.precedentIn(ctx, q, all)
		if knows {
			return former, err
		}
		return answer, err
	})
}

func (s *service) precedentIn(ctx context.Context, q api.Query, namespaces []archive.Namespace) (*api.Precedent, bool, error) {
	now := time.Now()
	scan := &reportScan{
		store: s.config.Store, builder: report.NewBuilder(s.config.Rules, report.Options{Until: now, Workload: q.Workload}), until: now,
		room: s.limits.maxSummed, maxRoom: s.limits.maxSummed, grow: func(int) bool { return true },
	}
	decisions := newRunDecisions(s.guard(q))
	runs := store.Selection{Namespaces: namespaces, Runs: true, Visible: decisions.visibility(ctx)}
	err := scan.add(ctx, roomForRuns(scan.maxRoom), runs, scan.builder.Add)
	err = errors.Join(err, decisions.fault, scan.add(ctx, scan.maxRoom, store.Selection{Namespaces: namespaces}, scan.builder.Add))
	p := scan.builder.Precedent(report.Subject{Workload: q.Workload, Signature: q.Signature, UID: q.UID, FinishedAt: q.Until}, s.config.IsRunning)
	return &api.Precedent{Seen: p.Seen, HasSubject: p.HasSubject, LastSuccess: p.LastSuccess, StoppedShort: scan.stoppedShort()}, p.KnowsSubject, err
}
