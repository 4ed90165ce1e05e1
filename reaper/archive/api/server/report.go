package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
)

// The budget of a report. Listings that it had to make are kept, so the next one gets further.
const (
	maxReported = 150_000
	reportTime  = 90 * time.Second
)

// report leaves out the records of runs that the caller may not list, and then goes by their pods.
func (r *request) report(w http.ResponseWriter) error {
	// With a name, the right to get that one run would count for all.
	if r.query.Name != "" || r.query.OwnerName != "" || r.query.UID != "" {
		return httpError{http.StatusBadRequest, "a report takes no name, owner or UID"}
	}
	options, err := r.reportOptions()
	if err != nil {
		return err
	}
	namespaces, err := r.visible(r.allOf(listPods))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), reportTime)
	defer cancel()
	ofPods := r.query
	// A later record shows that a run had not ended by then.
	r.query.Until = time.Time{}
	runCollections, failed := r.runsIn(namespaces)
	builder := report.NewBuilder(r.Rules)
	var stoppedShort string
	var unreadable int
	scan := func(what string, collections []archive.Folder, q *store.Query) error {
		n := 0
		reached := options.Until
		passedOver, err := r.Store.Scan(ctx, collections, q, func(record *archive.Record) bool {
			builder.Add(record)
			n++
			reached = record.FinishedAt
			return n < maxReported
		})
		unreadable += passedOver
		outOfTime := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
		if outOfTime || n == maxReported {
			stoppedShort = fmt.Sprintf("a report reads at most %d %s, for at most %s; it lacks some from before %s",
				maxReported, what, reportTime, reached.Add(time.Hour).Truncate(time.Hour).UTC().Format(time.RFC3339))
			return nil
		}
		return err
	}
	if err := errors.Join(scan("runs", runCollections, &r.query), failed()); err != nil {
		return err
	}
	if err := scan("pods", namespaces, &ofPods); err != nil {
		return err
	}
	result := builder.Report(options, r.IsRunning)
	result.StoppedShort = stoppedShort
	result.Unreadable = unreadable
	return sendJSON(w, result)
}

func (r *request) reportOptions() (o report.Options, err error) {
	o = report.Options{
		Since: r.query.Since, Until: cmp.Or(r.query.Until, time.Now()), ByNamespace: r.namespace == "",
		Workload: r.URL.Query().Get("workload"), LatestFailed: r.URL.Query().Get("latestFailed") == "true",
	}
	o.Periods, err = r.number("periods", report.UsualPeriods, 1, report.MaxPeriods)
	if err != nil {
		return o, err
	}
	o.Latest, err = r.number("latest", 0, 0, report.MaxLatest)
	return o, err
}
