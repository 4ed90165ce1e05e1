package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// expiryRace is more than an expiry takes from its last look at the ledger to its removals.
const expiryRace = 5 * time.Second

// Hold implements api.Keeper. Of several with the name it takes the live one, or else the newest.
func (s *service) Hold(ctx context.Context, q api.Query, hold stamp.Hold) (*api.Held, error) {
	if err := q.RefuseTraits("a hold"); err != nil {
		return nil, err
	}
	q, err := api.Query{Namespace: q.Namespace, Kind: q.Kind, Name: q.Name, UID: q.UID}.ForErase()
	if err != nil || q.Name == "" {
		return nil, cmp.Or(err, api.Invalid("a name"))
	}
	c := s.limits.lookup
	if q.Kind != "" {
		c = s.limits.owned.plus(namesakesBytes)
	}
	return inTurn(ctx, s, c, func(ctx context.Context) (*api.Held, error) {
		g := s.guard(q)
		namespaces, err := g.visible(ctx, g.allOf(patchPods))
		if err != nil {
			return nil, err
		}
		h := &holder{config: s.config, user: s.user.GetName(), query: q, wanted: hold}
		if err := h.find(ctx, namespaces); err != nil {
			return nil, err
		}
		return h.set(ctx)
	})
}

// holder is one request for a hold, or for a release.
type holder struct {
	config *Config
	user   string
	query  api.Query
	wanted stamp.Hold

	namespace archive.Namespace
	object    stamp.Ref
	// live is nil once the object has gone. saved is its copy, or that of one of its pods, or nil if there is none yet.
	live  kube.Object
	saved *store.Saved
}

func (h *holder) kinds() []stamp.Kind {
	if h.query.Kind == "" {
		return []stamp.Kind{stamp.Pod}
	}
	isAnother := func(kind stamp.Kind) bool { return !strings.EqualFold(kind.GroupKind().Kind, h.query.Kind) }
	return slices.DeleteFunc(slices.Clone(h.config.Rules.RunKinds()), isAnother)
}

func (h *holder) find(ctx context.Context, namespaces []archive.Namespace) error {
	if len(h.kinds()) == 0 {
		return refuse(http.StatusBadRequest, "the archiver knows no such kind of run")
	}
	if err := h.findLive(ctx, namespaces); err != nil {
		return err
	}
	if err := h.findSaved(ctx, namespaces); err != nil {
		return err
	}
	if h.live == nil && h.saved == nil {
		return errNotArchived
	}
	return nil
}

func (h *holder) findLive(ctx context.Context, namespaces []archive.Namespace) error {
	present, err := h.config.present(ctx, h.query.Namespace)
	if err != nil || len(present) == 0 || !slices.Contains(namespaces, present[0]) {
		return err
	}
	for _, kind := range h.kinds() {
		live, err := h.config.Cluster.Object(ctx, h.query.Namespace, stamp.Ref{Kind: kind, Name: h.query.Name})
		if err != nil {
			return err
		}
		if live != nil && cmp.Or(h.query.UID, live.GetUID()) == live.GetUID() {
			h.live = live
			h.namespace = present[0]
			h.object = stamp.Ref{Kind: kind, Name: live.GetName(), UID: live.GetUID()}
			return nil
		}
	}
	return nil
}

// findSaved finds a run that has no record, as a nested one, by its pods.
func (h *holder) findSaved(ctx context.Context, namespaces []archive.Namespace) error {
	q := h.query
	q.UID = cmp.Or(h.object.UID, q.UID)
	q.Limit = 1
	found, err := h.config.Store.Search(ctx, store.Selection{Namespaces: namespaces, Runs: q.Kind != "", Query: q}, smallRoom)
	if err == nil && len(found.Items) == 0 && q.Kind != "" && h.live == nil {
		found, err = h.podsOf(ctx, namespaces, q, smallRoom)
	}
	if err != nil || len(found.Items) == 0 {
		return err
	}
	h.saved = found.Items[0]
	h.namespace = h.saved.Object().In()
	h.object = h.saved.Ref()
	if q.Kind != "" && !h.saved.IsRun() {
		h.object = ownerNamed(h.saved.Record, q)
	}
	return nil
}

// podsOf takes a query for a run, and leaves out the pods that do not know its UID.
func (h *holder) podsOf(ctx context.Context, namespaces []archive.Namespace, run api.Query, room int) (*store.Found, error) {
	selection := store.Selection{Namespaces: namespaces, Query: api.Query{Owner: run.Kind + "/" + run.Name, Limit: run.Limit}}
	selection.Visible = func(pod *archive.Record) bool {
		uid := ownerNamed(pod, run).UID
		return uid != "" && cmp.Or(run.UID, uid) == uid
	}
	return h.config.Store.Search(ctx, selection, room)
}

// ownerNamed returns the owner with a query's Kind and Name, or else the zero Ref.
func ownerNamed(record *archive.Record, q api.Query) stamp.Ref {
	for _, owner := range record.Owners {
		if owner.Name == q.Name && strings.EqualFold(owner.Kind.GroupKind().Kind, q.Kind) {
			return owner
		}
	}
	return stamp.Ref{}
}

func (h *holder) set(ctx context.Context) (*api.Held, error) {
	terms, err := h.config.Store.ReadTerms(ctx, h.config.Settings, h.namespace)
	if err != nil {
		return nil, err
	}
	now := h.config.Store.Now()
	answer := &api.Held{Object: h.object}
	_, isTooLong := terms.Setting.Bound(h.wanted, now)
	if isTooLong {
		answer.CutBy = terms.Setting.MaxFrom.Describe(terms.Setting.Max)
	}
	if err := h.refusal(terms, answer.CutBy); err != nil {
		return nil, err
	}
	mayBeExpiring := h.isExpiring(terms, now)
	if err := h.write(ctx, terms); err != nil {
		return nil, err
	}
	h.config.Log.Info(
		"set the hold on a copy", "user", h.user, "namespace", h.namespace.Name, "object", h.object.String(), "uid", h.object.UID,
		"hold", cmp.Or(h.wanted.String(), "false"),
	)
	if mayBeExpiring {
		if err := h.awaitExpiry(ctx); err != nil {
			return nil, err
		}
	}
	return answer, h.describe(ctx, terms, answer)
}

// isOwnHold reports whether the live object has the wanted hold itself, so that its copies need no other.
func (h *holder) isOwnHold() bool {
	return h.live != nil && store.SightingOf(h.object.Kind, h.live).Hold.String() == h.wanted.String()
}

func (h *holder) refusal(terms store.Terms, limit string) error {
	isHold := h.wanted != stamp.Hold{}
	isErased := h.saved != nil && h.saved.Erased != nil && h.object.Kind == stamp.Pod
	switch {
	case !isHold || h.isOwnHold():
		return nil
	case isErased:
		return refuse(http.StatusGone, "it was "+h.saved.Erased.String())
	case !h.wanted.Active(h.config.Store.Now()):
		return refuse(http.StatusBadRequest, "the hold has ended already, by the API server's clock")
	case limit != "":
		return refuse(http.StatusUnprocessableEntity, fmt.Sprintf("a hold on a copy is limited by %s; give a shorter --for", limit))
	case terms.Ledger.IsUnreadable:
		return refuse(http.StatusConflict, terms.Fault())
	}
	return nil
}

func (h *holder) isExpiring(terms store.Terms, now time.Time) bool {
	if h.saved == nil || h.live != nil || h.wanted == (stamp.Hold{}) {
		return false
	}
	return terms.MayExpire(h.saved.Record, h.saved.Newest().Header.SavedAt, now)
}

// write sets the new hold before it ends the old, so that the copies are never without.
func (h *holder) write(ctx context.Context, terms store.Terms) error {
	writer := h.config.Store.LedgerWriter(h.namespace, terms.Ledger, h.user)
	if h.isOwnHold() {
		if err := writer.Mirror(ctx, store.SightingOf(h.object.Kind, h.live), terms.Setting); err != nil {
			return err
		}
		return writer.Hold(ctx, h.object, stamp.Hold{})
	}
	if err := writer.Hold(ctx, h.object, h.wanted); err != nil || h.live != nil {
		return err
	}
	if err := h.endCopiedHolds(ctx, terms.Ledger, writer); err != nil {
		return err
	}
	return writer.EndMirror(ctx, h.object)
}

// endCopiedHolds is for a run whose controller gave its pods its own hold.
func (h *holder) endCopiedHolds(ctx context.Context, ledger *store.Ledger, writer store.LedgerWriter) error {
	original := ledger.AskedBy(h.object.UID)
	if original == "" || !h.config.Rules.Rule(h.object.Kind).CopiesAnnotations() {
		return nil
	}
	run := api.Query{Kind: h.query.Kind, Name: h.query.Name, UID: h.object.UID, Limit: api.MaxLimit}
	pods, err := h.podsOf(ctx, []archive.Namespace{h.namespace}, run, namesakesBytes)
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if ledger.AskedBy(pod.UID) == original {
			err = cmp.Or(err, writer.EndMirror(ctx, pod.Ref()))
		}
	}
	return err
}

// awaitExpiry keeps the answer from promising a copy that an expiry had already chosen.
func (h *holder) awaitExpiry(ctx context.Context) error {
	select {
	case <-time.After(expiryRace):
	case <-ctx.Done():
		return ctx.Err()
	}
	still, err := h.config.Store.Find(ctx, h.saved.Object())
	if still == nil && err == nil {
		return refuse(http.StatusGone, "it has just expired")
	}
	return err
}

func (h *holder) describe(ctx context.Context, terms store.Terms, answer *api.Held) (err error) {
	terms.Ledger, err = h.config.Store.Ledger(ctx, h.namespace)
	if err != nil {
		return err
	}
	record := &archive.Record{Kind: h.object.Kind, Name: h.object.Name, UID: h.object.UID}
	if h.saved != nil && h.saved.UID == h.object.UID {
		record = h.saved.Record
	}
	if held := terms.Ledger.HoldOn(record); held.Active(h.config.Store.Now()) {
		answer.Hold = held.String()
		if held.On.UID != h.object.UID {
			answer.By = held.On
		}
	}
	if h.saved != nil {
		answer.Expiry, err = h.config.expiryOf(ctx, terms, h.saved, true)
	}
	return err
}
