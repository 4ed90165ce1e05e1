package evaluate

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// fileRuns is what Files keeps for runs.
type fileRuns struct {
	evaluator  *Evaluator
	namespaces map[string]*runsOfNamespace
	// waiting holds the runs as text, since their schedulers and namespaces may come after them.
	waiting   []waitingRun
	parents   map[ownerName][]metav1.OwnerReference
	schedules map[ownerName]owners.Schedule
}

type runsOfNamespace struct {
	dependents verdict.Dependents
	children   []*verdict.ChildRun
	resolved   bool
	held       map[types.UID]verdict.RunHold
}

type waitingRun struct {
	ownerName
	object *files.Object
}

func newFileRuns(evaluator *Evaluator) fileRuns {
	return fileRuns{
		evaluator: evaluator, namespaces: map[string]*runsOfNamespace{},
		parents: map[ownerName][]metav1.OwnerReference{}, schedules: map[ownerName]owners.Schedule{},
	}
}

func (r *fileRuns) in(namespace string) *runsOfNamespace {
	if r.namespaces[namespace] == nil {
		r.namespaces[namespace] = &runsOfNamespace{held: map[types.UID]verdict.RunHold{}}
	}
	return r.namespaces[namespace]
}

func (r *fileRuns) note(id ownerName, text *files.Object, object kube.Object) (err error) {
	rule := r.evaluator.Rules.Rule(id.kind)
	hold, held := holdOn(stamp.Ref{Kind: id.kind, Name: id.name, UID: object.GetUID()}, object)
	if held && rule.IsRun() {
		for _, uid := range []types.UID{cmp.Or(object.GetUID(), files.NoUID), files.UIDByName(text.Kind, id.name)} {
			r.in(id.namespace).held[uid] = hold
		}
	}
	if !r.evaluator.Runs || id.kind == owners.Pod {
		return nil
	}
	r.parents[id] = object.GetOwnerReferences()
	if rule.IsRun() {
		r.waiting = append(r.waiting, waitingRun{id, text})
	}
	if rule.KeepsSchedule() {
		r.schedules[id], err = rule.ReadSchedule(object)
	}
	return err
}

// notePod remembers a pod that may keep its owner: any under a run, and else only one that a pod owns.
func (r *fileRuns) notePod(pod metav1.Object) {
	isPod := func(reference metav1.OwnerReference) bool { return stamp.RefTo(&reference).Kind == owners.Pod }
	if r.evaluator.Runs || slices.ContainsFunc(pod.GetOwnerReferences(), isPod) {
		r.in(pod.GetNamespace()).dependents.AddPod(pod)
	}
}

func (f *Files) addRuns(ctx context.Context) error {
	for _, waiting := range f.runs.waiting {
		run, err := checkedUnstructured(waiting.object)
		if err != nil {
			return err
		}
		run.SetNamespace(waiting.namespace)
		run.SetName(cmp.Or(run.GetName(), run.GetGenerateName()))
		run.SetUID(cmp.Or(run.GetUID(), files.UIDByName(waiting.object.Kind, run.GetName())))
		runs := f.runs.in(waiting.namespace)
		if child := verdict.ObserveChildRun(waiting.kind, run, f.runs.evaluator.Rules); child != nil {
			runs.children = append(runs.children, child)
		}
		if err := cmp.Or(f.runs.evaluator.Add(ctx, waiting.kind, run), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// RunHold implements Source. It knows the runs in the files alone.
func (f *Files) RunHold(_ context.Context, object *verdict.Object) (verdict.RunHold, *facts.UnreadRunError) {
	held := f.runs.in(object.Namespace()).held
	return object.HoldAmong(func(uid types.UID) verdict.RunHold { return held[uid] }), nil
}

// IgnoresRunHolds implements Source.
func (f *Files) IgnoresRunHolds(context.Context) bool { return false }

func (f *Files) dependents(namespace string, now time.Time) *verdict.Dependents {
	runs := f.runs.in(namespace)
	if runs.resolved {
		return &runs.dependents
	}
	runs.resolved = true
	for _, child := range runs.children {
		runs.dependents.AddRun(child, now)
	}
	runs.dependents.ResolveOwners(func(ref stamp.Ref) (types.UID, []metav1.OwnerReference, error) {
		id := ownerName{kindIn{namespace, ref.Kind}, ref.Name}
		if _, err := f.facts(namespace, ref); err != nil {
			return ref.UID, nil, err
		}
		return cmp.Or(f.owners[id].uid, files.UIDByName(ref.Kind.GroupKind().Kind, ref.Name)), f.runs.parents[id], nil
	})
	return &runs.dependents
}

// Blocker implements Source. It knows the pods and runs in the files alone, where a reference may lack its UID.
func (f *Files) Blocker(_ context.Context, object *verdict.Object, now time.Time) (verdict.Blocker, error) {
	dependents := f.dependents(object.Namespace(), now)
	byName := dependents.PodOf(files.UIDByName(object.Kind().GroupKind().Kind, object.Name()))
	return cmp.Or(dependents.Under(object, verdict.AllDependents), byName), nil
}

// Scheduler implements Source.
func (f *Files) Scheduler(_ context.Context, run *verdict.Object) (verdict.SchedulerState, error) {
	ref := run.Scheduler()
	if !ref.Exists() {
		return verdict.SchedulerDone, nil
	}
	if _, err := f.facts(run.Namespace(), ref); err != nil {
		return verdict.SchedulerUnreadable, err
	}
	return run.StateIn(f.runs.schedules[ownerName{kindIn{run.Namespace(), ref.Kind}, ref.Name}]), nil
}
