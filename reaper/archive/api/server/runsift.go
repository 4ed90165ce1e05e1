package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

const (
	// pageRoom is for the runs that are sifted at once, and siftBytes for what is kept of their pods too.
	pageRoom  = 3 << 20
	siftBytes = pageRoom + 2*leastLineupRoom
	// siftTime lets a search say that it has stopped short, before its turn ends.
	siftTime = 25 * time.Second
)

// siftRuns is SearchRuns for a query with Traits, which no run's record has.
func (s *service) siftRuns(ctx context.Context, q api.Query) (*api.Records, error) {
	usual := min(roomFor(q.Limit)+siftBytes, s.limits.maxListed)
	return s.searchFrom(ctx, q, s.limits.listing, usual, func(ctx context.Context, room int) (*store.Found, error) {
		sift := &runSift{service: s, query: q, room: room - siftBytes, pageRoom: s.limits.pageRoom, edge: sets.New[types.UID]()}
		if err := sift.prepare(ctx); err != nil {
			return nil, err
		}
		budget, cancel := context.WithTimeout(ctx, s.limits.siftTime)
		defer cancel()
		err := sift.run(budget)
		if err != nil && sift.pages > 0 && errors.Is(budget.Err(), context.DeadlineExceeded) {
			sift.found.More = true
			return &sift.found, nil
		}
		return &sift.found, err
	})
}

// runSift reads the runs page by page, newest first, and keeps those whose pods give them the query's traits.
type runSift struct {
	service        *service
	query          api.Query
	room, pageRoom int
	// ofPods are the namespaces in which the caller may list those.
	ofPods []archive.Namespace

	found store.Found
	pages int
	// until is where the next page starts, and edge has the runs of that second which have been on one.
	until time.Time
	edge  sets.Set[types.UID]
}

func (r *runSift) prepare(ctx context.Context) (err error) {
	r.until = r.query.Until
	if r.query.Node == "" && len(r.query.EndedBy) == 0 {
		return nil
	}
	g := r.service.guard(api.Query{Namespace: r.query.Namespace, UID: r.query.UID})
	r.ofPods, err = g.visible(ctx, g.allOf(listPods))
	return err
}

func (r *runSift) run(ctx context.Context) error {
	for {
		page, err := r.nextPage(ctx)
		if err != nil {
			return err
		}
		// A search that is neither full nor out of room has given up.
		hasNext := page.More && (page.OutOfRoom || len(page.Items) == api.MaxLimit)
		if err := r.sift(ctx, page); err != nil {
			return err
		}
		r.pages++
		r.found.Unreadable = max(r.found.Unreadable, page.Unreadable)
		if !r.keep(page.Items) {
			return nil
		}
		if !hasNext {
			r.found.More = page.More
			return nil
		}
	}
}

func (r *runSift) nextPage(ctx context.Context) (*store.Found, error) {
	q := r.query
	q.Traits = api.Traits{}
	q.Until = r.until
	q.Limit = api.MaxLimit
	if r.query.Signature != "" && len(q.Outcomes) == 0 {
		q.Outcomes = []string{archive.Failed, archive.Disrupted, archive.Ended}
	}
	page, err := r.service.findRunsExcept(ctx, q, r.pageRoom, r.edge)
	if err != nil {
		return nil, err
	}
	for _, run := range page.Items {
		if run.FinishedAt.Unix() != r.until.Unix() {
			r.until = run.FinishedAt
			r.edge.Clear()
		}
		r.edge.Insert(run.UID)
	}
	return page, nil
}

// sift leaves in a page the runs that match, with their diagnosis.
func (r *runSift) sift(ctx context.Context, page *store.Found) error {
	if r.query.Node != "" || len(r.query.EndedBy) > 0 {
		pods := lineupScan{store: r.service.config.Store, namespaces: r.ofPods}
		matching, err := pods.having(ctx, page.Records().Items, api.Traits{Node: r.query.Node, EndedBy: r.query.EndedBy})
		if err != nil {
			return err
		}
		page.Items = slices.DeleteFunc(page.Items, func(run *store.Saved) bool { return !matching.Has(run.UID) })
	}
	if err := r.service.diagnoseRuns(ctx, r.query, page, page.Bytes+leastLineupRoom); err != nil {
		return err
	}
	if r.query.Signature != "" {
		page.Items = slices.DeleteFunc(page.Items, func(run *store.Saved) bool { return run.Signature != r.query.Signature })
	}
	return nil
}

// keep reports whether all have fitted.
func (r *runSift) keep(runs []*store.Saved) bool {
	for _, run := range runs {
		// A run that was tried again can have rows at two times, until its copies have been joined.
		if slices.ContainsFunc(r.found.Items, func(other *store.Saved) bool { return other.UID == run.UID }) {
			continue
		}
		if !r.found.Append(run, r.query.Limit, r.room) {
			return false
		}
	}
	return true
}
