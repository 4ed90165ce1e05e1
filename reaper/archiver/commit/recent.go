package commit

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/internal/recent"
)

// maxRecent is how many objects are remembered at least.
const maxRecent = 20_000

var recentSeed = maphash.MakeSeed()

// recentUIDs is a set of pods and runs that forgets the oldest. It is safe for concurrent use.
type recentUIDs struct {
	mu      sync.Mutex
	digests recent.Map[uint64, bool]
}

func newRecentUIDs() *recentUIDs {
	return &recentUIDs{digests: recent.Map[uint64, bool]{Size: maxRecent}}
}

func digestOf(uid types.UID) uint64 { return maphash.String(recentSeed, string(uid)) }

func (r *recentUIDs) add(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.digests.Set(digestOf(uid), true)
}

func (r *recentUIDs) remove(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.digests.Delete(digestOf(uid))
}

func (r *recentUIDs) has(uid types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.digests.Get(digestOf(uid))
}
