package diagnose

import (
	"slices"

	"podlapse.io/podlapse/reaper/archive"
)

// Counterpart returns the pod that did, in a run that succeeded, the work of a pod that has failed in a container. It may be nil.
func Counterpart(failed *archive.Record, container string, pods []*archive.Record) (best *archive.Record) {
	wanted := roleOf(failed)
	bestLikeness := 0
	for _, pod := range pods {
		hasContainer := container == "" || slices.Contains(pod.Containers(), container)
		if pod.Outcome != archive.Succeeded || !hasContainer {
			continue
		}
		likeness := roleOf(pod).likeness(wanted)
		isLater := best != nil && pod.FinishedAt.After(best.FinishedAt)
		if likeness > bestLikeness || (likeness == bestLikeness && isLater) {
			best = pod
			bestLikeness = likeness
		}
	}
	return best
}

// role is what a pod does in its run, in terms that hold for another run too.
type role struct {
	task
	// names is the shape of its own, which tells apart the pods of an engine that is not known.
	names string
}

func roleOf(pod *archive.Record) role {
	// An engine need not name the task of a pod that has succeeded.
	asFailed := *pod
	asFailed.Outcome = archive.Failed
	return role{task: engineOfPod(pod.Labels, pod.Owners).taskOf(&asFailed), names: digestOfText(Stem(pod.Name))}
}

// likeness is zero for another task.
func (r role) likeness(other role) int {
	if ownName(r.name) != ownName(other.name) {
		return 0
	}
	isSamePlace := r.name == other.name && r.leg == other.leg
	return 1 + rankIf(r.index == other.index, 1) + rankIf(r.names == other.names, 2) + rankIf(isSamePlace, 4)
}
