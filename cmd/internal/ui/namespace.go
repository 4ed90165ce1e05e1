package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	shownWorkloads = 25
	shownFailures  = 5
	stripRuns      = 20
)

type namespaceView struct {
	Name   string
	Period *period
	Here   link
	Chart  *chart
	// Failures are the workloads whose last failure is the most recent.
	Failures []*report.Row
	// Workloads is one page of those that match the filter.
	Workloads      []*report.Row
	Matching       int
	Pages          []choice
	ArchiveProblem *problem
	Plan           *planView
	PlanProblem    *problem
	// Mode is empty for a namespace that cleans up as usual. Command turns that on.
	Mode, Command string
}

func (n *namespaceView) frame() frame { return frame{template: "namespace", Title: n.Name} }

func (v *visit) namespacePage() (view, error) {
	p, err := v.period()
	if err != nil {
		return nil, err
	}
	n := &namespaceView{Name: v.namespace, Period: p, Here: v.here}
	var planErr error
	var isGone bool
	var reads sync.WaitGroup
	if v.Cluster != nil {
		reads.Go(func() { n.Plan, planErr = v.plan() })
		reads.Go(func() { isGone = v.addMode(n) })
	}
	sums, archiveErr := v.report(p, api.Query{Latest: stripRuns})
	reads.Wait()
	switch {
	case archiveErr != nil && (n.Plan == nil || isGone && !finder.IsOff(archiveErr)):
		return nil, cmp.Or(planErr, archiveErr)
	case isGone && len(sums.Items) == 0:
		return nil, fmt.Errorf("%w namespace %s, and no run of one in this time", finder.ErrNotFound, v.namespace)
	}
	n.ArchiveProblem = v.problemOf(archiveErr)
	n.PlanProblem = v.problemOf(planErr)
	n.Chart = p.chart(sums.Items...)
	n.Failures = slices.DeleteFunc(slices.Clone(sums.Items), func(row *report.Row) bool { return row.LastFailure == nil })
	slices.SortStableFunc(n.Failures, func(a, b *report.Row) int { return b.LastFailure.FinishedAt.Compare(a.LastFailure.FinishedAt) })
	n.Failures = n.Failures[:min(len(n.Failures), shownFailures)]
	return n, v.addWorkloads(n, sums.Items)
}

var optedIn = map[string]string{stamp.EnabledLabel: "true"}

// addMode says nothing of a namespace that cannot be read. Each verdict then does.
func (v *visit) addMode(n *namespaceView) (isGone bool) {
	namespace, err := evaluate.ReadNamespace(v.ctx, evaluate.NewCluster(v.Cluster.Client, v.namespace), v.namespace)
	switch mode := v.Cluster.Stamper.Mode(namespace); {
	case kube.Classify(err).Gone():
		n.Mode = "This namespace has been deleted. What you see is from the archive."
		return true
	case err != nil:
	case v.Cluster.Stamper.Mode(&metav1.ObjectMeta{Name: v.namespace, Labels: optedIn}) == stamp.ModeOff:
		n.Mode = "This namespace cannot opt in, so podlapse neither saves nor removes its pods."
	case mode == stamp.ModeOff:
		n.Mode = "This namespace has not opted in, so podlapse neither saves nor removes its pods."
		n.Command = v.optInCommand(v.namespace)
	case stamp.Paused(namespace.Labels):
		n.Mode = "This namespace is paused, so nothing is removed."
		n.Command = v.command("resume")
	case mode == stamp.ModeDryRun:
		n.Mode = "This namespace is in a dry run, so nothing is removed."
		n.Command = v.optInCommand(v.namespace)
	}
	return false
}

func (v *visit) addWorkloads(n *namespaceView, rows []*report.Row) error {
	page, err := v.number("page")
	if err != nil {
		return err
	}
	filter := strings.ToLower(v.parameter("name"))
	rows = slices.DeleteFunc(rows, func(row *report.Row) bool { return !strings.Contains(strings.ToLower(row.Workload), filter) })
	n.Matching = len(rows)
	pages := slices.Collect(slices.Chunk(rows, shownWorkloads))
	if len(pages) == 0 {
		return nil
	}
	page = min(max(page, 1), len(pages))
	n.Workloads = pages[page-1]
	for _, row := range n.Workloads {
		// A strip is read as a time axis.
		slices.Reverse(row.Latest)
	}
	if page > 1 {
		n.Pages = append(n.Pages, choice{Text: "Previous", Link: v.here.With("page", strconv.Itoa(page-1))})
	}
	if page < len(pages) {
		n.Pages = append(n.Pages, choice{Text: "Next", Link: v.here.With("page", strconv.Itoa(page+1))})
	}
	return nil
}
