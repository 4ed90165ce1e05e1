package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// rightsOn returns those of which one lets the user read a run of any of some kinds.
func (g guard) rightsOn(kinds ...stamp.Kind) (rights []right) {
	for _, kind := range kinds {
		rule := g.config.Rules.Rule(kind)
		if rule == nil {
			continue
		}
		rights = append(rights, right{verb: "list", GroupResource: rule.Resource()})
		if g.query.Name != "" {
			rights = append(rights, right{verb: "get", GroupResource: rule.Resource()})
		}
	}
	return rights
}

// visibleForRuns returns the namespaces in which the user may look for runs. runDecisions says which of those they may see.
func (g guard) visibleForRuns(ctx context.Context) ([]archive.Namespace, error) {
	// A refusal names the last right, and Jobs are the kind that every cluster has.
	kinds := slices.DeleteFunc(slices.Clone(g.config.Rules.RunKinds()), func(kind stamp.Kind) bool { return kind == owners.Job })
	kinds = append(kinds, owners.Job)
	var gate []right
	switch {
	case g.query.Kind != "":
		isAnother := func(kind stamp.Kind) bool { return !strings.EqualFold(kind.GroupKind().Kind, g.query.Kind) }
		gate = g.rightsOn(slices.DeleteFunc(kinds, isAnother)...)
	case g.query.Namespace == clusterWide:
		// Asking for each kind in each namespace would take thousands of requests.
		gate = slices.Concat([]right{listPods}, g.rightsOn(owners.Job))
	default:
		gate = slices.Concat([]right{listPods}, g.rightsOn(kinds...))
	}
	if len(gate) == 0 {
		return nil, refuse(http.StatusBadRequest, "the archiver knows no such kind of run")
	}
	return g.visible(ctx, g.anyOf(gate...))
}

// runDecisions asks once for each kind in each namespace, within one request.
type runDecisions struct {
	guard guard
	mu    sync.Mutex
	known map[kindIn]bool
	// fault has the questions that got no answer. It is to be read after the search.
	fault error
}

// kindIn has no namespace for the whole cluster.
type kindIn struct {
	kind      stamp.Kind
	namespace archive.Namespace
}

func newRunDecisions(g guard) *runDecisions { return &runDecisions{guard: g, known: map[kindIn]bool{}} }

// visibility lets a search see only the runs that the user may read.
func (d *runDecisions) visibility(ctx context.Context) store.Visibility {
	return func(run *archive.Record) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		rights := d.guard.rightsOn(run.Kind)
		if len(rights) == 0 {
			return false
		}
		allowed := d.guard.anyOf(rights...)
		everywhere := d.decide(kindIn{kind: run.Kind}, func() error { return allowed(ctx, clusterWide) })
		if everywhere {
			return true
		}
		return d.decide(kindIn{run.Kind, run.Object().In()}, func() error { return d.checkNamespaceOf(ctx, run, allowed) })
	}
}

// checkNamespaceOf does not count a right in a later namespace of the same name.
func (d *runDecisions) checkNamespaceOf(ctx context.Context, run *archive.Record, allowed check) error {
	present, err := d.guard.config.present(ctx, run.Namespace)
	if err != nil {
		return err
	}
	if !slices.Contains(present, run.Object().In()) {
		return refuse(http.StatusForbidden, "the namespace has gone")
	}
	return allowed(ctx, run.Namespace)
}

func (d *runDecisions) decide(key kindIn, ask func() error) bool {
	allowed, asked := d.known[key]
	if !asked {
		err := ask()
		allowed = err == nil
		d.known[key] = allowed
		d.fault = errors.Join(d.fault, unlessForbidden(err))
	}
	return allowed
}
