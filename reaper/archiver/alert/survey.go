package alert

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

const (
	// runsAtOnce is how many are diagnosed in one pass over their pods' listings.
	runsAtOnce = 500
	// describePeriod is how long an alert goes on naming an earlier run. Describing one reads all of its namespace's listings.
	describePeriod = 5 * time.Minute
	describeTime   = time.Minute
)

// survey reads one namespace's listings from a time on, and brings its standing up to date.
type survey struct {
	config    *Config
	successes *successes
	namespace archive.Namespace
	request   request
	// room is how many failures it may keep.
	room int
	// unready has the runs whose pods were not all saved when it began.
	unready sets.Set[runName]

	// oldest is the earliest finish of a failure that can still be open.
	oldest time.Time
	found  *standing
	// latest has the record of each failure that it has found.
	latest      map[failureKey]*archive.Record
	undiagnosed []*archive.Record
	overLimit   sets.Set[failureKey]
	// unwatched has the runs from a time when successes were not saved, and nothing else took note of them.
	unwatched sets.Set[runName]
}

// errUnsure says that a failure has changed, and that one from before the survey's start may take its place.
var errUnsure = errors.New("only a whole survey can tell")

// run returns the new standing.
func (s *survey) run(ctx context.Context, earlier *standing) (*standing, error) {
	s.found = newStanding()
	s.latest = map[failureKey]*archive.Record{}
	s.overLimit = sets.New[failureKey]()
	s.unwatched = sets.New[runName]()
	now := s.config.Store.Now()
	s.oldest = now.Add(-lifetime)
	since := slices.MaxFunc([]time.Time{s.request.since, s.oldest}, time.Time.Compare)
	unreadable, err := s.scan(ctx, since)
	if err != nil {
		return nil, err
	}
	s.dropUnwatched()
	earlier.dropEnded(s.successes, now)
	isUnsure := s.carryOver(earlier, since, unreadable > 0)
	if isUnsure {
		return nil, errUnsure
	}
	s.found.dropEnded(s.successes, now)
	s.limit()
	s.found.overLimit = s.overLimit.Difference(sets.KeySet(s.found.failures)).Len()
	if !s.request.isWhole() {
		s.found.overLimit = max(s.found.overLimit, earlier.overLimit)
	}
	s.describe(ctx)
	return s.found, ctx.Err()
}

func (s *survey) scan(ctx context.Context, since time.Time) (unreadable int, err error) {
	selection := store.Selection{Namespaces: []archive.Namespace{s.namespace}, Both: true, Query: api.Query{Since: since}}
	var diagnoseErr error
	unreadable, err = s.config.Store.Scan(ctx, selection, func(saved *store.Saved) bool {
		s.visit(saved)
		if len(s.undiagnosed) == runsAtOnce {
			diagnoseErr = s.diagnose(ctx)
		}
		return diagnoseErr == nil
	})
	switch {
	case err != nil:
		return 0, err
	case diagnoseErr != nil:
		return 0, diagnoseErr
	}
	return unreadable, s.diagnose(ctx)
}

// visit gets the newest first, and so need not diagnose what a success has followed.
func (s *survey) visit(saved *store.Saved) {
	if saved.OnlyFailures && saved.Newest().Header.SavedAt.Before(s.successes.watchedSince()) {
		s.unwatched.Insert(nameOf(s.namespace.Name, runOf(saved.Record, s.config.Rules)))
	}
	if !isRun(saved.Record, s.config.Rules) {
		return
	}
	workload := report.WorkloadOf(saved.Record, s.config.Rules)
	id := idOf(s.namespace.Name, workload)
	name := nameOf(s.namespace.Name, saved.Ref())
	end := store.EndOf(saved.Record)
	switch {
	case saved.Outcome == archive.Succeeded:
		s.successes.add(id, end)
	case saved.IsImported(), saved.Erased != nil, s.successes.follow(id, end):
	case s.unready.Has(name):
		s.found.awaited[name] = awaitedRun{workload: workload, end: end}
	default:
		s.undiagnosed = append(s.undiagnosed, saved.Record)
	}
}

func (s *survey) diagnose(ctx context.Context) error {
	runs := slices.DeleteFunc(slices.Clone(s.undiagnosed), func(record *archive.Record) bool { return !record.IsRun() })
	if err := s.config.Diagnose(ctx, runs); err != nil {
		return err
	}
	for _, record := range s.undiagnosed {
		s.judge(record)
	}
	s.undiagnosed = nil
	s.limit()
	return nil
}

// judge passes over a run whose culprit was erased, which has no signature. A delete is how a Job is cancelled.
func (s *survey) judge(record *archive.Record) {
	key := failureKey{workload: report.WorkloadOf(record, s.config.Rules), signature: record.Signature}
	f := failure{
		workload: idOf(s.namespace.Name, key.workload), firstAt: record.FinishedAt,
		run: nameOf(s.namespace.Name, record.Ref()), end: store.EndOf(record),
	}
	switch {
	case record.Cancelled, diagnose.WasAbandoned(record):
	case record.Signature != "":
		s.found.add(key, f)
		if s.found.failures[key].end == f.end {
			s.latest[key] = record
		}
	case record.Outcome == archive.Ended && record.Cause == "":
		s.successes.add(f.workload, f.end)
	}
}

// dropUnwatched removes the failures that may have been followed by a success of which nothing is left.
func (s *survey) dropUnwatched() {
	maps.DeleteFunc(s.found.failures, func(_ failureKey, f failure) bool {
		return s.unwatched.Has(f.run) && f.end.FinishedAt < s.successes.watchedSince().Unix()
	})
}

func (s *survey) limit() {
	for _, key := range s.found.limit(s.room) {
		delete(s.latest, key)
		s.overLimit.Insert(key)
	}
}

// carryOver adds what the scan has not covered. It reports whether that has a failure which the scan should have found.
func (s *survey) carryOver(earlier *standing, since time.Time, hasGaps bool) (isUnsure bool) {
	for name, run := range earlier.awaited {
		if run.end.FinishedAt < since.Unix() && run.end.FinishedAt >= s.oldest.Unix() {
			s.found.awaited[name] = run
		}
	}
	for key, f := range earlier.failures {
		found, isFound := s.found.failures[key]
		_, isAwaited := s.found.awaited[f.run]
		isConfirmed := isFound && !f.end.After(found.end)
		switch {
		case f.end.FinishedAt < since.Unix(), isAwaited, hasGaps:
		case s.request.followsErasure, s.request.isWhole() && !isConfirmed:
			continue
		case !isConfirmed:
			isUnsure = true
		}
		s.found.add(key, f)
	}
	return isUnsure
}

func (s *survey) describe(ctx context.Context) {
	for key, record := range s.latest {
		f, isOpen := s.found.failures[key]
		isGoodEnough := f.text != nil && (f.text.run == record.UID || time.Since(f.text.at) < describePeriod)
		if !isOpen || isGoodEnough {
			continue
		}
		inTime, cancel := context.WithTimeout(ctx, describeTime)
		f.text = &description{run: record.UID, at: time.Now(), annotations: s.config.Describe(inTime, s.config.Reader(), record)}
		cancel()
		s.found.failures[key] = f
	}
}
