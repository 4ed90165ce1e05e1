package facts

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const (
	// An object's owners all but never change, and reading them is most of the work.
	lineageLife        = time.Minute
	lineageReadTimeout = 3 * time.Second
	// ReadsBeforeList is how many objects of a kind are read one by one before a list of them all is the cheaper way.
	ReadsBeforeList = 10
	metadataPage    = 500
)

// lineage holds the owners of one namespace's objects.
type lineage struct {
	cluster   Cluster
	namespace string

	mu      sync.Mutex
	owners  map[types.UID][]metav1.OwnerReference
	refused map[stamp.Kind]error
}

func (r *Reader) lineageOf(namespace string) *lineage {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.lineages[namespace]; known != nil {
		return known
	}
	r.lineages[namespace] = &lineage{
		cluster:   r.cluster,
		namespace: namespace,
		owners:    map[types.UID][]metav1.OwnerReference{},
		refused:   map[stamp.Kind]error{},
	}
	time.AfterFunc(lineageLife, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.lineages, namespace)
	})
	return r.lineages[namespace]
}

// Learn saves Dependents the read of an object that the caller has just listed.
func (r *Reader) Learn(object kube.Object) {
	l := r.lineageOf(object.GetNamespace())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners[object.GetUID()] = object.GetOwnerReferences()
}

// PodsOfPods makes one live list of the pods in a namespace, to find those that other pods own.
func (r *Reader) PodsOfPods(ctx context.Context, namespace string) (*verdict.Dependents, error) {
	index := &verdict.Dependents{}
	err := listMetadata(ctx, r.cluster, namespace, owners.Pod, func(pod kube.Object) { index.AddPod(pod) })
	if err != nil {
		return nil, err
	}
	index.ResolveOwners(nil)
	return index, nil
}

// Dependents makes a live list of all the pods in a namespace, and follows their chains and those of runs.
func (r *Reader) Dependents(ctx context.Context, namespace string, runs []*verdict.ChildRun, now time.Time) (*verdict.Dependents, error) {
	l := r.lineageOf(namespace)
	l.mu.Lock()
	defer l.mu.Unlock()
	for tries := 1; ; tries++ {
		index := &verdict.Dependents{}
		for _, run := range runs {
			index.AddRun(run, now)
		}
		err := listMetadata(ctx, r.cluster, namespace, owners.Pod, func(pod kube.Object) { index.AddPod(pod) })
		if err != nil {
			return nil, err
		}
		listedAt := time.Now()
		known := len(l.owners)
		reads := map[stamp.Kind]int{}
		index.ResolveOwners(func(ref stamp.Ref) (types.UID, []metav1.OwnerReference, error) {
			if r.MayRead != nil && !r.MayRead(ctx, ref.Kind) {
				return ref.UID, nil, errors.New("the account may not read it")
			}
			references, err := l.ownersOf(ctx, ref, reads)
			return ref.UID, references, err
		})
		// After many reads the list is old. A second one finds most owners known.
		if time.Since(listedAt) < time.Second || len(l.owners) == known || tries == 2 {
			return index, ctx.Err()
		}
	}
}

func listMetadata(ctx context.Context, cluster Cluster, namespace string, kind stamp.Kind, visit func(kube.Object)) error {
	return cluster.List(ctx, kube.Query{Kind: kind, Namespace: namespace, PageSize: metadataPage}, func(object kube.Object) error {
		visit(object)
		return nil
	})
}

func (l *lineage) ownersOf(ctx context.Context, ref stamp.Ref, reads map[stamp.Kind]int) ([]metav1.OwnerReference, error) {
	references, known := l.owners[ref.UID]
	if known || l.refused[ref.Kind] != nil {
		return references, l.refused[ref.Kind]
	}
	reads[ref.Kind]++
	if reads[ref.Kind] == ReadsBeforeList {
		// It only saves requests.
		_ = listMetadata(ctx, l.cluster, l.namespace, ref.Kind, func(object kube.Object) {
			l.owners[object.GetUID()] = object.GetOwnerReferences()
		})
		return l.ownersOf(ctx, ref, reads)
	}
	ctx, cancel := context.WithTimeout(ctx, lineageReadTimeout)
	defer cancel()
	object, err := l.cluster.Owner(ctx, l.namespace, ref, "", kube.Metadata)
	switch {
	case kube.Classify(err).Gone():
		l.owners[ref.UID] = nil
	case err != nil:
		// Whatever the cause, the next of its kind would fare no better.
		l.refused[ref.Kind] = err
	default:
		l.owners[ref.UID] = object.GetOwnerReferences()
	}
	return l.owners[ref.UID], l.refused[ref.Kind]
}
