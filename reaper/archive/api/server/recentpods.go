package server

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// leastRecentPods is how many are remembered at least. A pod whose two rows lie further apart is searched twice.
	leastRecentPods = 14_000
	recentPodsBytes = 2 * 40 * leastRecentPods
)

// recentPods has hashes of the UIDs that a search has met last.
type recentPods struct {
	seed            maphash.Seed
	latest, earlier sets.Set[uint64]
}

func newRecentPods() *recentPods {
	return &recentPods{seed: maphash.MakeSeed(), latest: sets.New[uint64]()}
}

func (r *recentPods) add(uid types.UID) (isNew bool) {
	hash := maphash.String(r.seed, string(uid))
	if r.latest.Has(hash) || r.earlier.Has(hash) {
		return false
	}
	if r.latest.Len() == leastRecentPods {
		r.earlier = r.latest
		r.latest = sets.New[uint64]()
	}
	r.latest.Insert(hash)
	return true
}
