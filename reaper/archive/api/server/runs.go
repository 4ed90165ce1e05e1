package server

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// rightsOn returns those of which one lets the caller read a run of any of some kinds.
func (r *request) rightsOn(kinds ...stamp.Kind) (rights []right) {
	for _, kind := range kinds {
		rule := r.Rules.Rule(kind)
		if rule == nil {
			continue
		}
		rights = append(rights, right{verb: "list", GroupResource: rule.Resource()})
		if r.query.Name != "" {
			rights = append(rights, right{verb: "get", GroupResource: rule.Resource()})
		}
	}
	return rights
}

// runCollections lets a query see only the runs that the caller may read. After the search, failed says whether that could be found out.
func (r *request) runCollections() (collections []archive.Folder, failed func() error, err error) {
	kinds := r.Rules.RunKinds()
	// A refusal names the last right, and Jobs are the kind that every cluster has.
	kinds = append(slices.DeleteFunc(slices.Clone(kinds), func(kind stamp.Kind) bool { return kind == owners.Job }), owners.Job)
	gate := slices.Concat([]right{listPods}, r.rightsOn(kinds...))
	switch word, _, _ := strings.Cut(r.query.Name, "/"); {
	case word != "":
		gate = r.rightsOn(slices.DeleteFunc(kinds, func(kind stamp.Kind) bool { return !strings.EqualFold(kind.GroupKind().Kind, word) })...)
	case r.namespace == "":
		// Asking for each kind in each namespace would take thousands of requests.
		gate = slices.Concat([]right{listPods}, r.rightsOn(owners.Job))
	}
	if len(gate) == 0 {
		return nil, nil, httpError{http.StatusBadRequest, "the archiver knows no such kind of run"}
	}
	namespaces, err := r.visible(r.anyOf(gate...))
	collections, failed = r.runsIn(namespaces)
	return collections, failed, err
}

func (r *request) runsIn(namespaces []archive.Folder) (collections []archive.Folder, failed func() error) {
	for _, namespace := range namespaces {
		collections = append(collections, namespace.Runs())
	}
	decisions := &runDecisions{request: r, known: map[kindIn]bool{}}
	r.query.Visible = decisions.isVisible
	return collections, func() error { return decisions.fault }
}

// runDecisions asks once for each kind in each namespace, within one request.
type runDecisions struct {
	*request
	mu    sync.Mutex
	known map[kindIn]bool
	fault error
}

// kindIn has no collection for the whole cluster.
type kindIn struct {
	kind       stamp.Kind
	collection archive.Folder
}

func (d *runDecisions) isVisible(record *archive.Record) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	rights := d.rightsOn(record.Kind)
	if len(rights) == 0 {
		return false
	}
	everywhere := d.decide(kindIn{kind: record.Kind}, func() error { return d.anyOf(rights...)("") })
	return everywhere || d.decide(kindIn{record.Kind, record.Collection()}, func() error {
		present, err := d.present(record.Namespace)
		if err == nil && !slices.Contains(present, archive.NamespaceFolder(record.Namespace, record.NamespaceUID)) {
			return httpError{http.StatusForbidden, "the namespace has gone"}
		}
		if err != nil {
			return err
		}
		return d.anyOf(rights...)(record.Namespace)
	})
}

func (d *runDecisions) decide(key kindIn, ask func() error) bool {
	allowed, asked := d.known[key]
	if !asked {
		err := ask()
		allowed = err == nil
		d.known[key] = allowed
		d.fault = errors.Join(d.fault, unlessRefusal(err))
	}
	return allowed
}

func (r *request) searchRuns() (*api.Records, error) {
	collections, failed, err := r.runCollections()
	if err != nil {
		return nil, err
	}
	found, err := r.Store.Search(r.Context(), collections, &r.query)
	if err != nil {
		return nil, err
	}
	return found, failed()
}

func (r *request) listRuns(w http.ResponseWriter) error {
	found, err := r.searchRuns()
	if err != nil {
		return err
	}
	return sendJSON(w, found)
}
