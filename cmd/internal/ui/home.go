package ui

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

type homeView struct {
	Period *period
	// Namespaces has the most failures first.
	Namespaces     []*namespaceRow
	ArchiveProblem *problem
	// Checks has the worst first.
	Checks []status.Line
	// Failed and Unchecked name the checks in those states.
	Failed, Unchecked []string
	HealthProblem     *problem
	// OptIn is the command for a cluster in which no namespace has.
	OptIn  string
	IsLive bool
}

// namespaceRow has one side or both.
type namespaceRow struct {
	Name  string
	Live  *status.Namespace
	Saved *report.Row
	Chart *chart
	// State is set for a namespace that only the archive lists, if the cluster has been asked why.
	State string
}

func (*homeView) frame() frame { return frame{template: "home", Title: "Namespaces"} }

func (v *visit) home() (view, error) {
	p, err := v.period()
	if err != nil {
		return nil, err
	}
	var health *status.Report
	var healthErr error
	var only string
	var reads sync.WaitGroup
	reads.Go(func() { health, only, healthErr = v.health() })
	sums, archiveErr := v.report(p, api.Query{})
	reads.Wait()
	// One who may read neither can still name a namespace.
	if healthErr != nil && archiveErr != nil && only == "" {
		return nil, healthErr
	}
	home := &homeView{Period: p, ArchiveProblem: v.problemOf(archiveErr), HealthProblem: v.problemOf(healthErr), IsLive: v.Cluster != nil}
	health = cmp.Or(health, &status.Report{})
	home.Failed = namesOf(health.Checks, status.Failed)
	home.Unchecked = namesOf(health.Checks, status.Unknown)
	order := []status.State{status.Failed, status.Warning, status.Unknown, status.OK}
	home.Checks = slices.SortedStableFunc(slices.Values(health.Lines()), func(a, b status.Line) int {
		return slices.Index(order, a.State) - slices.Index(order, b.State)
	})
	if home.IsLive && healthErr == nil && only == "" && len(health.Namespaces) == 0 {
		home.OptIn = v.optInCommand(v.Cluster.Namespace)
	}
	home.Namespaces = namespaceRows(health.Namespaces, sums.Items, p)
	v.addStates(home.Namespaces)
	return home, nil
}

func namesOf(checks []status.Check, state status.State) (names []string) {
	for _, check := range checks {
		if check.State == state && !slices.Contains(names, check.Name) {
			names = append(names, check.Name)
		}
	}
	return names
}

// addStates says why a namespace that has runs in the archive is not among those that have opted in.
func (v *visit) addStates(rows []*namespaceRow) {
	const readsAtOnce = 8
	unlisted := slices.DeleteFunc(slices.Clone(rows), func(row *namespaceRow) bool { return row.Live != nil || v.Cluster == nil })
	workqueue.ParallelizeUntil(v.ctx, readsAtOnce, len(unlisted), func(i int) {
		row := unlisted[i]
		namespace, err := v.readNamespace(row.Name)
		switch {
		case kube.Classify(err).Gone():
			row.State = "deleted"
		case err != nil:
			row.State = "could not be checked"
		case v.Cluster.Stamper.Mode(namespace) == stamp.ModeOff:
			row.State = "opted out"
		}
	})
}

func namespaceRows(live []*status.Namespace, saved []*report.Row, p *period) []*namespaceRow {
	rows := map[string]*namespaceRow{}
	for _, n := range live {
		rows[n.Name] = &namespaceRow{Name: n.Name, Live: n, Saved: &report.Row{}}
	}
	for _, sum := range saved {
		row := cmp.Or(rows[sum.Namespace], &namespaceRow{Name: sum.Namespace})
		row.Saved = sum
		rows[sum.Namespace] = row
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b *namespaceRow) int {
		return cmp.Or(b.Saved.Failures-a.Saved.Failures, cmp.Compare(a.Name, b.Name))
	})
	for _, row := range sorted[:min(len(sorted), shownWorkloads)] {
		row.Chart = p.chart(row.Saved)
	}
	return sorted
}

// health is what the command status finds. The archiver can only speak of itself.
// only is the one namespace that was checked for a user who may not list them.
func (v *visit) health() (found *status.Report, only string, err error) {
	if v.Cluster == nil {
		client, err := v.finder.Archive()
		if err != nil {
			return nil, "", err
		}
		found, err = status.OfArchiver(v.ctx, client, v.InstallNamespace)
		return found, "", err
	}
	found, err = v.inspect("")
	if kube.Classify(err) != kube.Forbidden {
		return found, "", err
	}
	v.warnings.add("You may not list namespaces, so the checks cover only " + v.Cluster.Namespace + ".")
	found, err = v.inspect(v.Cluster.Namespace)
	return found, v.Cluster.Namespace, err
}

func (v *visit) inspect(namespace string) (*status.Report, error) {
	// An inspection adds to the excluded namespaces.
	stamper := *v.Cluster.Stamper
	stamper.Excluded = slices.Clone(stamper.Excluded)
	inspector := status.Inspector{
		Client: v.Cluster.Client, Stamper: &stamper, InstallNamespace: v.InstallNamespace, Namespace: namespace,
		Grace: status.DefaultGrace, Archive: v.finder.Archive,
	}
	inspector.Runs, _ = v.Cluster.Client.StampsRuns(v.ctx) // As for the command, one who may not see that gets the pods.
	return inspector.Inspect(v.ctx)
}
