package scratch

import "sync"

// Budget is a limit that namespaces share. One of them may take half, and past that half
// each gets a quarter at most, so that none can starve the others.
type Budget struct {
	limit int64

	mu    sync.Mutex
	total int64
	taken map[string]int64
}

// NewBudget returns a Budget of which nothing is taken.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit, taken: map[string]int64{}} }

func (b *Budget) allows(namespace string, n int64) bool {
	total := b.total + n
	isWithinShare := total <= b.limit && b.taken[namespace]+n <= b.limit/4
	return total <= b.limit/2 || isWithinShare
}

// Allows reports whether TryTake would succeed.
func (b *Budget) Allows(namespace string, n int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.allows(namespace, n)
}

// TryTake takes n if the namespace may have it.
func (b *Budget) TryTake(namespace string, n int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.allows(namespace, n) {
		return false
	}
	b.add(namespace, n)
	return true
}

// Take takes n even if that is over the limit.
func (b *Budget) Take(namespace string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(namespace, n)
}

// Release gives n back.
func (b *Budget) Release(namespace string, n int64) { b.Take(namespace, -n) }

func (b *Budget) add(namespace string, n int64) {
	b.total += n
	b.taken[namespace] += n
	if b.taken[namespace] == 0 {
		delete(b.taken, namespace)
	}
}

// Taken returns what all namespaces hold.
func (b *Budget) Taken() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}
