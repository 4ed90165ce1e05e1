package recent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestItKeepsTheLatestKeysAndForgetsTheOldest(t *testing.T) {
	const size, last = 10, 95
	m := Map[int, int]{Size: size}
	for key := 1; key <= last; key++ {
		m.Set(key, key)
		for earlier := max(key-size+1, 1); earlier <= key; earlier++ {
			assert.Equal(t, earlier, m.Get(earlier))
		}
		assert.Zero(t, m.Get(key-2*size))
	}
	m.Set(last-size+1, -1)
	assert.Equal(t, -1, m.Get(last-size+1))
	m.Delete(last - size + 1)
	assert.Zero(t, m.Get(last-size+1), "nor does its earlier value come back")
}
