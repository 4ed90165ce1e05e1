package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

const reportTime = 90 * time.Second

// Report leaves out the records of runs that the caller may not list, and then goes by their pods.
func (s *service) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	q, err := q.ForReport()
	if err != nil {
		return nil, err
	}
	var sums *report.Report
	err = s.sumInTurn(ctx, 0, func(ctx context.Context, room *allowance) (_ int, err error) {
		sums, err = s.sumUp(ctx, q, room)
		if err != nil {
			return 0, err
		}
		return sums.Bytes(), nil
	})
	return sums, err
}

func (s *service) sumUp(ctx context.Context, q api.Query, room *allowance) (*report.Report, error) {
	g := s.guard(q)
	namespaces, err := g.visible(ctx, g.allOf(listPods))
	if err != nil {
		return nil, err
	}
	quotable, err := s.quotable(ctx, q, namespaces)
	if err != nil {
		return nil, err
	}
	options := report.Options{
		Since: q.Since, Until: cmp.Or(q.Until, time.Now()), ByNamespace: q.Namespace == clusterWide, By: q.By, Quotable: quotable,
		Workload: q.Workload, Periods: q.Periods, Latest: q.Latest, LatestFailed: q.LatestFailed,
	}
	sums := &reportScan{store: s.config.Store, builder: report.NewBuilder(s.config.Rules, options), until: options.Until, room: room}
	budget, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	// A later record shows that a run had not ended by then.
	ofRuns := q
	ofRuns.Until = time.Time{}
	decisions := newRunDecisions(g)
	runs := store.Selection{Namespaces: namespaces, Runs: true, Query: ofRuns, Visible: decisions.visibility(ctx)}
	if options.NeedsRuns() {
		err = sums.add(budget, roomForRuns(room.most), runs, sums.builder.Add)
	}
	if err := errors.Join(err, decisions.fault); err != nil {
		return nil, err
	}
	if err := sums.add(budget, room.most, store.Selection{Namespaces: namespaces, Query: q}, sums.builder.Add); err != nil {
		return nil, err
	}
	for _, outside := range culpritsOutside(q, sums.builder) {
		if err := sums.add(budget, room.most, store.Selection{Namespaces: namespaces, Query: outside}, sums.builder.AddToFailed); err != nil {
			return nil, err
		}
	}
	result := sums.builder.Report(s.config.IsRunning)
	result.StoppedShort = sums.stoppedShort()
	result.Unreadable = sums.unreadable
	return result, nil
}

// culpritsOutside selects the pods that ended before or after a report's time, and whose failed run may have ended in it.
func culpritsOutside(q api.Query, builder *report.Builder) (queries []api.Query) {
	if q.By == report.ByNode {
		return nil
	}
	from, to, exists := builder.FailedSpan()
	if exists && from.Unix() < q.Since.Unix() {
		before := q
		before.Since = from
		before.Until = q.Since.Add(-time.Second)
		queries = append(queries, before)
	}
	if exists && !q.Until.IsZero() && to.Add(podsOutlastRun).After(q.Until) {
		after := q
		after.Since = q.Until.Add(time.Second)
		after.Until = to.Add(podsOutlastRun)
		queries = append(queries, after)
	}
	return queries
}

// roomForRuns leaves some for their pods, which have the causes.
func roomForRuns(room int) int { return room * 4 / 5 }

// reportScan gives records to a builder, and notes what it had to leave out.
type reportScan struct {
	store   *store.Store
	builder *report.Builder
	until   time.Time
	room    *allowance

	// lacksBefore is zero while nothing has been left out.
	lacksBefore time.Time
	unreadable  int
}

// add stops once the builder takes limit bytes. It does not fail for that, or if the time runs out.
func (r *reportScan) add(ctx context.Context, limit int, selection store.Selection, take func(*archive.Record)) error {
	var isFull, isOutgrown bool
	reached := r.until
	unreadable, err := r.store.Scan(ctx, selection, func(record *store.Saved) bool {
		reached = record.FinishedAt
		isFull = r.builder.Bytes() >= limit
		if isFull {
			return false
		}
		take(record.Record)
		isOutgrown = !r.room.covers(r.builder.Bytes())
		return !isOutgrown
	})
	r.unreadable += unreadable
	outOfTime := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	switch {
	case isOutgrown:
		return errOutgrown
	case !outOfTime && !isFull:
		return err
	}
	if before := selection.Reached(reached); before.After(r.lacksBefore) {
		r.lacksBefore = before
	}
	return nil
}

func (r *reportScan) stoppedShort() string {
	if r.lacksBefore.IsZero() {
		return ""
	}
	return fmt.Sprintf("a report may take %d MiB and %s; it lacks some runs or pods from before %s",
		r.room.most>>20, reportTime, r.lacksBefore.UTC().Format(time.RFC3339))
}
