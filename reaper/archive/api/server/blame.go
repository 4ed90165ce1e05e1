package server

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// podsOutlastRun is how long after a failed run a report looks for its pods. Tekton leaves one that is stuck to its deadline.
	podsOutlastRun = 24 * time.Hour
	// leastLineupRoom is for the pods of runs whose own records have taken all of a search's room.
	leastLineupRoom = 512 << 10
)

// diagnoseRuns completes the records of runs from those of their pods, where the caller may list these.
// That is done on reading, since a run is often saved before its last pods, and by another replica.
func (s *service) diagnoseRuns(ctx context.Context, q api.Query, found *store.Found, room int) error {
	var runs []*archive.Record
	among := sets.New[archive.Namespace]()
	for _, item := range found.Items {
		if item.Outcome != archive.Succeeded {
			runs = append(runs, item.Record)
			among.Insert(item.Object().In())
		}
	}
	if len(runs) == 0 {
		return nil
	}
	g := s.guard(api.Query{Namespace: q.Namespace, UID: q.UID})
	namespaces, err := g.visibleAmong(ctx, g.allOf(listPods), among.UnsortedList())
	if err := unlessForbidden(err); err != nil {
		return err
	}
	scan := lineupScan{store: s.config.Store, namespaces: namespaces, room: max(room-found.Bytes, leastLineupRoom)}
	err = scan.complete(ctx, runs)
	for _, run := range runs {
		// Its pods may give it another signature.
		if err != nil || !slices.Contains(namespaces, run.Object().In()) {
			run.Signature = ""
		}
	}
	if q.Name != "" {
		// A name needs no index, so the run's own cause must do while that cannot be read.
		return ctx.Err()
	}
	return err
}

// lineupScan finds the pods of many runs in one pass over the index.
type lineupScan struct {
	store      *store.Store
	namespaces []archive.Namespace
	room       int
}

// complete takes the runs in halves while their pods need too much room. One run alone is judged by its newest.
func (l lineupScan) complete(ctx context.Context, runs []*archive.Record) error {
	lineups, isWhole, err := l.gather(ctx, runs)
	if err != nil {
		return err
	}
	if isWhole || len(runs) == 1 {
		for i, run := range runs {
			lineups[i].Complete(run)
		}
		return nil
	}
	if err := l.complete(ctx, runs[:len(runs)/2]); err != nil {
		return err
	}
	return l.complete(ctx, runs[len(runs)/2:])
}

func (l lineupScan) gather(ctx context.Context, runs []*archive.Record) (lineups []diagnose.Lineup, isWhole bool, err error) {
	lineups = make([]diagnose.Lineup, len(runs))
	used := 0
	err = l.eachPod(ctx, runs, api.Traits{}, func(run int, pod *archive.Record) bool {
		used += lineups[run].Add(pod)
		return used <= l.room
	})
	return lineups, used <= l.room, err
}

// having returns the runs that have a pod with some traits.
func (l lineupScan) having(ctx context.Context, runs []*archive.Record, traits api.Traits) (sets.Set[types.UID], error) {
	found := sets.New[types.UID]()
	if len(runs) == 0 {
		return found, nil
	}
	return found, l.eachPod(ctx, runs, traits, func(run int, _ *archive.Record) bool {
		found.Insert(runs[run].UID)
		return found.Len() < len(runs)
	})
}

// eachPod visits those with some traits, and gives the index of their run, until visit returns false.
func (l lineupScan) eachPod(ctx context.Context, runs []*archive.Record, traits api.Traits, visit func(int, *archive.Record) bool) error {
	selection := l.selectPodsOf(runs)
	if len(selection.Namespaces) == 0 {
		return nil
	}
	selection.Query.Traits = traits
	named := map[stamp.Ref][]int{}
	for i, run := range runs {
		name := stamp.Ref{Kind: run.Kind, Name: run.Name}
		named[name] = append(named[name], i)
	}
	goOn := true
	_, err := l.store.Scan(ctx, selection, func(pod *store.Saved) bool {
		for _, owner := range pod.Owners {
			for _, i := range named[stamp.Ref{Kind: owner.Kind, Name: owner.Name}] {
				if pod.NamespaceUID == runs[i].NamespaceUID && diagnose.IsUnder(pod.Owners, pod.CreatedAt, runs[i]) {
					goOn = visit(i, pod.Record)
				}
			}
		}
		return goOn
	})
	return err
}

func (l lineupScan) selectPodsOf(runs []*archive.Record) store.Selection {
	selection := store.Selection{Query: api.Query{Since: runs[0].CreatedAt}}
	wanted := map[archive.Namespace]bool{}
	for _, run := range runs {
		wanted[run.Object().In()] = true
		selection.Under = append(selection.Under, run.Ref())
		selection.Query.Since = slices.MinFunc([]time.Time{selection.Query.Since, run.CreatedAt, run.FinishedAt}, time.Time.Compare)
	}
	selection.Namespaces = slices.DeleteFunc(slices.Clone(l.namespaces), func(n archive.Namespace) bool { return !wanted[n] })
	if len(runs) == 1 {
		// The listings that lack one owner need not be read.
		selection.Query.Owner = runs[0].Ref().String()
	}
	return selection
}
