package verdict

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Dependents finds the pods and runs under the runs of one namespace, at any depth and by any
// owner reference. Add them all, and then call ResolveOwners once. The zero Dependents is empty.
type Dependents struct {
	// newestPods has one pod for each owner.
	newestPods map[stamp.Ref]dependent
	runs       []dependent

	// direct has the pods that an object owns itself, and nested all else that is under it.
	direct, nested map[types.UID]Blocker
	// unplaced is the newest dependent whose chain could not be followed.
	unplaced dependent
	// followed is false if only the pods that pods own have been looked for.
	followed bool
}

// dependent is a pod or run, with one of its owners.
type dependent struct {
	Blocker
	owner   stamp.Ref
	created time.Time
	// stamped names a pod's run and top owner, if the webhook could read its whole chain.
	stamped []types.UID
}

// AddPod takes a pod's metadata.
func (x *Dependents) AddPod(pod metav1.Object) {
	if x.newestPods == nil {
		x.newestPods = map[stamp.Ref]dependent{}
	}
	for _, reference := range stamp.Owners(pod.GetOwnerReferences()) {
		entry := dependent{
			Blocker: Blocker{Ref: stamp.Ref{Kind: owners.Pod, Name: pod.GetName(), UID: pod.GetUID()}},
			owner:   stamp.RefTo(&reference),
			created: pod.GetCreationTimestamp().Time,
		}
		other, exists := x.newestPods[entry.owner]
		if exists && !entry.created.After(other.created) {
			continue
		}
		s, err := stamp.Read(owners.Pod, pod)
		if err == nil && s.Unread == "" && s.Owner.UID == entry.owner.UID {
			entry.stamped = []types.UID{s.Run.UID, s.Group}
		}
		x.newestPods[entry.owner] = entry
	}
}

// AddRun takes a run that has an owner, as it stands at now. It may be nil.
func (x *Dependents) AddRun(run *ChildRun, now time.Time) {
	if run == nil {
		return
	}
	blocker := run.blockerAt(now)
	if !blocker.Exists() {
		return
	}
	for _, owner := range run.owners {
		x.runs = append(x.runs, dependent{Blocker: blocker, owner: owner, created: run.created})
	}
}

// Lineage returns an object's own UID, which a file's reference may lack, and its
// owners. One that is gone has none. An error means that it cannot be read.
type Lineage func(stamp.Ref) (types.UID, []metav1.OwnerReference, error)

// ResolveOwners follows the chains up. With a nil lineage, it finds only what is under pods.
func (x *Dependents) ResolveOwners(lineage Lineage) {
	x.followed = lineage != nil
	x.direct = map[types.UID]Blocker{}
	x.nested = map[types.UID]Blocker{}
	all := slices.AppendSeq(x.runs, maps.Values(x.newestPods))
	// In order, so that the same one is named each time.
	slices.SortFunc(all, func(a, b dependent) int { return cmp.Compare(a.Name, b.Name) })
	for _, entry := range all {
		x.resolve(entry, lineage)
	}
	x.newestPods = nil
	x.runs = nil
}

func (x *Dependents) resolve(entry dependent, lineage Lineage) {
	seen := map[stamp.Ref]bool{}
	for queue := []stamp.Ref{entry.owner}; len(queue) > 0; queue = queue[1:] {
		owner := queue[0]
		if seen[owner] {
			continue
		}
		seen[owner] = true
		// The chain ends at a pod, which counts itself for the runs above it.
		if owner.Kind == owners.Pod {
			if entry.IsPod() {
				noteUnder(x.direct, entry.Blocker, owner.UID)
			}
			continue
		}
		if lineage == nil {
			continue
		}
		uid, references, err := lineage(owner)
		if entry.IsPod() && owner == entry.owner {
			noteUnder(x.direct, entry.Blocker, owner.UID, uid)
		} else {
			noteUnder(x.nested, entry.Blocker, owner.UID, uid)
		}
		for _, reference := range references {
			queue = append(queue, stamp.RefTo(&reference))
		}
		if err != nil {
			x.noteUnread(entry, owner)
		}
	}
}

func noteUnder(index map[types.UID]Blocker, blocker Blocker, above ...types.UID) {
	for _, uid := range above {
		if uid != "" {
			index[uid] = index[uid].stronger(blocker)
		}
	}
}

func (x *Dependents) noteUnread(entry dependent, unread stamp.Ref) {
	switch {
	case entry.stamped != nil:
		noteUnder(x.nested, entry.Blocker, entry.stamped...)
	case entry.Await != nil:
		// A wait for a controller is no reason to keep runs that may be unrelated.
	case !x.unplaced.Exists() || entry.created.After(x.unplaced.created):
		x.unplaced = entry
		x.unplaced.Unread = unread
	}
}

// Covers reports whether Under can answer for an object.
func (x *Dependents) Covers(object *Object) bool { return x.followed || !object.IsRun() }

// Scope says which dependents keep an object.
type Scope uint8

// The scopes.
const (
	AllDependents Scope = iota
	// BesidesRunsOwnPods is for a caller who has judged a run's own pods, and deletes them with it.
	BesidesRunsOwnPods
)

// Under returns what keeps a run or a pod. Something whose chain is unknown may be under any run that
// is older than it, except a Job, whose controller makes nothing but pods.
func (x *Dependents) Under(run *Object, scope Scope) Blocker {
	blocker := x.nested[run.UID()]
	if scope == AllDependents || !run.IsRun() {
		blocker = x.direct[run.UID()].stronger(blocker)
	}
	if !run.IsRun() || run.Ref().Kind == owners.Job || x.unplaced.created.Before(run.created.time()) {
		return blocker
	}
	if blocker.Exists() && blocker.Await == nil {
		return blocker
	}
	return blocker.stronger(x.unplaced.Blocker)
}

// PodOf returns a pod that an object owns itself.
func (x *Dependents) PodOf(uid types.UID) Blocker { return x.direct[uid] }

// Owners yields the UID of each object that has a blocker under it, some of them twice.
func (x *Dependents) Owners() iter.Seq[types.UID] {
	return slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(x.direct)), maps.Keys(x.nested)))
}
