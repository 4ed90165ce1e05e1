package commit

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxRecent is how many objects are remembered at least.
const maxRecent = 20_000

var recentSeed = maphash.MakeSeed()

// recent is a set of pods and runs that forgets the oldest. It is safe for concurrent use.
type recent struct {
	mu           sync.Mutex
	newer, older sets.Set[uint64]
}

func (r *recent) add(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newer == nil || len(r.newer) >= maxRecent {
		r.older = r.newer
		r.newer = sets.New[uint64]()
	}
	r.newer.Insert(maphash.String(recentSeed, string(uid)))
}

func (r *recent) remove(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	digest := maphash.String(recentSeed, string(uid))
	r.newer.Delete(digest)
	r.older.Delete(digest)
}

func (r *recent) has(uid types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	digest := maphash.String(recentSeed, string(uid))
	return r.newer.Has(digest) || r.older.Has(digest)
}
