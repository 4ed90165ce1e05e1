package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

type answer interface {
	*api.Records | api.Health | *report.Report | []archive.Event | *logtext.Excerpt
}

func sendJSON[T answer](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}

// health names the bucket, nodes and other namespaces only to those who may list pods cluster-wide.
func (r *request) health(w http.ResponseWriter) error {
	health := r.Health(r.Context())
	if _, err := r.held("", listPods); err == nil {
		return sendJSON(w, health)
	}
	if health.BucketFault != "" {
		health.BucketFault = "the bucket failed; the archiver's log says why"
	}
	health.OverdueNodes = nil
	if health.Volume != nil {
		health.Volume.OverShare = nil
	}
	return sendJSON(w, health)
}

func (r *request) list(w http.ResponseWriter) error {
	by := listPods
	var err error
	if r.PathValue("name") != "" {
		by, err = r.held(r.namespace, getPod, listPods, getLog)
	}
	if err != nil {
		return err
	}
	folders, err := r.visible(r.allOf(by))
	if err != nil {
		return err
	}
	if by == getLog {
		r.query.Selector = labels.Everything()
	}
	found, err := r.Store.Search(r.Context(), folders, &r.query)
	if err != nil {
		return err
	}
	if by == getLog {
		// One who may read only its logs learns no more of the pod than finding those takes.
		for _, record := range found.Items {
			record.Labels = nil
			record.Owners = nil
			record.Node = ""
			record.Message = ""
			record.Cause = ""
			record.Waiting = nil
			for _, logs := range [][]archive.Log{record.Logs, record.EarlierLogs} {
				for i := range logs {
					logs[i].Message = ""
					if logs[i].State == archive.NeverStarted {
						logs[i].Cause = ""
					}
				}
			}
		}
	}
	return sendJSON(w, found)
}

var errNotArchived = httpError{http.StatusNotFound, "the archive does not have that"}

func (r *request) manifest(w http.ResponseWriter) error {
	record, err := r.record(getPod)
	if err != nil {
		return err
	}
	return r.send(w, record.Folder().Manifest(), "application/json")
}

// events takes the right to list them, beside that to read their pod or run.
func (r *request) events(w http.ResponseWriter) error {
	record, err := r.record(getPod, listPods)
	if err != nil {
		return err
	}
	namespaces, err := r.visible(r.allOf(listEvents))
	if err != nil {
		return err
	}
	if !slices.Contains(namespaces, archive.NamespaceFolder(record.Namespace, record.NamespaceUID)) {
		return httpError{http.StatusForbidden, "the Events of a deleted namespace take the right to list events cluster-wide"}
	}
	events, err := r.Store.Events(r.Context(), record)
	if errors.Is(err, store.ErrUnreadable) {
		return httpError{http.StatusUnprocessableEntity, "its stored Events are damaged"}
	}
	if err != nil {
		return err
	}
	return sendJSON(w, events)
}

// record finds the pod or run that the path names. A pod takes one of the rights.
func (r *request) record(rights ...right) (*archive.Record, error) {
	search := func() (*api.Records, error) {
		folders, err := r.visible(r.anyOf(rights...))
		if err != nil {
			return nil, err
		}
		return r.Store.Search(r.Context(), folders, &r.query)
	}
	if r.PathValue("kind") != "" {
		search = r.searchRuns
	}
	found, err := search()
	if err != nil {
		return nil, err
	}
	if len(found.Items) == 0 {
		return nil, errNotArchived
	}
	return found.Items[0], nil
}

func (r *request) send(w http.ResponseWriter, key, contentType string) error {
	body, err := r.Store.Read(r.Context(), key)
	if err != nil {
		return err
	}
	defer body.Close()
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(body.Size, 10))
	_, _ = io.Copy(w, body) // The client sees a short body by its length.
	return nil
}
