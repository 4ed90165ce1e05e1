// Package evaluate gives the commands their verdicts. It gathers pods with their
// namespaces and owners, from a cluster or from files, and decides on them with
// the function that the reaper itself uses.
package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// Source holds the namespaces and owners of the pods.
type Source interface {
	webhook.Lookup
	facts.Source
	// NamespaceLabels returns a namespace's labels of podlapse. One of which nothing is known counts as opted in.
	NamespaceLabels(ctx context.Context, name string) (labels map[string]string, unread error)
	// NamespaceSettings returns its stamp.NamespaceDigest, or nothing if that is unknown.
	NamespaceSettings(ctx context.Context, name string) string
	// ownerFacts returns an owner, with nothing if it is gone or unread.
	ownerFacts(ctx context.Context, namespace string, ref stamp.Ref) ownerFacts
	// isUninstalled reports whether there is known to be no reaper.
	isUninstalled(ctx context.Context) bool
	// webhookIsBehind reports whether the reaper is known to wait for the webhook before it deletes an object.
	webhookIsBehind(ctx context.Context, object *verdict.Object) bool
	// copyIsUnconfirmed reports whether an archived object is to wait, since no archiver can tell that its copy exists.
	copyIsUnconfirmed(ctx context.Context, object *verdict.Object) bool
	// resourceOf returns the name under which a kind is served, or a guess at it.
	resourceOf(ctx context.Context, kind stamp.Kind) schema.GroupResource
	// installResolver has the cluster defaults and profiles that are known. It may be nil.
	installResolver() *policy.Resolver
	// IgnoresRunHolds reports whether the reaper is known not to watch runs.
	IgnoresRunHolds(ctx context.Context) bool
	// Blocker and Scheduler are as in a facts.Live.
	Blocker(ctx context.Context, object *verdict.Object, now time.Time) (verdict.Blocker, error)
	Scheduler(ctx context.Context, run *verdict.Object) (verdict.SchedulerState, error)
	// Learn takes an owner that the caller has at hand.
	Learn(kind stamp.Kind, owner kube.Object)
	// FindStuck reads the Events in scope. ofRuns says that the caller will ask about a run, which takes the pods too.
	FindStuck(ctx context.Context, ofRuns bool) *stuck.Findings
}

// Evaluator collects pods or runs, and then decides on them together.
type Evaluator struct {
	Rules  *owners.Table
	Source Source
	// Selector picks the objects to report. The others still count in their groups.
	Selector labels.Selector
	// Resolve, if set, replaces each object's stamp with a new one.
	Resolve *Resolve
	// Runs says that Files.Load adds the runs, and not the pods.
	Runs bool
	// NameRemovers has each pod's result say what else will remove it first.
	NameRemovers bool
	// NameStuck has each result say what holds it up. Decide then sets Stuck.
	NameStuck bool
	Stuck     *stuck.Findings
	// Deleting is for a caller who deletes by the verdicts. It needs no opt-in, and what it cannot read keeps.
	// Any other predicts the reaper, which has rights of its own, so what it cannot read only qualifies the verdict.
	Deleting bool
	// IgnoreUnreadNamespaces lets a caller who is Deleting pass a brake that it cannot see.
	IgnoreUnreadNamespaces bool

	results          map[objectKey]*Result
	hasUnfinishedRun bool
}

type objectKey struct {
	namespace, name string
	kind            stamp.Kind
}

// Add takes a whole pod or run, and may change it. A later one of the same name replaces it.
func (e *Evaluator) Add(ctx context.Context, kind stamp.Kind, object kube.Object) error {
	var unresolved *obstacle
	if e.Resolve != nil && !e.Rules.Exempt(kind, object) {
		var err error
		unresolved, err = e.Resolve.restamp(ctx, kind, object)
		if err != nil {
			return err
		}
	}
	result := e.AddObserved(verdict.Observe(kind, object, e.Rules))
	if e.isOutdated(ctx, result.Object) {
		e.extend(ctx, result, object)
	}
	result.anchored = stamp.Anchored(object)
	result.selected = e.Selector == nil || e.Selector.Matches(labels.Set(object.GetLabels()))
	result.bare = len(object.GetManagedFields()) == 0
	result.unresolved = unresolved
	if e.NameStuck && result.Object.IsRun() && !result.Object.Finished() {
		e.hasUnfinishedRun = true
		e.Source.Learn(kind, object)
	}
	return nil
}

// AddObserved is Add for an object that has been reduced already. Decide fills the result in.
func (e *Evaluator) AddObserved(object *verdict.Object) *Result {
	if e.results == nil {
		e.results = map[objectKey]*Result{}
	}
	result := &Result{Object: object, selected: true}
	e.results[objectKey{object.Namespace(), object.Name(), object.Kind()}] = result
	return result
}

// One decides on a pod or run, among those that have been added.
func (e *Evaluator) One(ctx context.Context, kind stamp.Kind, object kube.Object, now time.Time) (*Result, error) {
	for _, other := range e.results {
		other.selected = false
	}
	if err := e.Add(ctx, kind, object); err != nil {
		return nil, err
	}
	_, err := e.Decide(ctx, now)
	return e.results[objectKey{object.GetNamespace(), object.GetName(), kind}], err
}

// Decide returns the selected results, by namespace and name. Call it once.
func (e *Evaluator) Decide(ctx context.Context, now time.Time) ([]*Result, error) {
	var groups verdict.Groups
	var selected []*Result
	for _, result := range e.results {
		known := e.gather(ctx, result)
		result.setFacts(known)
		groups.Place(&result.seat, result.Object, known, now)
		if result.selected {
			selected = append(selected, result)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, result := range selected {
		result.rank = groups.Rank(result.Object, result.Facts(), now)
		result.Now = now
		if err := e.decide(ctx, result); err != nil {
			return nil, err
		}
	}
	if e.NameStuck {
		e.nameStuck(ctx, selected)
	}
	slices.SortFunc(selected, func(a, b *Result) int {
		return cmp.Or(
			cmp.Compare(a.Object.Namespace(), b.Object.Namespace()),
			cmp.Compare(a.Object.Name(), b.Object.Name()),
			cmp.Compare(a.Object.Kind(), b.Object.Kind()),
		)
	})
	return selected, ctx.Err()
}

// gather gives the facts that the reaper has, unless the caller is Deleting.
func (e *Evaluator) gather(ctx context.Context, result *Result) verdict.Facts {
	known, unread := facts.Gather(ctx, e.Source, result.Object)
	result.unreadable = unread
	if e.Deleting {
		return known
	}
	if unreadRun, ok := errors.AsType[*facts.UnreadRunError](unread); ok {
		result.proviso = fmt.Sprintf("; unless %s, which you cannot read, is held", unreadRun.Run)
		result.unreadable = nil
	}
	known.UnseenRuns = verdict.UnseenRuns{}
	if known.RunHold.Run.Exists() && e.Source.IgnoresRunHolds(ctx) {
		result.proviso = fmt.Sprintf("; the hold on %s counts only with the chart's runs.enabled", known.RunHold.Run)
		known.RunHold = verdict.RunHold{}
	}
	return known
}

func (e *Evaluator) decide(ctx context.Context, result *Result) error {
	snapshot := facts.Snapshot{Object: result.Object, Facts: result.Facts(), Now: result.Now}
	result.Verdict = snapshot.Decide()
	if result.Verdict.Due() {
		decision, err := facts.Confirm(ctx, sourceReads{e.Source, snapshot}, snapshot.Object, snapshot.Facts)
		if err != nil {
			return err
		}
		snapshot = decision.Snapshot
		result.Verdict = decision.Verdict
		result.unreadable = cmp.Or(decision.Unread, result.unreadable)
	}
	if result.mayGo() {
		snapshot.Facts.Namespace = e.namespaceState(ctx, result)
		predictsReaper := !e.Deleting && e.Resolve == nil
		snapshot.Facts.WebhookBehind = predictsReaper && result.Verdict.Due() && e.Source.webhookIsBehind(ctx, result.Object)
		restsOnMark := (predictsReaper || e.Deleting) && result.Verdict.Due() && result.Object.Archived()
		snapshot.Facts.CopyUnconfirmed = restsOnMark && e.Source.copyIsUnconfirmed(ctx, result.Object)
		result.Verdict = snapshot.Decide()
	}
	result.setFacts(snapshot.Facts)
	e.noteOutdated(ctx, result)
	result.advice = e.advise(ctx, result)
	if e.NameRemovers {
		result.Remover = firstRemover(ctx, e.Source, result)
	}
	if result.unresolved != nil && result.Verdict.Reason == verdict.ReasonUnstamped {
		result.Verdict.Reason = result.unresolved.reason
	} else {
		result.unresolved = nil
	}
	return nil
}

func (e *Evaluator) namespaceState(ctx context.Context, result *Result) verdict.NamespaceState {
	namespaceLabels, unread := e.Source.NamespaceLabels(ctx, result.Object.Namespace())
	switch {
	case !e.Deleting && e.Resolve == nil && e.Source.isUninstalled(ctx):
		return verdict.NamespaceUnserved
	case unread != nil && !e.Deleting:
		result.proviso += "; unless its namespace, which you cannot read, is paused or has opted out"
	case unread != nil && !e.IgnoreUnreadNamespaces:
		return verdict.NamespaceUnread
	case !e.Deleting && e.Resolve == nil:
		return verdict.NamespaceStateOf(namespaceLabels)
	case stamp.Paused(namespaceLabels):
		return verdict.NamespacePaused
	}
	return verdict.NamespaceEnabled
}

// sourceReads answers the last check from a Source, which reads each thing once.
type sourceReads struct {
	Source
	snapshot facts.Snapshot
}

func (r sourceReads) Blocker(ctx context.Context, object *verdict.Object) (verdict.Blocker, error) {
	return r.Source.Blocker(ctx, object, r.snapshot.Now)
}

func (r sourceReads) Latest(context.Context) (facts.Snapshot, error) { return r.snapshot, nil }
