package ui

import (
	"slices"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/plan"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// How many pods and runs each list shows, at first and when asked for more.
const (
	fewVerdicts  = 8
	manyVerdicts = 500
)

// planView is what the command plan shows.
type planView struct {
	Lists []*verdictList
	// Failed has the latest first. It stands in for the failures of an archive.
	Failed  []*verdictRow
	Command string
}

type verdictList struct {
	ID, Title, IfEmpty string
	Total              int
	Shown              []verdictRow
	// More is nil if all are shown, or as many as can be.
	More *link
}

type verdictRow struct {
	evaluate.Item
	Ref  stamp.Ref
	When string
}

func verdictOf(result *evaluate.Result) *verdictRow {
	return &verdictRow{Ref: result.Object.Ref(), Item: result.Item(), When: plan.When(result)}
}

func (v *visit) plan() (*planView, error) {
	results, err := v.verdicts()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(results, plan.GoesSooner)
	next := &verdictList{ID: "next", Title: "What goes next", IfEmpty: "Nothing has a deadline."}
	kept := &verdictList{ID: "kept", Title: "What is kept, and why", IfEmpty: "Nothing that has finished is held back."}
	unfinished := &verdictList{ID: "unfinished", Title: "Not finished yet", IfEmpty: "Nothing is running."}
	for _, result := range results {
		list := unfinished
		if plan.When(result) != "" {
			list = next
		} else if result.Object.Finished() {
			list = kept
		}
		list.Total++
		isExpanded := v.parameter("all") == list.ID
		switch {
		case list.Total <= fewVerdicts, isExpanded && list.Total <= manyVerdicts:
			list.Shown = append(list.Shown, *verdictOf(result))
		case !isExpanded && list.More == nil:
			list.More = new(v.here.With("all", list.ID))
		}
	}
	return &planView{Lists: []*verdictList{next, kept, unfinished}, Failed: latestFailed(results), Command: v.command("plan")}, nil
}

func latestFailed(results []*evaluate.Result) (rows []*verdictRow) {
	failed := slices.DeleteFunc(slices.Clone(results), func(result *evaluate.Result) bool {
		return !result.Object.Finished() || result.Object.Outcome().String() != archive.Failed
	})
	finishOf := func(result *evaluate.Result) time.Time {
		at, _ := result.Object.FinishTime(time.Time{})
		return at
	}
	slices.SortStableFunc(failed, func(a, b *evaluate.Result) int { return finishOf(b).Compare(finishOf(a)) })
	for _, result := range failed[:min(len(failed), shownFailures)] {
		rows = append(rows, verdictOf(result))
	}
	return rows
}

// verdicts covers the runs too, where the install is known to clean them up.
func (v *visit) verdicts() ([]*evaluate.Result, error) {
	client := v.Cluster.Client
	source := evaluate.NewCluster(client, v.namespace)
	evaluator := source.Evaluator()
	evaluator.NameRemovers = true
	evaluator.NameStuck = true
	source.StartSurvey(v.ctx)
	if err := source.EachPod(v.ctx, evaluator.Add); err != nil {
		return nil, err
	}
	stampsRuns, _ := client.StampsRuns(v.ctx)
	if stampsRuns {
		unread, err := source.EachRun(v.ctx, evaluator.Add)
		if err != nil {
			return nil, err
		}
		v.warnings.add(plan.MissingKinds(unread)...)
	}
	results, err := evaluator.Decide(v.ctx, client.Now())
	if err == nil {
		v.warnings.add(plan.Unlisted(evaluator, stampsRuns)...)
	}
	return results, err
}
