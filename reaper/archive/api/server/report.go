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

const (
	reportTime = 90 * time.Second
	// reportStep is the memory that a report starts with, and by which it grows.
	reportStep = 1 << 20
)

var errOutgrown = errors.New("the report needs more memory than is free")

// Report leaves out the records of runs that the caller may not list, and then goes by their pods.
func (s *service) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	q, err := q.ForReport()
	if err != nil {
		return nil, err
	}
	// Most reports are small. One that cannot grow gives up what it has, and waits for all that it may need.
	sums, err := s.reportWithin(ctx, q, min(reportStep, s.limits.maxSummed))
	if errors.Is(err, errOutgrown) {
		sums, err = s.reportWithin(ctx, q, s.limits.maxSummed)
	}
	return sums, s.config.hide(err, s.path)
}

func (s *service) reportWithin(ctx context.Context, q api.Query, room int) (*report.Report, error) {
	t, err := s.begin(ctx, s.limits.summary.plus(room))
	if err != nil {
		return nil, err
	}
	options := report.Options{
		Since: q.Since, Until: cmp.Or(q.Until, time.Now()), ByNamespace: q.Namespace == clusterWide,
		Workload: q.Workload, Periods: q.Periods, Latest: q.Latest, LatestFailed: q.LatestFailed,
	}
	scan := &reportScan{
		store: s.config.Store, builder: report.NewBuilder(s.config.Rules, options), until: options.Until,
		room: room, maxRoom: s.limits.maxSummed,
		grow: func(room int) bool { return t.share.Grow(s.limits.summary.bytes + room) },
	}
	sums, err := s.sumUp(t.ctx, q, scan)
	if err != nil {
		t.end()
		return nil, err
	}
	s.finish(t, sums.Bytes())
	return sums, nil
}

func (s *service) sumUp(ctx context.Context, q api.Query, sums *reportScan) (*report.Report, error) {
	g := s.guard(q)
	namespaces, err := g.visible(ctx, g.allOf(listPods))
	if err != nil {
		return nil, err
	}
	budget, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	// A later record shows that a run had not ended by then.
	ofRuns := q
	ofRuns.Until = time.Time{}
	decisions := newRunDecisions(g)
	runs := store.Selection{Namespaces: namespaces, Runs: true, Query: ofRuns, Visible: decisions.visibility(ctx)}
	err = sums.add(budget, roomForRuns(sums.maxRoom), runs, sums.builder.Add)
	if err := errors.Join(err, decisions.fault); err != nil {
		return nil, err
	}
	if err := sums.add(budget, sums.maxRoom, store.Selection{Namespaces: namespaces, Query: q}, sums.builder.Add); err != nil {
		return nil, err
	}
	for _, outside := range culpritsOutside(q, sums.builder) {
		if err := sums.add(budget, sums.maxRoom, store.Selection{Namespaces: namespaces, Query: outside}, sums.builder.AddToFailed); err != nil {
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
	// room is the memory that the builder has now. grow asks for more.
	room, maxRoom int
	grow          func(room int) bool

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
		isOutgrown = !r.makeRoom()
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

// makeRoom reports whether the builder has the memory that it takes.
func (r *reportScan) makeRoom() bool {
	if r.builder.Bytes() <= r.room {
		return true
	}
	r.room = min(r.room+reportStep, r.maxRoom)
	return r.grow(r.room)
}

func (r *reportScan) stoppedShort() string {
	if r.lacksBefore.IsZero() {
		return ""
	}
	return fmt.Sprintf("a report may take %d MiB and %s; it lacks some runs or pods from before %s",
		r.maxRoom>>20, reportTime, r.lacksBefore.UTC().Format(time.RFC3339))
}
