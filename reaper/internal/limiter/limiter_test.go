package limiter

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isAdmitted(task <-chan struct{}) bool {
	select {
	case <-task:
		return true
	default:
		return false
	}
}

func TestAKeyGetsItsReserveWhileAnotherHasTheTotal(t *testing.T) {
	l := New(Limits{Total: 3, Reserve: 1})
	for range 3 {
		assert.True(t, isAdmitted(l.enqueue("drain")))
	}
	next := l.enqueue("drain")
	assert.False(t, isAdmitted(next))
	assert.True(t, isAdmitted(l.enqueue("other")))
	l.Release("other")
	assert.False(t, isAdmitted(next))
	l.Release("drain")
	assert.True(t, isAdmitted(next))
}

func TestAKeyAtItsLimitHoldsUpNoOther(t *testing.T) {
	l := New(Limits{Total: 2, PerKey: 1})
	assert.True(t, isAdmitted(l.enqueue("ann")))
	second := l.enqueue("ann")
	assert.True(t, isAdmitted(l.enqueue("bob")))
	third := l.enqueue("eve")
	assert.False(t, isAdmitted(third))
	l.Release("bob")
	assert.False(t, isAdmitted(second))
	assert.True(t, isAdmitted(third))
}

func TestATaskThatGivesUpLeavesNothingBehind(t *testing.T) {
	l := New(Limits{Total: 1})
	require.NoError(t, l.Acquire(t.Context(), "ann"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, l.Acquire(ended, "bob"), context.Canceled)
	l.Release("ann")
	// With room, a task may be admitted and give up at the same moment.
	for range 100 {
		if l.Acquire(ended, "bob") == nil {
			l.Release("bob")
		}
	}
	assert.Zero(t, l.total)
	assert.Empty(t, l.running)
	assert.Empty(t, l.waiting)
}
