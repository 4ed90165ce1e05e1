package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// queryFor takes only a record's names. The rest is the caller's word, so the record is looked up again.
func queryFor(r *archive.Record) api.Query {
	return api.Query{Namespace: r.Namespace, Kind: r.Kind.GroupKind().Kind, Name: r.Name, UID: r.UID}
}

// forObject validates a query for one pod or run.
func forObject(q api.Query) (api.Query, error) {
	switch {
	case q.HasTraits():
		return q, q.RefuseTraits("a request for one pod or run")
	case q.Namespace == "", q.Name == "", q.UID == "":
		return q, api.Invalid("a name")
	case q.Kind != "":
		return q.ForRuns()
	}
	return q.ForPods()
}

// record finds the pod or run that a query names. A pod takes one of the rights.
func (s *service) record(ctx context.Context, q api.Query, toPod ...right) (*store.Saved, error) {
	var found *store.Found
	var err error
	if q.Kind != "" {
		found, err = s.findRuns(ctx, q, smallRoom)
	} else {
		found, err = s.findPods(ctx, q, smallRoom, toPod...)
	}
	if err != nil {
		return nil, err
	}
	if len(found.Items) == 0 {
		return nil, errNotArchived
	}
	return found.Items[0], nil
}

// Manifest implements api.Reader.
func (s *service) Manifest(ctx context.Context, r *archive.Record) (json.RawMessage, error) {
	stored, err := s.openManifest(ctx, queryFor(r))
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	var manifest json.RawMessage
	err = json.NewDecoder(stored).Decode(&manifest)
	return manifest, err
}

func (s *service) openManifest(ctx context.Context, q api.Query) (*download, error) {
	q, err := forObject(q)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, s.limits.part, func(ctx context.Context) (*store.Object, error) {
		record, err := s.record(ctx, q, getPod)
		if err != nil {
			return nil, err
		}
		manifest, err := record.Manifest(ctx)
		if errors.Is(err, store.ErrUnreadable) {
			return nil, refuse(http.StatusUnprocessableEntity, "its stored manifest is damaged")
		}
		return store.ObjectOf(manifest), err
	})
}

// Events implements api.Reader.
func (s *service) Events(ctx context.Context, r *archive.Record) ([]archive.Event, error) {
	return s.events(ctx, queryFor(r))
}

// events takes the right to list them, beside that to read their pod or run.
func (s *service) events(ctx context.Context, q api.Query) ([]archive.Event, error) {
	q, err := forObject(q)
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.part, func(ctx context.Context) ([]archive.Event, error) {
		record, err := s.record(ctx, q, getPod, listPods)
		if err != nil {
			return nil, err
		}
		g := s.guard(q)
		namespaces, err := g.visible(ctx, g.allOf(listEvents))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(namespaces, record.Object().In()) {
			return nil, refuse(http.StatusForbidden, "the Events of a deleted namespace take the right to list events cluster-wide")
		}
		events, err := record.Events(ctx)
		if errors.Is(err, store.ErrUnreadable) {
			return nil, refuse(http.StatusUnprocessableEntity, "its stored Events are damaged")
		}
		return events, err
	})
}

// download is a stored object on its way to a caller, whose turn lasts until it is closed or its time is up.
type download struct {
	turn   *turn
	object *store.Object
}

func (s *service) open(ctx context.Context, c class, find func(context.Context) (*store.Object, error)) (*download, error) {
	t, err := s.begin(ctx, c)
	if err != nil {
		return nil, err
	}
	object, err := find(t.ctx)
	if err != nil {
		t.end()
		return nil, s.config.hide(err, s.path)
	}
	context.AfterFunc(t.ctx, t.end)
	return &download{turn: t, object: object}, nil
}

// Read says of any failure only that the object broke off, since the bucket's words are not for the caller.
func (d *download) Read(p []byte) (int, error) {
	if d.turn.ctx.Err() != nil {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := d.object.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (d *download) Close() error {
	defer d.turn.end()
	_ = d.object.Close() // Nothing was written, so nothing is lost.
	return nil
}
