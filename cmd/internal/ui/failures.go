package ui

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

// How many kinds of failure a page lists, at first and when asked for more.
const (
	fewFailures  = 5
	manyFailures = 100
)

// failureList has the kind of failure first that happened last.
type failureList struct {
	Shown []*failureGroup
	Total int
	// More is nil if all are shown, or as many as can be.
	More *link
	// Unarchived counts the failed runs that are only in the cluster, and so in none of the sums.
	Unarchived int
}

// failureGroup is the runs that failed in one way. Its texts are the latest's.
type failureGroup struct {
	Latest      link
	Ref         stamp.Ref
	At          time.Time
	Count       int
	Cause       string
	FailingLine *archive.FailingLine
	// Novelty answers whether it is new. It is nil for runs that are not archived.
	Novelty *link
}

func (v *visit) failures(sums *report.Report, unarchived []*archive.Record) *failureList {
	groups := v.groupsOfLive(unarchived)
	for _, row := range sums.Signatures {
		groups = append(groups, v.groupOf(row))
	}
	slices.SortStableFunc(groups, func(a, b *failureGroup) int { return b.At.Compare(a.At) })
	list := &failureList{Total: len(groups), Unarchived: len(unarchived), Shown: groups[:min(len(groups), manyFailures)]}
	if v.parameter("all") != "failures" && len(groups) > fewFailures {
		list.Shown = groups[:fewFailures]
		list.More = new(v.here.With("all", "failures"))
	}
	return list
}

func (v *visit) groupOf(row *report.SignatureRow) *failureGroup {
	group := &failureGroup{
		Latest: objectLink(v.Rules, v.namespace, row.Latest.Ref).inPeriodOf(v.here), Ref: row.Latest.Ref, At: row.LastAt,
		Count: row.Count, Cause: row.Cause, FailingLine: row.FailingLine,
	}
	// A failure that several workloads share is new in none of them alone.
	if row.Signature != "" && len(row.Workloads) == 1 {
		question := namespaceLink(v.namespace).child("new").With("workload", row.Workloads[0]).With("signature", row.Signature)
		group.Novelty = new(question.With("uid", string(row.Latest.UID)).With("finished", row.LastAt.Format(time.RFC3339)))
	}
	return group
}

// groupsOfLive goes by the cause, since a signature would take a read of each log.
func (v *visit) groupsOfLive(runs []*archive.Record) (groups []*failureGroup) {
	slices.SortStableFunc(runs, func(a, b *archive.Record) int { return b.FinishedAt.Compare(a.FinishedAt) })
	known := map[[2]string]*failureGroup{}
	for _, run := range runs {
		key := [2]string{report.WorkloadOf(run, v.Rules), diagnose.Why(run)}
		if known[key] == nil {
			target := objectLink(v.Rules, v.namespace, run.Ref()).inPeriodOf(v.here)
			known[key] = &failureGroup{Latest: target, Ref: run.Ref(), At: run.FinishedAt, Cause: diagnose.Why(run)}
			groups = append(groups, known[key])
		}
		known[key].Count++
	}
	return groups
}

// unarchived returns those of some live runs of a period that its report has not counted.
// onlyFailed says that the rows name only failures.
func (v *visit) unarchived(live []*archive.Record, p *period, rows []*report.Row, onlyFailed bool) (missing []*archive.Record) {
	byWorkload := map[string]*report.Row{}
	for _, row := range rows {
		byWorkload[row.Workload] = row
	}
	// A row names only its latest runs, so the archive is asked for the older ones.
	var older []*archive.Record
	for _, run := range live {
		row := cmp.Or(byWorkload[report.WorkloadOf(run, v.Rules)], &report.Row{})
		if !p.covers(run) || slices.ContainsFunc(row.Latest, func(named report.Run) bool { return isSameRun(named, run) }) {
			continue
		}
		counted, named := row.Runs, len(row.Latest)
		if onlyFailed {
			counted = row.Failures
		}
		mayBeCounted := counted > named && named > 0 && !run.FinishedAt.After(row.Latest[named-1].FinishedAt)
		if mayBeCounted {
			older = append(older, run)
		} else {
			missing = append(missing, run)
		}
	}
	saved, err := v.finder.SavedAmong(v.ctx, older)
	if err != nil {
		v.warnings.add("Some failures may be listed twice, since the archive could not be asked for them: " + err.Error())
	}
	return append(missing, slices.DeleteFunc(older, func(run *archive.Record) bool { return saved.Has(run.UID) })...)
}

// isSameRun also takes a pod that stands in for its run.
func isSameRun(named report.Run, live *archive.Record) bool {
	if named.UID == "" {
		return named.Name == live.Name
	}
	return named.UID == live.UID || slices.ContainsFunc(live.Owners, func(owner stamp.Ref) bool { return owner.UID == named.UID })
}

// noveltyView is a part of a list of failures. The script asks for it afterwards, since it takes a pass over the whole archive.
type noveltyView struct {
	IsNew bool
	Why   string
}

func (*noveltyView) frame() frame { return frame{template: "novelty"} }

func (v *visit) novelty() (view, error) {
	finishedAt, err := time.Parse(time.RFC3339, v.parameter("finished"))
	if err != nil {
		return nil, mistakef("finished: write a time with its zone")
	}
	client, err := v.finder.Archive()
	if err != nil {
		return nil, err
	}
	q := api.Query{
		Namespace: v.namespace, Workload: v.here.Get("workload"), Traits: api.Traits{Signature: v.parameter("signature")},
		UID: types.UID(v.parameter("uid")), Until: finishedAt,
	}
	found, err := client.Precedent(v.ctx, q)
	if err != nil {
		return nil, err
	}
	history := explain.HistoryOf(finder.Precedent{Precedent: found, Workload: q.Workload})
	return &noveltyView{IsNew: history.IsNew, Why: history.DescribeSeen(v.now)}, nil
}
