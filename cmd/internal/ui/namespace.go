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
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	shownWorkloads = 25
	stripRuns      = 20
)

type namespaceView struct {
	Name     string
	Period   *period
	Here     link
	Chart    *chart
	Failures *failureList
	// Workloads is one page of those that match the filter.
	Workloads      []*report.Row
	Matching       int
	Pages          []choice
	ArchiveProblem *problem
	Plan           *planView
	PlanProblem    *problem
	// Mode is nil for a namespace that cleans up as usual.
	Mode *mode
	// Commands print what the page shows.
	Commands []string
}

// mode says why nothing is removed. Start, unless it is empty, is the command that changes that, and Preview shows what it would do.
type mode struct{ Text, Preview, Start string }

func (n *namespaceView) frame() frame { return frame{template: "namespace", Title: n.Name} }

func (v *visit) namespacePage() (view, error) {
	p, err := v.period()
	if err != nil {
		return nil, err
	}
	n := &namespaceView{Name: v.namespace, Period: p, Here: v.here}
	var planErr, liveErr error
	var live []*archive.Record
	var isGone bool
	var reads sync.WaitGroup
	if v.Cluster != nil {
		reads.Go(func() { n.Plan, planErr = v.plan() })
		reads.Go(func() { n.Mode, isGone = v.mode() })
		reads.Go(func() { live, liveErr = v.finder.LiveFailures(v.ctx) })
	}
	sums, archiveErr := v.report(p, api.Query{Latest: stripRuns, By: report.BySignature})
	reads.Wait()
	switch {
	case archiveErr != nil && (n.Plan == nil || isGone && !finder.IsOff(archiveErr)):
		return nil, cmp.Or(planErr, archiveErr)
	case isGone && len(sums.Items) == 0:
		return nil, fmt.Errorf("%w namespace %s, and no run of one in this time", finder.ErrNotFound, v.namespace)
	case liveErr != nil && planErr == nil:
		v.warnings.add("The failures that are only in the cluster could not be read: " + liveErr.Error())
	}
	n.ArchiveProblem = v.problemOf(archiveErr)
	n.PlanProblem = v.problemOf(planErr)
	n.Chart = p.chart(sums.Items...)
	n.Failures = v.failures(sums, v.unarchived(live, p, sums.Items, false))
	if archiveErr == nil {
		n.Commands = append(n.Commands, v.command(append([]string{"report"}, p.flags()...)...))
	}
	if n.Plan != nil {
		n.Commands = append(n.Commands, n.Plan.Commands...)
	}
	return n, v.addWorkloads(n, sums.Items)
}

var optedIn = map[string]string{stamp.EnabledLabel: "true"}

func (v *visit) readNamespace(name string) (*metav1.ObjectMeta, error) {
	return evaluate.ReadNamespace(v.ctx, evaluate.NewCluster(v.Cluster.Client, name), name)
}

// mode says nothing of a namespace that cannot be read. Each verdict then does.
func (v *visit) mode() (_ *mode, isGone bool) {
	namespace, err := v.readNamespace(v.namespace)
	optIn := v.optInCommand(v.namespace)
	switch present := v.Cluster.Stamper.Mode(namespace); {
	case kube.Classify(err).Gone():
		return &mode{Text: "This namespace has been deleted. What you see is from the archive."}, true
	case err != nil:
	case v.Cluster.Stamper.Mode(&metav1.ObjectMeta{Name: v.namespace, Labels: optedIn}) == stamp.ModeOff:
		return &mode{Text: "This namespace cannot opt in, so podlapse neither saves nor removes its pods."}, false
	case present == stamp.ModeOff:
		const text = "This namespace has not opted in, so podlapse neither saves nor removes its pods."
		return &mode{Text: text, Preview: v.command("plan", "--resolve"), Start: optIn}, false
	case stamp.Paused(namespace.Labels):
		return &mode{Text: "This namespace is paused, so nothing is removed.", Start: v.command("resume")}, false
	case present == stamp.ModeDryRun:
		return &mode{Text: "This namespace is in a dry run, so nothing is removed.", Preview: v.command("plan"), Start: optIn}, false
	}
	return nil, false
}

func (v *visit) addWorkloads(n *namespaceView, rows []*report.Row) error {
	page, err := v.number("page")
	if err != nil {
		return err
	}
	filter := strings.ToLower(v.parameter("name"))
	rows = slices.DeleteFunc(rows, func(row *report.Row) bool { return !strings.Contains(strings.ToLower(row.Workload), filter) })
	// A workload that often needs a retry wants a look as much as one that fails.
	slices.SortStableFunc(rows, func(a, b *report.Row) int { return b.Failures + b.PassedOnRetry - a.Failures - a.PassedOnRetry })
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
