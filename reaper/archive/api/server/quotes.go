package server

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// quotable returns those of some namespaces whose logs the caller may read, and so their failing lines.
// A right to one pod's log counts only for a query that names that pod.
func (s *service) quotable(ctx context.Context, q api.Query, among []archive.Namespace) (sets.Set[archive.Namespace], error) {
	if len(among) == 0 {
		return nil, nil
	}
	asked := api.Query{Namespace: q.Namespace, UID: q.UID}
	if q.Kind == "" {
		asked.Name = q.Name
	}
	g := s.guard(asked)
	readable, err := g.visibleAmong(ctx, g.allOf(getLog), among)
	return sets.New(readable...), unlessForbidden(err)
}

// withholdQuotes takes the failing lines out of the records whose logs the caller may not read.
func (s *service) withholdQuotes(ctx context.Context, q api.Query, found *store.Found) error {
	quoting := sets.New[archive.Namespace]()
	for _, item := range found.Items {
		if item.FailingLine != nil {
			quoting.Insert(item.Object().In())
		}
	}
	readable, err := s.quotable(ctx, q, quoting.UnsortedList())
	for _, item := range found.Items {
		if !readable.Has(item.Object().In()) {
			item.FailingLine = nil
		}
	}
	return err
}
