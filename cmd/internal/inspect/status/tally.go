package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const (
	// secondLook is the time that a reaper gets for an object whose old deadline has
	// only now come into force, as when its hold was just released.
	secondLook = 2 * time.Second
	// maxNamed is how many objects a check names.
	maxNamed = 3
)

// tally names the pods, or the runs, of one namespace that need attention.
type tally struct {
	evaluator *evaluate.Evaluator
	mode      stamp.Mode

	total, waiting                         int
	unstamped, overdue, blocked, unevicted []string
	outdated, stuck, unarchived            []string
	behind, unconfirmed                    []string
	// unjudged are those whose owner the caller may not read.
	unjudged []string
	// unreadKinds has the objects that suffer from each kind that podlapse may not read.
	unreadKinds map[stamp.Kind][]string
	err         error
}

// newTallies returns one for each namespace, by its name.
func newTallies(source *evaluate.Cluster, namespaces []*Namespace) map[string]*tally {
	tallies := map[string]*tally{}
	for _, namespace := range namespaces {
		tallies[namespace.Name] = &tally{evaluator: source.Evaluator(), mode: namespace.mode, unreadKinds: map[stamp.Kind][]string{}}
	}
	return tallies
}

func (t *tally) add(ctx context.Context, kind stamp.Kind, object kube.Object) error {
	t.total++
	if evaluate.StalenessOf(kind, object, t.evaluator.Rules, t.mode).Stale() {
		t.unstamped = append(t.unstamped, nameOf(stamp.Ref{Kind: kind, Name: object.GetName()}))
	}
	return t.evaluator.Add(ctx, kind, object)
}

// decide counts what is blocked, or past its deadline by more than grace, and returns all the results.
func (t *tally) decide(ctx context.Context, now time.Time, grace stamp.Duration) []*evaluate.Result {
	results, err := t.evaluator.Decide(ctx, now)
	t.evaluator = nil // It is large, and the other namespaces are still to come.
	t.err = cmp.Or(t.err, err)
	for _, result := range results {
		name := nameOf(result.Object.Ref())
		late := result.Verdict.Action == verdict.Delete && stamp.After(now.Sub(result.Verdict.DeleteAt)).Longer(grace)
		switch {
		case result.IsHiddenFromCaller():
			t.unjudged = append(t.unjudged, name)
		case isBlocked(result.Verdict.Reason):
			t.blocked = append(t.blocked, name)
		case result.Verdict.Reason == verdict.ReasonWebhookBehind:
			t.behind = append(t.behind, name)
		case result.Verdict.Action == verdict.Wait && result.Verdict.Reason == verdict.ReasonCopyUnconfirmed:
			t.unconfirmed = append(t.unconfirmed, name)
		case late && result.Outdated:
			t.outdated = append(t.outdated, name)
			t.overdue = append(t.overdue, name)
		case late && result.Object.CanBeOverdue():
			t.overdue = append(t.overdue, name)
		case late:
			t.unevicted = append(t.unevicted, name)
		}
	}
	return results
}

func isBlocked(reason verdict.Reason) bool {
	return slices.Contains([]verdict.Reason{
		verdict.ReasonOwnerUnreadable, verdict.ReasonNoOwnerRule, verdict.ReasonInvalidSetting, verdict.ReasonHoldUnreadable,
	}, reason)
}

func nameOf(ref stamp.Ref) string {
	if ref.Kind == owners.Pod {
		return ref.Name
	}
	return ref.String()
}

// findings collects the checks on one namespace's pods or runs.
type findings struct {
	namespace, noun string
	checks          []Check
}

func (f *findings) add(name string, state State, objects []string, what, fix string) {
	if len(objects) > 0 {
		f.checks = append(f.checks, finding(name, f.namespace, state, subject{noun: f.noun, what: what}, objects, fix))
	}
}

func (f *findings) addUnstamped(name string, objects []string) {
	if len(objects) > 0 {
		unstamped := subject{noun: f.noun, what: "with a missing or stale stamp", fixForAll: restampFix("-A")}
		f.checks = append(f.checks, finding(name, f.namespace, Failed, unstamped, objects, restampFix("-n "+f.namespace)))
	}
}

// finding is a check that names some objects of a namespace.
func finding(name, namespace string, state State, s subject, objects []string, fix string) Check {
	return Check{
		Name: name, Namespace: namespace, State: state, Message: listed(s.noun, objects, s.what), Fix: fix,
		subject: s, count: len(objects),
	}
}

func listed(noun string, objects []string, what string) string {
	return fmt.Sprintf("%s %s: %s", output.Count(len(objects), noun), what, someOf(objects))
}

func someOf(names []string) string { return stamp.SomeOf(names, maxNamed) }

const outdatedFix = "check the log of the webhook replica that holds the lease podlapse-webhook"

const unjudgedText = "could not be checked, since you may not read the owner"

const behindText = "due, but waiting until the webhook has applied the latest edits"

func restampFix(scope string) string {
	return fmt.Sprintf(`run "podlapse restamp %s --stale --confirm"`, scope)
}
