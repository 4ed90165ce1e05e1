package ui

import (
	"slices"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/plan"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// How many pods and runs each list shows, at first and when asked for more.
const (
	fewVerdicts  = 8
	manyVerdicts = 500
)

// planView is what the command plan shows.
type planView struct {
	// Stuck stands apart from the other Lists.
	Stuck    *verdictList
	Lists    []*verdictList
	Commands []string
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
	Link link
	When string
}

// Heading says when it goes.
func (r *verdictRow) Heading() string {
	switch {
	case r.When != "":
		return "It goes " + r.When
	case r.Action == verdict.Wait:
		return "It has no deadline yet"
	}
	return "podlapse keeps it"
}

func verdictOf(result *evaluate.Result) *verdictRow {
	return &verdictRow{Ref: result.Object.Ref(), Item: result.Item(), When: plan.When(result)}
}

func (v *visit) plan() (*planView, error) {
	stampsRuns, _ := v.Cluster.Client.StampsRuns(v.ctx) // As for the command, one who may not see that gets the pods.
	results, err := v.verdicts(stampsRuns)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(results, plan.GoesSooner)
	stuck := &verdictList{ID: "stuck", Title: "Stuck now"}
	next := &verdictList{ID: "next", Title: "What goes next", IfEmpty: "Nothing has a deadline."}
	kept := &verdictList{ID: "kept", Title: "What is kept, and why", IfEmpty: "Nothing that has finished is held back."}
	unfinished := &verdictList{ID: "unfinished", Title: "Not finished yet", IfEmpty: "Nothing else is running."}
	for _, result := range results {
		list := unfinished
		switch {
		case result.Stuck != nil && result.Stuck.Stuck:
			list = stuck
		case result.Verdict.WithoutDryRun().Reason == verdict.ReasonHeld:
			list = kept
		case plan.When(result) != "":
			list = next
		case result.Object.Finished():
			list = kept
		}
		v.addTo(list, result)
	}
	view := &planView{Stuck: stuck, Lists: []*verdictList{next, kept, unfinished}, Commands: []string{v.command("plan")}}
	if stampsRuns {
		view.Commands = append(view.Commands, v.command("plan", "--runs"))
	}
	return view, nil
}

func (v *visit) addTo(list *verdictList, result *evaluate.Result) {
	list.Total++
	isExpanded := v.parameter("all") == list.ID
	switch {
	case list.Total <= fewVerdicts, isExpanded && list.Total <= manyVerdicts:
		row := verdictOf(result)
		row.Link = objectLink(v.Rules, v.namespace, row.Ref).inPeriodOf(v.here)
		list.Shown = append(list.Shown, *row)
	case !isExpanded && list.More == nil:
		list.More = new(v.here.With("all", list.ID))
	}
}

// verdicts covers the runs too, where the install is known to clean them up.
func (v *visit) verdicts(stampsRuns bool) ([]*evaluate.Result, error) {
	client := v.Cluster.Client
	source := evaluate.NewCluster(client, v.namespace)
	evaluator := source.Evaluator()
	evaluator.NameRemovers = true
	evaluator.NameStuck = true
	source.StartSurvey(v.ctx)
	if err := source.EachPod(v.ctx, evaluator.Add); err != nil {
		return nil, err
	}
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
