package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Runs counts a namespace's top-level runs.
type Runs struct {
	Total         int `json:"total"`
	Unstamped     int `json:"unstamped"`
	Overdue       int `json:"overdue"`
	WaitingOnPods int `json:"waitingOnPods"`
	Blocked       int `json:"blocked"`
}

func (i *Inspector) checkRuns(ctx context.Context, namespaces []*Namespace) (checks []Check) {
	found := i.tallies(ctx, namespaces, i.countRuns)
	for _, namespace := range namespaces {
		checks = append(checks, i.recordRuns(ctx, namespace, found[namespace.Name])...)
	}
	return checks
}

func (i *Inspector) countRuns(ctx context.Context, scope string, namespaces []*Namespace) map[string]*tally {
	source := evaluate.NewCluster(i.Client, scope).WithRights(i.rights.mayFollow)
	now := i.Client.Now()
	tallies := newTallies(source, namespaces)
	unread, err := source.EachRun(ctx, func(ctx context.Context, kind stamp.Kind, run kube.Object) error {
		t := tallies[run.GetNamespace()]
		if t == nil || i.Client.Rules().Exempt(kind, run) {
			return nil
		}
		return t.add(ctx, kind, run)
	})
	for _, kind := range slices.Sorted(maps.Keys(unread)) {
		err = errors.Join(err, fmt.Errorf("%s: %w", kind, unread[kind]))
	}
	// Each namespace is then read again by itself.
	isInVain := err != nil && scope == metav1.NamespaceAll
	for _, t := range tallies {
		t.err = err
		if !isInVain {
			i.judgeRuns(ctx, t, now)
		}
	}
	return tallies
}

func (i *Inspector) judgeRuns(ctx context.Context, t *tally, now time.Time) {
	for _, result := range t.decide(ctx, now, i.Grace) {
		name := nameOf(result.Object.Ref())
		between := result.Facts().Blocker.Unread
		switch {
		case result.Verdict.Action != verdict.Wait:
		case i.rights.isRefused(between.Kind):
			t.unreadKinds[between.Kind] = append(t.unreadKinds[between.Kind], name)
		case between.Exists():
			t.blocked = append(t.blocked, name)
		case result.Verdict.Reason == verdict.ReasonPodsLeft:
			t.waiting++
		}
	}
}

func (i *Inspector) recordRuns(ctx context.Context, n *Namespace, t *tally) []Check {
	n.Runs = &Runs{Total: t.total, Unstamped: len(t.unstamped), Overdue: len(t.overdue), WaitingOnPods: t.waiting, Blocked: len(t.blocked)}
	message := fmt.Sprintf("%s, of which %d wait only for their pods", output.Count(t.total, "run"), t.waiting)
	summary := Check{Name: "runs", State: OK, Message: message, subject: subject{noun: "run", what: "checked"}, count: t.total}
	if t.err != nil {
		summary = couldNotCheck("runs", t.err)
	}
	summary.Namespace = n.Name

	found := findings{namespace: n.Name, noun: "run", checks: []Check{summary}}
	found.addUnstamped("unstamped-runs", t.unstamped)
	found.add("outdated-runs", Failed, t.outdated, "due, but waiting for the webhook to bring the stamp up to date", outdatedFix)
	found.add("webhook-behind", Warning, t.behind, behindText, outdatedFix)
	found.add("copy-unconfirmed", Warning, t.unconfirmed, unconfirmedText, unconfirmedFix)
	found.add("overdue-runs", Failed, t.overdue, fmt.Sprintf("over %s past the deadline", i.Grace),
		"check that the reaper runs with --runs; its log names a refused delete")
	found.add("blocked-runs", Warning, t.blocked, "kept by a bad setting, or an owner that is unreadable",
		fmt.Sprintf(`see "podlapse explain -n %s KIND/NAME"`, n.Name))
	found.add("owners", Unknown, t.unjudged, unjudgedText, "")
	for _, kind := range slices.Sorted(maps.Keys(t.unreadKinds)) {
		n.Runs.Blocked += len(t.unreadKinds[kind])
		found.add("reaper-rights", Warning, t.unreadKinds[kind],
			fmt.Sprintf("due, but kept since the reaper may not read a %s that may be under them", kind),
			evaluate.NewCluster(i.Client, n.Name).AddRule(ctx, kind))
	}
	return found.checks
}
