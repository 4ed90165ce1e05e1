package server

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/store"
)

// Search implements api.Reader.
func (s *service) Search(ctx context.Context, q api.Query) (*api.Records, error) {
	if q.NamesOnePod() {
		return s.searchByName(ctx, q)
	}
	return s.list(ctx, q)
}

// list takes the right to list pods, whatever the query.
func (s *service) list(ctx context.Context, q api.Query) (*api.Records, error) {
	q, err := q.ForPods()
	if err != nil {
		return nil, err
	}
	return s.searchInTurn(ctx, q, func(ctx context.Context, room int) (*store.Found, error) {
		return s.findPods(ctx, q, room, listPods)
	})
}

// searchByName takes any right to the pod.
func (s *service) searchByName(ctx context.Context, q api.Query) (*api.Records, error) {
	q, err := q.ForPods()
	if err != nil {
		return nil, err
	}
	var by right
	records, err := s.searchInTurn(ctx, q, func(ctx context.Context, room int) (_ *store.Found, err error) {
		by, err = s.guard(q).held(ctx, q.Namespace, getPod, listPods, getLog)
		if err != nil {
			return nil, err
		}
		if by == getLog {
			return s.findLogs(ctx, q, room)
		}
		return s.findPods(ctx, q, room, by)
	})
	if err == nil && by == getLog {
		// It could not count the holds of the pod's owners.
		for _, record := range records.Items {
			record.Expiry = nil
		}
	}
	return records, err
}

// findPods takes one of the rights.
func (s *service) findPods(ctx context.Context, q api.Query, room int, rights ...right) (*store.Found, error) {
	search := func(g guard) (*store.Found, error) {
		namespaces, err := g.visible(ctx, g.anyOf(rights...))
		if err != nil {
			return nil, err
		}
		return s.config.Store.Search(ctx, store.Selection{Namespaces: namespaces, Query: q}, room)
	}
	// A UID is also looked for in the deleted namespaces of the name. That takes a list, so it comes second.
	present := s.guard(q)
	present.query.UID = ""
	found, err := search(present)
	if err == nil && len(found.Items) == 0 && q.UID != "" {
		found, err = search(s.guard(q))
	}
	if err != nil {
		return nil, err
	}
	for _, pod := range found.Items {
		// Earlier releases stored none.
		pod.Culprit = diagnose.CulpritOf(pod.Record)
		pod.Signature = diagnose.SignatureOf(pod.Record)
	}
	return found, nil
}

// findLogs is for one who may read only a pod's logs, and who learns no more of the pod than finding those takes.
func (s *service) findLogs(ctx context.Context, q api.Query, room int) (*store.Found, error) {
	if err := s.guard(q).checkTraits(ctx); err != nil {
		return nil, err
	}
	found, err := s.findPods(ctx, withoutProbes(q), room, getLog)
	if err != nil {
		return nil, err
	}
	for _, pod := range found.Items {
		reduceToLogs(pod.Record)
	}
	return found, nil
}

// checkTraits is for a query that names a pod. Its traits would tell one who may read only its log where it ran, and why it failed.
func (g guard) checkTraits(ctx context.Context) error {
	if !g.query.HasTraits() {
		return nil
	}
	_, err := g.held(ctx, g.query.Namespace, listPods, getPod)
	return err
}

func reduceToLogs(record *archive.Record) {
	record.Labels = nil
	record.Owners = nil
	record.Node = ""
	record.Group = ""
	record.Message = ""
	record.Cause = ""
	record.Waiting = nil
	record.Culprit = nil
	record.Signature = ""
	record.Task = ""
	for _, logs := range [][]archive.Log{record.Logs, record.EarlierLogs} {
		for i := range logs {
			logs[i].Message = ""
			if logs[i].State == archive.NeverStarted {
				logs[i].Cause = ""
			}
		}
	}
}

// SearchRuns implements api.Reader.
func (s *service) SearchRuns(ctx context.Context, q api.Query) (*api.Records, error) {
	q, err := q.ForRuns()
	if err != nil {
		return nil, err
	}
	if q.HasTraits() {
		return s.siftRuns(ctx, q)
	}
	return s.searchInTurn(ctx, q, func(ctx context.Context, room int) (*store.Found, error) {
		found, err := s.findRuns(ctx, q, room)
		if err != nil {
			return nil, err
		}
		return found, s.diagnoseRuns(ctx, q, found, room)
	})
}

func (s *service) findRuns(ctx context.Context, q api.Query, room int) (*store.Found, error) {
	return s.findRunsExcept(ctx, q, room, nil)
}

func (s *service) findRunsExcept(ctx context.Context, q api.Query, room int, leftOut sets.Set[types.UID]) (*store.Found, error) {
	g := s.guard(q)
	namespaces, err := g.visibleForRuns(ctx)
	if err != nil {
		return nil, err
	}
	decisions := newRunDecisions(g)
	mayRead := decisions.visibility(ctx)
	isWanted := func(run *archive.Record) bool { return !leftOut.Has(run.UID) && mayRead(run) }
	selection := store.Selection{Namespaces: namespaces, Runs: true, Query: q, Visible: isWanted}
	found, err := s.config.Store.Search(ctx, selection, room)
	if err != nil {
		return nil, err
	}
	return found, decisions.fault
}
