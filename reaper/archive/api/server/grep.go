package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// GrepWorkers is how many logs one search reads at once.
	GrepWorkers = 12
)

// searchedLog is one log on its way through a search.
type searchedLog struct {
	found logtext.Found
	whole bool
	// pods counts those up to this log's, which finished at finishedAt.
	pods       int
	finishedAt time.Time
	read       int64
	done       chan struct{}
}

// grep answers with the matches of the newest pods first, as it finds them.
func (r *request) grep(w http.ResponseWriter) error {
	query, err := r.grepQuery()
	if err != nil {
		return err
	}
	matcher, err := logtext.NewMatcher(query)
	if err != nil {
		return httpError{http.StatusBadRequest, err.Error()}
	}
	needed := r.allOf(listPods, getLog)
	if r.query.Name != "" {
		needed = r.allOf(getLog)
	}
	namespaces, err := r.visible(needed)
	if err != nil {
		return err
	}
	// A selector would tell one who may read only its log what labels a pod has.
	if r.query.Name != "" && !r.query.Selector.Empty() {
		return httpError{http.StatusBadRequest, "give a pod's name or a selector, and not both"}
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), grepTime, fmt.Errorf("a search may take %s", grepTime))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	logs := make(chan *searchedLog, GrepWorkers-2)
	var unreadable int
	go func() {
		defer close(logs)
		unreadable, err = r.eachLog(ctx, namespaces, query.Container, matcher, logs)
	}()
	w.Header().Set("Content-Type", "application/x-ndjson")
	end := sendFound(ctx, w, logs, stop)
	end.Unreadable = unreadable
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, store.ErrBucket) {
		r.Log.Warn("could not search the bucket", "error", err)
		err = errors.New("the bucket failed; the archiver's log says why")
	}
	if err != nil {
		end.StoppedShort = err.Error()
	} else {
		end.Reached = time.Time{}
	}
	_ = json.NewEncoder(w).Encode(api.GrepReply{End: &end}) // The client misses the last line.
	return nil
}

func (r *request) grepQuery() (logtext.Grep, error) {
	values := r.URL.Query()
	lines, err := strconv.Atoi(cmp.Or(values.Get("context"), "0"))
	if err != nil {
		return logtext.Grep{}, invalid("context")
	}
	return logtext.Grep{
		Pattern: values.Get("pattern"), Container: values.Get("container"), Context: lines,
		IgnoreCase: values.Get("ignoreCase") == "true", Fixed: values.Get("fixed") == "true", CountOnly: values.Get("count") == "true",
	}, nil
}

// eachLog starts the search in each log, as fast as logs takes them.
func (r *request) eachLog(
	ctx context.Context, namespaces []archive.Folder, container string, matcher *logtext.Matcher, logs chan<- *searchedLog,
) (unreadable int, err error) {
	pods := 0
	// A pod that was saved again can be in the listings of two hours.
	seen := sets.New[types.UID]()
	visit := func(record *archive.Record) bool {
		if seen.Has(record.UID) {
			return true
		}
		seen.Insert(record.UID)
		if pods == r.query.Limit {
			err = fmt.Errorf("it reached the limit of %d pods", pods)
			return false
		}
		pods++
		for _, log := range record.AllLogs() {
			if log.State == archive.NeverStarted || container != "" && log.Container != container {
				continue
			}
			next := &searchedLog{
				found: logtext.FoundIn(record, log), whole: log.State == archive.Saved && log.MissingAttempts == 0,
				pods: pods, finishedAt: record.FinishedAt, done: make(chan struct{}),
			}
			logs <- next
			if log.Stored() && log.Size > 0 {
				go r.searchLog(ctx, matcher, record.Folder().Log(log), next)
			} else {
				close(next.done)
			}
		}
		return ctx.Err() == nil
	}
	if r.query.Name == "" && r.query.OwnerName == "" {
		unreadable, scanErr := r.Store.Scan(ctx, namespaces, &r.query, visit)
		return unreadable, cmp.Or(scanErr, err)
	}
	few := r.query
	few.Limit = min(few.Limit, store.MaxItems)
	listing, err := r.Store.Search(ctx, namespaces, &few)
	if err != nil {
		return 0, err
	}
	for _, record := range listing.Items {
		if !visit(record) {
			break
		}
	}
	if listing.More {
		err = fmt.Errorf("it reached the limit of %d pods", few.Limit)
	}
	return listing.Unreadable, err
}

func (r *request) searchLog(ctx context.Context, matcher *logtext.Matcher, key string, log *searchedLog) {
	defer close(log.done)
	object, err := r.Store.Read(ctx, key)
	if err == nil {
		defer object.Close()
		log.read, err = matcher.Search(ctx, object, &log.found)
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case store.IsAbsent(err):
		log.found.Fault = "the bucket no longer has it"
	case errors.Is(err, store.ErrBucket):
		r.Log.Warn("could not read a log", "key", key, "error", err)
		log.found.Fault = "the bucket failed; the archiver's log says why"
	default:
		log.found.Fault = "it is damaged, or its read broke off"
	}
}

// sendFound takes the logs in their order. It calls stop once the budget is spent, and sends no more.
func sendFound(ctx context.Context, w http.ResponseWriter, logs <-chan *searchedLog, stop context.CancelCauseFunc) (end api.GrepEnd) {
	out := json.NewEncoder(w)
	var searched, sent int64
	flushedAt := time.Now()
	for log := range logs {
		<-log.done
		if ctx.Err() != nil {
			continue
		}
		switch {
		case searched > maxSearched:
			stop(fmt.Errorf("a search may read %d GiB of text", maxSearched>>30))
			continue
		case sent > maxFound:
			stop(fmt.Errorf("a search may return %d MiB of lines", maxFound>>20))
			continue
		}
		end.Pods = log.pods
		// Within an hour, the namespaces come one after the other.
		end.Reached = log.finishedAt.Truncate(time.Hour).Add(time.Hour)
		searched += log.read
		if !log.whole {
			end.NotWhole++
		}
		if log.found.Count > 0 || log.found.Fault != "" {
			_ = out.Encode(api.GrepReply{Found: &log.found}) // A client that has left ends ctx.
		}
		for _, line := range log.found.Lines {
			sent += int64(len(line.Text)) + 50
		}
		if time.Since(flushedAt) > time.Second/4 {
			_ = out.Encode(api.GrepReply{Searched: end.Pods})
			_ = http.NewResponseController(w).Flush()
			flushedAt = time.Now()
		}
	}
	return end
}
