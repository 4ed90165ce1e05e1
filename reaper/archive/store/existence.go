package store

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Cluster says what time it is, and what still exists. An error keeps the copies.
type Cluster interface {
	Now(ctx context.Context) (time.Time, error)
	// UIDs returns those of a namespace's pods, or of its runs of a kind that is not empty.
	UIDs(ctx context.Context, namespace string, kind stamp.Kind) (sets.Set[types.UID], error)
}

// Existence says, for one pass, which pods and runs the cluster still has. It is safe for concurrent use.
type Existence struct {
	cluster Cluster

	mu     sync.Mutex
	listed map[collection]listedUIDs
}

// collection is a namespace's pods, or its runs of one kind.
type collection struct {
	namespace string
	kind      stamp.Kind
}

type listedUIDs struct {
	uids sets.Set[types.UID]
	err  error
}

// NewExistence makes no request yet.
func NewExistence(cluster Cluster) *Existence {
	return &Existence{cluster: cluster, listed: map[collection]listedUIDs{}}
}

// Exists asks the cluster once for each collection.
func (e *Existence) Exists(ctx context.Context, object archive.Object) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	among := collection{object.Namespace, object.Kind}
	answer, asked := e.listed[among]
	if !asked {
		answer.uids, answer.err = e.cluster.UIDs(ctx, object.Namespace, object.Kind)
		e.listed[among] = answer
	}
	return answer.uids.Has(object.UID), answer.err
}
