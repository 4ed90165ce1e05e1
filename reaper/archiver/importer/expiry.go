package importer

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// expiry says, for one pass, what is not to be brought back.
type expiry struct {
	cluster store.Cluster
	// cutoff is zero if nothing expires.
	cutoff time.Time

	mu       sync.Mutex
	existing map[collection]sets.Set[types.UID]
}

// collection is a namespace's pods, or its runs of one kind.
type collection struct {
	namespace string
	kind      stamp.Kind
}

func newExpiry(cluster store.Cluster, retention stamp.Duration, now time.Time) *expiry {
	e := &expiry{cluster: cluster, existing: map[collection]sets.Set[types.UID]{}}
	if length, expires := retention.Finite(); expires {
		e.cutoff = now.Add(-length)
	}
	return e
}

func (e *expiry) isOld(savedAt time.Time) bool { return savedAt.Before(e.cutoff) }

// hasExpired asks the cluster once for each collection, since nothing expires while its pod or run exists.
func (e *expiry) hasExpired(ctx context.Context, object archive.Object, savedAt time.Time) (bool, error) {
	if !e.isOld(savedAt) {
		return false, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	among := collection{object.Namespace, object.Kind}
	if _, asked := e.existing[among]; !asked {
		uids, err := e.cluster.UIDs(ctx, object.Namespace, object.Kind)
		if err != nil {
			return false, err
		}
		e.existing[among] = uids
	}
	return !e.existing[among].Has(object.UID), nil
}
