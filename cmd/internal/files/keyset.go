package files

import "bytes"

// keySet finds duplicates among the keys of one mapping. Most have a handful,
// for which a search that allocates nothing beats a map.
type keySet struct {
	few   [16][]byte
	count int
	many  map[string]bool
}

// add reports whether the key is new. The key's bytes must not change later.
func (s *keySet) add(key []byte) bool {
	for _, known := range s.few[:s.count] {
		if bytes.Equal(known, key) {
			return false
		}
	}
	if s.count < len(s.few) {
		s.few[s.count] = key
		s.count++
		return true
	}
	if s.many[string(key)] {
		return false
	}
	if s.many == nil {
		s.many = map[string]bool{}
	}
	s.many[string(key)] = true
	return true
}

func duplicateKey(at Position, key string) error {
	return at.errorf(`duplicate key %q; remove one, or put "---" between two objects`, excerpt(key))
}
