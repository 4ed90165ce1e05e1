package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// precedentTime is short, since someone waits who has the rest of their answer.
	precedentTime = 30 * time.Second
	// usualDepth is how many runs that seem to have succeeded are nearly always enough to find one that has.
	usualDepth = 16
)

// Precedent takes the rights of a report, and counts as one does.
func (s *service) Precedent(ctx context.Context, q api.Query) (*api.Precedent, error) {
	q, err := q.ForPrecedent()
	if err != nil {
		return nil, err
	}
	var found traced
	err = s.sumInTurn(ctx, store.TraceBytes, func(ctx context.Context, room *allowance) (_ int, err error) {
		search := precedentSearch{
			config: s.config, guard: s.guard(api.Query{Namespace: q.Namespace}), room: room, deadline: time.Now().Add(precedentTime),
			subject: report.Subject{Workload: q.Workload, Signature: q.Signature, UID: q.UID, FinishedAt: q.Until},
		}
		found, err = search.run(ctx)
		return itemBytes, err
	})
	if err != nil {
		return nil, err
	}
	return &api.Precedent{Seen: found.Seen, HasSubject: found.HasSubject, LastSuccess: found.LastSuccess, StoppedShort: found.gap}, nil
}

// precedentSearch is one request for a precedent.
type precedentSearch struct {
	config   *Config
	guard    guard
	subject  report.Subject
	room     *allowance
	deadline time.Time
}

type traced struct {
	report.Precedent
	isSettled bool
	// gap says why some records were left out.
	gap string
}

// run counts in one namespace of the name: the one that has the subject, or else the one that a report would take.
func (p precedentSearch) run(ctx context.Context) (traced, error) {
	usual, err := p.guard.visible(ctx, p.guard.allOf(listPods))
	if err != nil {
		return traced{}, err
	}
	found, err := p.settle(ctx, usual)
	if err != nil || p.subject.UID == "" || (found.KnowsSubject && len(usual) == 1) {
		return found, err
	}
	p.guard.query.UID = p.subject.UID
	all, err := p.guard.visible(ctx, p.guard.allOf(listPods))
	if err != nil {
		return traced{}, err
	}
	for _, namespace := range all {
		one := []archive.Namespace{namespace}
		if slices.Equal(one, usual) {
			continue
		}
		there, err := p.settle(ctx, one)
		if err != nil || there.KnowsSubject {
			return there, err
		}
	}
	return found, nil
}

func (p precedentSearch) settle(ctx context.Context, namespaces []archive.Namespace) (traced, error) {
	found, err := p.trace(ctx, namespaces, usualDepth)
	if err != nil || found.isSettled {
		return found, err
	}
	return p.trace(ctx, namespaces, math.MaxInt)
}

func (p precedentSearch) trace(ctx context.Context, namespaces []archive.Namespace, depth int) (found traced, _ error) {
	budget, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	inquiry := report.NewInquiry(p.config.Rules, p.subject, depth, time.Now())
	decisions := newRunDecisions(p.guard)
	mayRead := decisions.visibility(ctx)
	selection := store.Selection{
		Namespaces: namespaces, Both: true, Visible: func(record *archive.Record) bool { return !record.IsRun() || mayRead(record) },
	}
	var isFull, isOutgrown bool
	visit := func(saved *store.Saved) (stamp.Ref, bool) {
		run := inquiry.Add(saved.Record)
		isFull = inquiry.Bytes() >= p.room.most
		isOutgrown = !isFull && !p.room.covers(inquiry.Bytes())
		return run, !isFull && !isOutgrown
	}
	trail := store.Trail{Clue: inquiry.Clue(), Picks: inquiry.Picks, Leads: inquiry.Leads, Visit: visit}
	unreadable, err := p.config.Store.Trace(budget, selection, trail)
	outOfTime := err != nil && errors.Is(budget.Err(), context.DeadlineExceeded)
	switch {
	case isOutgrown:
		return found, errOutgrown
	case outOfTime || isFull:
		found.gap = fmt.Sprintf("the search of a workload's runs may take %d MiB and %s; it lacks some", p.room.most>>20, precedentTime)
	case err != nil:
		return found, err
	}
	found.Precedent, found.isSettled = inquiry.Precedent(p.config.IsRunning)
	found.gap = cmp.Or(found.gap, api.Unreadable(unreadable))
	return found, decisions.fault
}
