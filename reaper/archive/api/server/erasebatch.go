package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// maxBatch is how many pods and runs are erased together. Each batch waits for some seconds, until no writer can undo it.
	maxBatch = 10_000
	// batchTime is how long a batch may take. It is finished even if its caller leaves.
	batchTime = 10 * time.Minute
)

// batcher takes what an erasure has selected, and erases it in batches.
type batcher struct {
	config     *Config
	user       string
	request    api.Erasure
	namespaces []archive.Namespace
	existence  *store.Existence
	// finder is nil with no pattern.
	finder       *secretFinder
	isByPodsName bool
	// send gets each item once its result is final.
	send func(*api.EraseItem)
	// progressed hears of each tombstone, from any goroutine.
	progressed func()

	pending []pendingErasure
	// taken has what is pending, and the runs of earlier batches, which their pods may have brought in ahead of their turn.
	taken sets.Set[types.UID]
	// selected counts what is to be erased, and existenceErr says why some are not known to have gone.
	selected     int
	existenceErr error
	// stillMatching has those whose tombstones have a match too, and stillRunning the pods whose runs have yet to be saved.
	stillMatching, stillRunning sample
	// job is that of a pod which was named, and has its template.
	job stamp.Ref
}

// sample counts some pods and runs, and names the first.
type sample struct {
	count int
	first string
}

func (s *sample) add(record *archive.Record) {
	s.count++
	s.first = cmp.Or(s.first, record.Namespace+"/"+record.Name)
}

func (s *sample) String() string {
	if s.count == 1 {
		return s.first
	}
	return fmt.Sprintf("%s and %d more", s.first, s.count-1)
}

type pendingErasure struct {
	store.Erasure
	item *api.EraseItem
}

func itemOf(saved *store.Saved, result api.EraseResult) *api.EraseItem {
	item := &api.EraseItem{
		Namespace: saved.Namespace, Kind: saved.Ref().Kind, Name: saved.Name, UID: saved.UID, Outcome: saved.Outcome,
		Finished: saved.FinishedAt, Bytes: saved.Sum().Bytes, Result: result,
	}
	if len(saved.Owners) > 0 {
		item.Owner = saved.Owners[0].String()
	}
	return item
}

func (b *batcher) add(ctx context.Context, one selected) error {
	if len(b.pending) >= maxBatch {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	b.take(one)
	return nil
}

func (b *batcher) take(one selected) {
	if b.taken.Has(one.UID) {
		return
	}
	b.taken.Insert(one.UID)
	item := itemOf(one.Saved, api.WouldBeErased)
	item.Why = one.why
	erasure := store.Erasure{Tombstone: one.Record, IsStored: one.Erased != nil}
	if erasure.IsStored {
		item.Result = api.AlreadyErased
		item.Bytes = 0
	} else {
		erasure.Tombstone = one.Tombstone(archive.Erasure{By: b.user, At: b.config.Store.Now().UTC().Truncate(time.Second)})
		b.selected++
	}
	b.pending = append(b.pending, pendingErasure{Erasure: erasure, item: item})
}

// setHeldAside reads the holds just before the batch is erased.
func (b *batcher) setHeldAside(ctx context.Context) error {
	if b.request.IncludeHeld || len(b.pending) == 0 {
		return nil
	}
	ledgers, err := b.config.Store.Ledgers(ctx, b.namespaces)
	if err != nil {
		return err
	}
	now := b.config.Store.Now()
	b.pending = slices.DeleteFunc(b.pending, func(p pendingErasure) bool {
		ledger := ledgers.Of(p.Tombstone.Object().In())
		isHeld := !p.IsStored && (ledger.IsUnreadable || ledger.HoldOn(p.Tombstone).Active(now))
		if isHeld {
			b.selected--
			p.item.Result = api.KeptByHold
			b.send(p.item)
		}
		return isHeld
	})
	return nil
}

// mayQuote reports whether a run's copy may have what is to go with a pod. An engine's status has its pods' messages and results,
// and a Job's has neither. A pod that has succeeded, and is only erased to make room, leaves its run alone.
func (b *batcher) mayQuote(run stamp.Ref, pod *archive.Record) bool {
	isSought := b.finder != nil || b.isByPodsName
	return run.Kind != owners.Job && (isSought || pod.Outcome != archive.Succeeded)
}

// quotingRuns returns the runs that may quote the pending pods, each with one such pod.
func (b *batcher) quotingRuns() map[archive.Object]*archive.Record {
	runs := map[archive.Object]*archive.Record{}
	for _, p := range b.pending {
		pod := p.Tombstone
		run, _ := report.RunOf(pod.Ref(), pod.Owners, b.config.Rules)
		if pod.IsRun() || run == pod.Ref() || !b.mayQuote(run, pod) || b.taken.Has(run.UID) {
			continue
		}
		runs[archive.Object{Namespace: pod.Namespace, NamespaceUID: pod.NamespaceUID, Kind: run.Kind, Name: run.Name, UID: run.UID}] = pod
	}
	return runs
}

// addQuotingRuns puts them in the batch of their pods, so that none is left once those are reported.
func (b *batcher) addQuotingRuns(ctx context.Context) error {
	runs := b.quotingRuns()
	found, err := store.Gather(ctx, slices.Collect(maps.Keys(runs)), func(ctx context.Context, run archive.Object) ([]selected, error) {
		return b.findRun(ctx, run, runs[run])
	})
	for _, run := range found {
		if run.Erased == nil {
			b.take(run)
		}
	}
	return err
}

// findRun takes, for a run whose UID the pod does not know, the one of its name that was under way when the pod was made.
func (b *batcher) findRun(ctx context.Context, run archive.Object, pod *archive.Record) (found []selected, err error) {
	q := api.Query{Kind: run.Kind.GroupKind().Kind, Name: run.Name, UID: run.UID, Limit: api.MaxLimit}
	runs, err := b.config.Store.Search(ctx, store.Selection{Namespaces: []archive.Namespace{run.In()}, Runs: true, Query: q}, smallRoom)
	if err != nil {
		return nil, err
	}
	for _, saved := range runs.Items {
		wasUnderWay := !saved.CreatedAt.After(pod.CreatedAt) && !saved.FinishedAt.Before(pod.CreatedAt)
		if run.UID != "" || wasUnderWay {
			saved.Release()
			found = append(found, selected{Saved: saved, why: "it may quote pod " + pod.Name})
		}
	}
	return found, nil
}

// flush erases what is pending, unless this is a preview, and then sends it.
func (b *batcher) flush(ctx context.Context) error {
	// A pod that a hold keeps brings in no run, and a run may have a hold of its own.
	for _, step := range []func(context.Context) error{b.setHeldAside, b.addQuotingRuns, b.setHeldAside} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if b.request.Confirm {
		if err := b.erase(ctx); err != nil {
			return err
		}
	}
	for _, p := range b.pending {
		var err error
		p.item.StillExists, err = b.existence.Exists(ctx, p.Tombstone.Object())
		b.existenceErr = cmp.Or(b.existenceErr, err)
		b.noteRemains(p.Tombstone)
		b.send(p.item)
		if !p.Tombstone.IsRun() {
			b.taken.Delete(p.item.UID)
		}
	}
	b.pending = nil
	return nil
}

func (b *batcher) noteRemains(tombstone *archive.Record) {
	kept := *tombstone
	kept.Erased = nil
	if b.finder != nil && b.finder.isInValue(kept) {
		b.stillMatching.add(tombstone)
	}
	run, _ := report.RunOf(tombstone.Ref(), tombstone.Owners, b.config.Rules)
	if b.config.IsRunning(run.UID) {
		b.stillRunning.add(tombstone)
	}
	if b.isByPodsName && run.Kind == owners.Job {
		b.job = run
	}
}

// remains says what the cluster and the tombstones may keep.
func (b *batcher) remains() (all []string) {
	if b.existenceErr != nil {
		all = append(all, "the cluster may still have some of them, and their nodes the logs; it could not be asked")
	}
	if b.stillMatching.count > 0 {
		const text = "a tombstone keeps the name, owners, node, times and outcome, and the pattern matches those of "
		all = append(all, text+b.stillMatching.String())
	}
	if b.job.Exists() {
		const format = "the pod's arguments are also in the manifest of %s; to erase that and its other pods too, name job/%s"
		all = append(all, fmt.Sprintf(format, b.job, b.job.Name))
	}
	if b.stillRunning.count > 0 {
		const format = "the run of %s has not ended, so its manifest and its other pods are still to be saved; run this again afterwards"
		all = append(all, fmt.Sprintf(format, &b.stillRunning))
	}
	return all
}

func (b *batcher) erase(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchTime)
	defer cancel()
	erasures := make([]store.Erasure, len(b.pending))
	for i, p := range b.pending {
		erasures[i] = p.Erasure
		if !p.IsStored {
			b.config.Log.Info("erasing", "user", b.user, "namespace", p.item.Namespace, "object", p.Tombstone.Ref().String(), "uid", p.item.UID)
		}
	}
	if err := b.config.Tender.Erase(ctx, b.namespaces, erasures, b.progressed); err != nil {
		return err
	}
	for _, p := range b.pending {
		if !p.IsStored {
			p.item.Result = api.Erased
		}
	}
	return nil
}
