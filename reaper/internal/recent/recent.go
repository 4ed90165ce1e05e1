// Package recent has a map that forgets what has long not been set, for what nothing else would ever remove.
package recent

// Map has at least the Size keys that were set last, and at most twice as many. It is not safe for concurrent use.
//
// An LRU list would take several times the memory of a small entry.
type Map[K comparable, V any] struct {
	Size         int
	newer, older map[K]V
}

// Get returns the zero value for a key that it lacks.
func (m *Map[K, V]) Get(key K) V {
	if value, exists := m.newer[key]; exists {
		return value
	}
	return m.older[key]
}

// Set may forget other keys.
func (m *Map[K, V]) Set(key K, value V) {
	if m.newer == nil || len(m.newer) >= m.Size {
		m.older = m.newer
		m.newer = map[K]V{}
	}
	m.newer[key] = value
}

// Delete takes any key.
func (m *Map[K, V]) Delete(key K) {
	delete(m.newer, key)
	delete(m.older, key)
}
