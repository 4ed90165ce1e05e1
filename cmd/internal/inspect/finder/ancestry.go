package finder

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// ancestry finds the runs above a pod's own, such as the JobSet of its Job, where no stamp names them. It lists each kind once.
type ancestry struct {
	finder  *Finder
	parents map[stamp.Kind]map[types.UID]stamp.Ref
}

func newAncestry(f *Finder) *ancestry {
	return &ancestry{finder: f, parents: map[stamp.Kind]map[types.UID]stamp.Ref{}}
}

func (a *ancestry) complete(ctx context.Context, pod *Pod) {
	if len(pod.Owners) != 1 {
		return
	}
	for parent := a.parentOf(ctx, pod.Owners[0]); parent.Exists() && !slices.Contains(pod.Owners, parent); {
		pod.Owners = append(pod.Owners, parent)
		parent = a.parentOf(ctx, parent)
	}
}

func (a *ancestry) parentOf(ctx context.Context, run stamp.Ref) stamp.Ref {
	if !a.finder.Client.Rules().Rule(run.Kind).IsRun() {
		return stamp.Ref{}
	}
	if a.parents[run.Kind] == nil {
		parents := map[types.UID]stamp.Ref{}
		a.parents[run.Kind] = parents
		// A kind that cannot be listed ends the chain.
		_ = a.finder.Client.List(ctx, kube.Query{Kind: run.Kind, Namespace: a.finder.Namespace}, func(object kube.Object) error {
			parents[object.GetUID()] = stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences()))
			return nil
		})
	}
	return a.parents[run.Kind][run.UID]
}

// WithAllOwners returns a copy of a pod's record. That of a pod which is not to be saved may name only its own owner.
func (f *Finder) WithAllOwners(ctx context.Context, record *archive.Record) *archive.Record {
	whole := *record
	isSaved := record.NamespaceUID != ""
	if !isSaved {
		pod := &Pod{Owners: slices.Clone(record.Owners)}
		newAncestry(f).complete(ctx, pod)
		whole.Owners = pod.Owners
	}
	return &whole
}
