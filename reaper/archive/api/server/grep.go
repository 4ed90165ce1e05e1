package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
)

// The budget of a search through the logs.
const (
	grepTime    = 2 * time.Minute
	maxSearched = 10 << 30
	maxFound    = 16 << 20
)

// progressPeriod is how often a search says how far it has come.
const progressPeriod = time.Second / 4

// Grep passes on the matches of the newest pods first, as it finds them.
func (s *service) Grep(ctx context.Context, q api.Query, g logtext.Grep, visit func(api.GrepReply) error) (*api.GrepEnd, error) {
	q, err := q.ForGrep()
	if err != nil {
		return nil, err
	}
	matcher, err := logtext.NewMatcher(g)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err.Error())
	}
	plan := planGrep(q, matcher, s.keptOfGrep)
	t, err := s.begin(ctx, s.limits.scan.plus(plan.bytes))
	if err != nil {
		return nil, err
	}
	search, err := s.newLogSearch(t.ctx, q)
	if err != nil {
		t.end()
		return nil, s.config.hide(err, s.path)
	}
	search.container = g.Container
	search.matcher = matcher
	search.workers = plan.workers
	// The error of visit is the caller's own, and so must not be hidden from them.
	var visitErr error
	passedOn := 0
	end := search.run(t.ctx, func(reply api.GrepReply) error {
		passedOn += bytesOf(reply)
		visitErr = visit(reply)
		return visitErr
	})
	s.finish(t, min(passedOn, s.keptOfGrep))
	if visitErr != nil {
		return nil, visitErr
	}
	return end, nil
}

func (s *service) newLogSearch(ctx context.Context, q api.Query) (*logSearch, error) {
	g := s.guard(q)
	needed := g.allOf(listPods, getLog)
	// These filters would tell one who may read only its log where a pod ran, why it failed, and who owns it.
	if q.Name != "" && !q.HasTraits() && !q.HasOwner() {
		needed = g.allOf(getLog)
	}
	namespaces, err := g.visible(ctx, needed)
	if err != nil {
		return nil, err
	}
	selector, err := q.LabelSelector()
	if err != nil {
		return nil, err
	}
	// A selector would tell one who may read only its log what labels a pod has.
	if q.Name != "" && !selector.Empty() {
		return nil, refuse(http.StatusBadRequest, "give a pod's name or a selector, and not both")
	}
	return &logSearch{store: s.config.Store, log: s.config.Log, namespaces: namespaces, query: q}, nil
}

// logSearch is one search through logs that its caller may read.
type logSearch struct {
	store      *store.Store
	log        *slog.Logger
	namespaces []archive.Namespace
	query      api.Query
	// container is empty for all.
	container string
	matcher   *logtext.Matcher
	workers   int
}

func (l *logSearch) selection() store.Selection {
	return store.Selection{Namespaces: l.namespaces, Query: l.query}
}

// searchedLog is one log on its way through a search.
type searchedLog struct {
	found logtext.Found
	whole bool
	// pods counts those up to this log's. Every pod after reached has been searched by then.
	pods    int
	reached time.Time
	read    int64
	// isNext is closed once the logs before it have been passed on.
	isNext, done chan struct{}
}

func (l *logSearch) run(ctx context.Context, visit func(api.GrepReply) error) *api.GrepEnd {
	ctx, cancel := context.WithTimeoutCause(ctx, grepTime, fmt.Errorf("a search may take %s", grepTime))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	logs := make(chan *searchedLog, l.workers-minGrepWorkers)
	var unreadable int
	var err error
	go func() {
		defer close(logs)
		unreadable, err = l.startEach(ctx, logs)
	}()
	results := &grepResults{visit: visit, toldAt: time.Now()}
	for log := range logs {
		close(log.isNext)
		<-log.done
		if ctx.Err() != nil {
			continue
		}
		if err := results.add(log); err != nil {
			stop(err)
		}
	}
	end := results.end
	end.Unreadable = unreadable
	end.StoppedShort = l.describe(cmp.Or(context.Cause(ctx), err))
	if end.StoppedShort == "" {
		end.Reached = time.Time{}
	}
	return &end
}

// describe says to the caller why a search stopped.
func (l *logSearch) describe(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, store.ErrBucket):
		l.log.Warn("could not search the bucket", "error", err)
		return bucketFailed
	}
	return err.Error()
}

func errPodLimit(limit int) error { return fmt.Errorf("it reached the limit of %d pods", limit) }

// startEach starts the search in each log, as fast as logs takes them.
func (l *logSearch) startEach(ctx context.Context, logs chan<- *searchedLog) (unreadable int, err error) {
	// A pod that was saved again can have rows at two times, until its copies have been joined.
	recent := newRecentPods()
	started := 0
	var overLimit error
	unreadable, err = l.eachPod(ctx, func(pod *store.Saved) bool {
		isNew := recent.add(pod.UID)
		if !isNew {
			return true
		}
		if started == l.query.Limit {
			overLimit = errPodLimit(l.query.Limit)
			return false
		}
		started++
		l.startPod(ctx, pod, started, logs)
		return ctx.Err() == nil
	})
	return unreadable, cmp.Or(err, overLimit)
}

// eachPod visits the pods that match, newest first, until visit returns false.
func (l *logSearch) eachPod(ctx context.Context, visit func(*store.Saved) bool) (unreadable int, err error) {
	if l.query.Name == "" {
		return l.store.Scan(ctx, l.selection(), visit)
	}
	few := l.selection()
	few.Query.Limit = min(few.Query.Limit, api.MaxLimit)
	found, err := l.store.Search(ctx, few, namesakesRoom(l.query))
	if err != nil {
		return 0, err
	}
	for i, pod := range found.Items {
		// A pod holds a part of its copy once a log has been opened.
		found.Items[i] = nil
		goOn := visit(pod)
		if !goOn {
			break
		}
	}
	if found.More {
		return found.Unreadable, errPodLimit(len(found.Items))
	}
	return found.Unreadable, nil
}

func (l *logSearch) startPod(ctx context.Context, pod *store.Saved, ordinal int, logs chan<- *searchedLog) {
	for _, log := range pod.AllLogs() {
		isAsked := l.container == "" || log.Container == l.container
		if !isAsked || log.State == archive.NeverStarted {
			continue
		}
		next := &searchedLog{
			found: logtext.FoundIn(pod.Record, log), whole: log.State == archive.Saved && log.MissingAttempts == 0,
			pods: ordinal, reached: l.selection().Reached(pod.FinishedAt), isNext: make(chan struct{}), done: make(chan struct{}),
		}
		logs <- next
		if log.Stored() && log.Size > 0 {
			go l.searchLog(ctx, pod, log, next)
		} else {
			close(next.done)
		}
	}
}

func (l *logSearch) searchLog(ctx context.Context, pod *store.Saved, stored archive.Log, log *searchedLog) {
	defer close(log.done)
	object, err := pod.OpenLog(ctx, stored)
	if err == nil {
		defer object.Close()
		log.read, err = l.matcher.Pausing(foundAhead, func() { <-log.isNext }).Search(ctx, object, &log.found)
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case store.IsAbsent(err):
		log.found.Fault = "the bucket no longer has it"
	case errors.Is(err, store.ErrBucket):
		l.log.Warn("could not read a log", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		log.found.Fault = bucketFailed
	default:
		log.found.Fault = "it is damaged, or its read broke off"
	}
}

// grepResults takes the searched logs in their order, and passes on what they have.
type grepResults struct {
	visit          func(api.GrepReply) error
	end            api.GrepEnd
	searched, sent int64
	toldAt         time.Time
}

// add fails once the budget is spent.
func (r *grepResults) add(log *searchedLog) error {
	switch {
	case r.searched > maxSearched:
		return fmt.Errorf("a search may read %d GiB of text", maxSearched>>30)
	case r.sent > maxFound:
		return fmt.Errorf("a search may return %d MiB of lines", maxFound>>20)
	}
	r.end.Pods = log.pods
	r.end.Logs++
	r.end.Reached = log.reached
	if !log.whole {
		r.end.NotWhole++
	}
	r.searched += log.read
	for _, line := range log.found.Lines {
		r.sent += int64(len(line.Text)) + 50
	}
	if log.found.Count > 0 || log.found.Fault != "" {
		if err := r.visit(api.GrepReply{Found: &log.found}); err != nil {
			return err
		}
	}
	if time.Since(r.toldAt) <= progressPeriod {
		return nil
	}
	err := r.visit(api.GrepReply{Searched: r.end.Pods})
	r.toldAt = time.Now()
	return err
}
