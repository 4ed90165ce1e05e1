package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASmallHeapGrowsToTheLeastGoalAndALargeOneByAQuarter(t *testing.T) {
	for live, want := range map[uint64]int{0: 200, 2 << 20: 200, 4 << 20: 100, 5 << 20: 60, 7 << 20: 25, 1 << 33: 25} {
		assert.Equal(t, want, gcPercent(live, SmallHeap), "%d bytes", live)
	}
	for live, want := range map[uint64]int{5 << 20: 200, 16 << 20: 100, 26 << 20: 25} {
		assert.Equal(t, want, gcPercent(live, BusyHeap), "%d bytes", live)
	}
}
