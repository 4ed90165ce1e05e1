package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// shownRuns is how many a workload's page lists. Its chart leads to the others.
const shownRuns = 200

type workloadView struct {
	Kind, Name string
	Period     *period
	Sum        *report.Row
	Chart      *chart
	Failures   *failureList
	Filters    []choice
	// Runs has the newest first. Omitted says that there are more in the period.
	Runs           []runRow
	Omitted        bool
	ArchiveProblem *problem
	Commands       []string
}

type runRow struct {
	// Run has no outcome until it has ended.
	report.Run
	// Length is its share of the longest.
	Length float64
}

func (w *workloadView) frame() frame {
	return frame{template: "workload", Title: w.Kind + "/" + w.Name}
}

func (v *visit) workload(ref stamp.Ref) (view, error) {
	p, err := v.period()
	if err != nil {
		return nil, err
	}
	var live []*archive.Record
	var liveErr error
	var reads sync.WaitGroup
	reads.Go(func() { live, liveErr = v.finder.LiveOf(v.ctx, ref.String()) })
	onlyFailed := v.parameter("outcome") == "failed"
	sums, archiveErr := v.report(p, api.Query{Workload: ref.String(), Latest: shownRuns, LatestFailed: onlyFailed, By: report.BySignature})
	reads.Wait()
	if len(live) == 0 && len(sums.Items) == 0 && !v.exists(ref) {
		notFound := fmt.Errorf("%w %s in namespace %s, and no run of one", finder.ErrNotFound, ref, v.namespace)
		return nil, cmp.Or(liveErr, archiveErr, notFound)
	}
	if liveErr != nil {
		v.warnings.add("The runs that are still in the cluster could not be read: " + liveErr.Error())
	}
	w := &workloadView{
		Kind: ref.Kind.GroupKind().Kind, Name: ref.Name, Period: p, Sum: &report.Row{},
		Chart: p.chart(sums.Items...), ArchiveProblem: v.problemOf(archiveErr),
		Filters: []choice{
			{Text: "All", Link: v.here.With("outcome", ""), Current: !onlyFailed},
			{Text: "Failed", Link: v.here.With("outcome", "failed"), Current: onlyFailed},
		},
	}
	if len(sums.Items) > 0 {
		w.Sum = sums.Items[0]
		w.Kind, _, _ = strings.Cut(w.Sum.Workload, "/")
	}
	w.addRuns(live, onlyFailed)
	failed := slices.DeleteFunc(live, func(run *archive.Record) bool { return !hasFailed(run) })
	w.Failures = v.failures(sums, v.unarchived(failed, p, sums.Items, onlyFailed))
	if v.Rules.Rule(ref.Kind).Schedules() && archive.ValidName(ref.Name) {
		w.Commands = []string{v.command("explain", argumentFor(ref)), v.command("logs", argumentFor(ref), "--last")}
	}
	return w, nil
}

// exists is for a workload with no run in the period. What cannot be read does not count.
func (v *visit) exists(ref stamp.Ref) bool {
	if v.Cluster != nil && v.Rules.Rule(ref.Kind) != nil && archive.ValidName(ref.Name) {
		if live, _ := v.Cluster.Client.Get(v.ctx, kube.Query{Kind: ref.Kind, Namespace: v.namespace}, ref.Name); live != nil {
			return true
		}
	}
	if archive.ValidName(ref.Name) && v.finder.HasSavedPods(v.ctx, ref) {
		return true
	}
	// A workload may be no owner, such as a template or a pattern of names.
	always, _ := v.report(&period{bars: 1}, api.Query{Workload: ref.String()})
	return len(always.Items) > 0
}

func hasFailed(run *archive.Record) bool {
	return !run.Cancelled && run.HasFailed()
}

func (w *workloadView) addRuns(live []*archive.Record, onlyFailed bool) {
	for _, run := range w.Sum.Latest {
		w.Runs = append(w.Runs, runRow{Run: run})
	}
	w.Omitted = len(w.Runs) < w.Sum.Failures || !onlyFailed && len(w.Runs) < w.Sum.Runs
	for _, record := range live {
		run := report.Run{
			Ref: record.Ref(), Outcome: record.Outcome, Cause: diagnose.Why(record), Cancelled: record.Cancelled,
			StartedAt: record.CreatedAt, FinishedAt: record.FinishedAt,
		}
		run.Failed = hasFailed(record)
		isListed := slices.ContainsFunc(w.Runs, func(r runRow) bool { return isSameRun(r.Run, record) })
		if !isListed && (run.Failed || !onlyFailed) && w.Period.covers(record) {
			w.Runs = append(w.Runs, runRow{Run: run})
		}
	}
	slices.SortStableFunc(w.Runs, func(a, b runRow) int { return b.StartedAt.Compare(a.StartedAt) })
	w.Omitted = w.Omitted || len(w.Runs) > shownRuns
	w.Runs = w.Runs[:min(len(w.Runs), shownRuns)]
	longest := time.Second
	for _, run := range w.Runs {
		longest = max(longest, run.FinishedAt.Sub(run.StartedAt))
	}
	for i, run := range w.Runs {
		w.Runs[i].Length = max(float64(run.FinishedAt.Sub(run.StartedAt))/float64(longest), 0)
	}
}

// covers takes what has not ended for a part of the present.
func (p *period) covers(record *archive.Record) bool {
	if record.FinishedAt.IsZero() {
		return !p.IsPast
	}
	// A node's clock may be ahead.
	return !record.FinishedAt.Before(p.Since) && (!p.IsPast || !record.FinishedAt.After(p.Until))
}
