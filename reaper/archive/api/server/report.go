package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

// The budget of a report.
const (
	maxReported = 150_000
	reportTime  = 90 * time.Second
)

// Report leaves out the records of runs that the caller may not list, and then goes by their pods.
func (s *service) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	q, err := q.ForReport()
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.summary, func(ctx context.Context) (*report.Report, error) { return s.sumUp(ctx, q) })
}

func (s *service) sumUp(ctx context.Context, q api.Query) (*report.Report, error) {
	options := report.Options{
		Since: q.Since, Until: cmp.Or(q.Until, time.Now()), ByNamespace: q.Namespace == clusterWide,
		Workload: q.Workload, Periods: q.Periods, Latest: q.Latest, LatestFailed: q.LatestFailed,
	}
	g := s.guard(q)
	namespaces, err := g.visible(ctx, g.allOf(listPods))
	if err != nil {
		return nil, err
	}
	budget, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	sums := &reportScan{store: s.config.Store, builder: report.NewBuilder(s.config.Rules), until: options.Until}
	// A later record shows that a run had not ended by then.
	ofRuns := q
	ofRuns.Until = time.Time{}
	decisions := newRunDecisions(g)
	err = sums.add(budget, "runs", store.Selection{Namespaces: namespaces, Runs: true, Query: ofRuns, Visible: decisions.visibility(ctx)})
	if err := errors.Join(err, decisions.fault); err != nil {
		return nil, err
	}
	if err := sums.add(budget, "pods", store.Selection{Namespaces: namespaces, Query: q}); err != nil {
		return nil, err
	}
	result := sums.builder.Report(options, s.config.IsRunning)
	result.StoppedShort = sums.stoppedShort
	result.Unreadable = sums.unreadable
	return result, nil
}

// reportScan gives records to a builder, and notes what it had to leave out.
type reportScan struct {
	store        *store.Store
	builder      *report.Builder
	until        time.Time
	stoppedShort string
	unreadable   int
}

// add does not fail if the budget runs out.
func (r *reportScan) add(ctx context.Context, what string, selection store.Selection) error {
	added := 0
	reached := r.until
	unreadable, err := r.store.Scan(ctx, selection, func(record *store.Saved) bool {
		r.builder.Add(record.Record)
		added++
		reached = record.FinishedAt
		return added < maxReported
	})
	r.unreadable += unreadable
	outOfTime := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if outOfTime || added == maxReported {
		r.stoppedShort = fmt.Sprintf("a report reads at most %d %s, for at most %s; it lacks some from before %s",
			maxReported, what, reportTime, selection.Reached(reached).UTC().Format(time.RFC3339))
		return nil
	}
	return err
}
