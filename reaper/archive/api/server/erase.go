package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// eraseTime is how long an erasure may take. It has no other budget, since a search that stops short leaves a secret.
const eraseTime = 6 * time.Hour

// Erase implements api.Keeper. A preview takes the same rights as the erasure.
func (s *service) Erase(ctx context.Context, q api.Query, e api.Erasure, visit func(api.EraseReply) error) (*api.EraseEnd, error) {
	if err := e.Check(q); err != nil {
		return nil, err
	}
	q, err := q.ForErase()
	if err != nil {
		return nil, err
	}
	job := &erasure{service: s, guard: s.guard(q), request: e, replies: &eraseReplies{visit: visit}}
	if e.Pattern != "" {
		job.finder, err = newSecretFinder(e)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err.Error())
	}
	return inTurn(ctx, s, s.limits.erasing, job.run)
}

// erasure is one request to erase.
type erasure struct {
	service *service
	guard   guard
	request api.Erasure
	// finder is nil with no pattern.
	finder  *secretFinder
	replies *eraseReplies
	end     api.EraseEnd
}

// check takes the right to erase, and those to read all that the selection searches.
func (e *erasure) check(ctx context.Context, namespace string) error {
	g := e.guard
	if err := g.allOf(deleteArchives)(ctx, namespace); err != nil {
		return err
	}
	find := g.anyOf(listPods)
	if g.query.Name != "" && g.query.Kind == "" {
		find = g.anyOf(listPods, getPod)
	}
	if err := find(ctx, namespace); err != nil || e.finder == nil {
		return err
	}
	// The rights must be for all pods, and not for one that is named as the run is.
	if g.query.Kind != "" {
		g.query.Name = ""
	}
	return g.allOf(getLog, getPod, listEvents)(ctx, namespace)
}

func (e *erasure) run(ctx context.Context) (*api.EraseEnd, error) {
	config := e.service.config
	namespaces, err := e.namespaces(ctx)
	if err != nil {
		return nil, err
	}
	// The pattern is most likely the secret, and so stays out of the log.
	log := config.Log.With("user", e.service.user.GetName(), "namespace", e.guard.query.Namespace, "query", e.guard.query.Values().Encode())
	if e.request.Confirm {
		log.Info("an erasure begins", "hasPattern", e.finder != nil, "expired", e.request.Expired, "includeHeld", e.request.IncludeHeld)
	}
	stop := e.replies.keepTelling(ctx)
	defer stop()
	if e.request.Expired {
		err = e.eraseExpired(ctx, namespaces)
	} else {
		err = e.eraseSelected(ctx, namespaces)
	}
	if errors.Is(err, errEraseLimit) {
		e.end.Incomplete = append(e.end.Incomplete, fmt.Sprintf("the search stopped at its limit of %d", e.guard.query.Limit))
	} else if err != nil {
		e.end.Incomplete = append(e.end.Incomplete, "it stopped short: "+e.service.describeFailure(err)+"; run it again")
	}
	if e.request.Confirm {
		log.Info("an erasure has ended", "erased", e.replies.erased(), "complete", len(e.end.Incomplete) == 0)
	}
	return &e.end, nil
}

// namespaces has, for a retention, those too that have no copy yet.
func (e *erasure) namespaces(ctx context.Context) ([]archive.Namespace, error) {
	if !e.request.Expired || e.guard.query.Namespace != clusterWide {
		return e.guard.visible(ctx, e.check)
	}
	return e.guard.visibleInCluster(ctx, e.check, func(ctx context.Context) ([]archive.Namespace, error) {
		withCopies, listErr := e.guard.allNamespaces(ctx)
		ledgers, err := e.service.config.Store.AllLedgers(ctx)
		return sets.KeySet(ledgers).Insert(withCopies...).UnsortedList(), cmp.Or(listErr, err)
	})
}

func (e *erasure) eraseSelected(ctx context.Context, namespaces []archive.Namespace) error {
	config := e.service.config
	// What an import brings from now on is not searched.
	e.noteImports()
	decisions := newRunDecisions(e.guard)
	from := &selector{
		store: config.Store, namespaces: namespaces, query: e.guard.query, finder: e.finder, workers: 1, mayRead: decisions.visibility(ctx),
	}
	if e.finder != nil {
		from.workers = planGrep(api.Query{}, e.finder.logs, 0).workers
	}
	e.replies.setSearched(from.searched.Load)
	to := &batcher{
		config: config, user: e.service.user.GetName(), request: e.request, namespaces: namespaces, finder: e.finder,
		existence: store.NewExistence(config.Cluster), send: e.replies.send, taken: sets.New[types.UID](),
		isByPodsName: e.guard.query.Name != "" && e.guard.query.Kind == "",
		progressed:   func() { e.replies.tombstones.Add(1) },
	}
	err := e.pipe(ctx, from, to)
	e.end.Searched = int(from.searched.Load())
	e.end.Incomplete = append(e.end.Incomplete, from.gaps()...)
	e.end.Remains = append(e.end.Remains, to.remains()...)
	return cmp.Or(err, decisions.fault, e.noteRemains(ctx))
}

// pipe erases what has been selected, also if the search then fails.
func (e *erasure) pipe(ctx context.Context, from *selector, to *batcher) error {
	// A copy that another has replaced may have a match that this has not.
	if e.request.Confirm && e.finder != nil {
		if err := e.service.config.Tender.Fold(ctx); err != nil {
			return err
		}
	}
	searching, stop := context.WithCancel(ctx)
	defer stop()
	found := make(chan selected)
	var searchErr, eraseErr error
	go func() {
		defer close(found)
		searchErr = from.run(searching, found)
	}()
	for one := range found {
		if eraseErr == nil {
			eraseErr = to.add(ctx, one)
			e.replies.setSelected(to.selected)
		}
		if eraseErr != nil {
			stop()
		}
	}
	if err := cmp.Or(eraseErr, ctx.Err()); err != nil {
		return err
	}
	return cmp.Or(to.flush(ctx), searchErr)
}

func (e *erasure) noteImports() {
	if e.service.config.Imports == nil {
		return
	}
	for _, i := range e.service.config.Imports() {
		source := cmp.Or(i.Source, "format 1")
		if !i.IsDone() || i.IsMoving {
			text := fmt.Sprintf("the import from %s is under way, and what it has yet to bring was not searched; run this again afterwards", source)
			e.end.Incomplete = append(e.end.Incomplete, text)
		}
		if i.Source != "" || i.Damaged > 0 {
			e.end.Remains = append(e.end.Remains, fmt.Sprintf("%s, from which the archive imports, is not changed", source))
		}
	}
}

// noteRemains names old versions even if nothing was selected, since an erasure that was cut off never got to say so.
func (e *erasure) noteRemains(ctx context.Context) error {
	e.noteVersions(ctx)
	hasFormer, err := e.guard.hasFormer(ctx)
	if hasFormer {
		e.end.Remains = append(e.end.Remains, "a deleted namespace of the same name has copies too, which only -A or --uid selects")
	}
	return err
}

func (e *erasure) noteVersions(ctx context.Context) {
	switch e.service.config.Store.KeepsVersions(ctx) {
	case bucket.Unversioned:
	case bucket.Versioned:
		e.end.Remains = append(e.end.Remains,
			"the bucket is versioned, and keeps what was erased as old versions, of the copies and of the index; have its owner delete those")
	case bucket.MaybeVersioned:
		e.end.Remains = append(e.end.Remains,
			"the bucket does not say whether it has versioning or soft delete; with either, it keeps what was erased as old versions")
	}
}

// eraseExpired goes on past a namespace that fails. That of a deleted namespace is lowered only if it is named.
func (e *erasure) eraseExpired(ctx context.Context, namespaces []archive.Namespace) (err error) {
	slices.SortFunc(namespaces, func(a, b archive.Namespace) int { return cmp.Compare(a.Folder(), b.Folder()) })
	for _, namespace := range namespaces {
		namespaceErr := e.expire(ctx, namespace)
		if fault, isFault := errors.AsType[*store.FaultError](namespaceErr); isFault {
			e.end.Incomplete = append(e.end.Incomplete, fault.Error())
			continue
		}
		err = cmp.Or(err, namespaceErr)
	}
	if e.request.Confirm && e.replies.erased() > 0 {
		err = cmp.Or(err, e.service.config.Tender.AwaitRetired(ctx))
	}
	return err
}

func (e *erasure) expire(ctx context.Context, namespace archive.Namespace) error {
	config := e.service.config
	terms, err := config.Store.ReadTerms(ctx, config.Settings, namespace)
	if err != nil || (terms.Setting.IsGone && e.guard.query.Namespace == clusterWide) {
		return err
	}
	retention := retentionOf(namespace, terms)
	count := counterFor(&retention)
	result := api.WouldBeErased
	visit := func(saved *store.Saved) {
		if saved.Erased == nil {
			count(saved)
			item := itemOf(saved, result)
			item.Why = "expired"
			e.replies.send(item)
		}
	}
	if e.request.Confirm {
		result = api.Erased
		err = config.Tender.Confirm(ctx, namespace, e.service.user.GetName(), visit)
	} else {
		err = config.Tender.Expired(ctx, namespace, terms, visit)
	}
	if err != nil || retention.Applied == retention.Waiting {
		return err
	}
	e.end.Lowered = append(e.end.Lowered, retention)
	if e.request.Confirm {
		config.Log.Info("lowered a retention", "user", e.service.user.GetName(), "namespace", namespace.Name,
			"from", retention.Applied.String(), "to", retention.Waiting.String())
	}
	return nil
}
