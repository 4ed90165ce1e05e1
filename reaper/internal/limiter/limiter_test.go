package limiter

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isAdmitted(t *task) bool {
	select {
	case <-t.admitted:
		return true
	default:
		return false
	}
}

func TestAKeyGetsItsReserveWhileAnotherHasTheTotal(t *testing.T) {
	l := New(Limits{Total: 3, Reserve: 1})
	for range 3 {
		assert.True(t, isAdmitted(l.enqueue("drain", 1)))
	}
	next := l.enqueue("drain", 1)
	assert.False(t, isAdmitted(next))
	assert.True(t, isAdmitted(l.enqueue("other", 1)))
	l.Release("other")
	assert.False(t, isAdmitted(next))
	l.Release("drain")
	assert.True(t, isAdmitted(next))
}

func TestAKeyAtItsLimitHoldsUpNoOther(t *testing.T) {
	l := New(Limits{Total: 2, PerKey: 1})
	assert.True(t, isAdmitted(l.enqueue("ann", 1)))
	second := l.enqueue("ann", 1)
	assert.True(t, isAdmitted(l.enqueue("bob", 1)))
	third := l.enqueue("eve", 1)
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
	assert.Empty(t, l.turns)
}

func take(t *testing.T, l *Limiter, key string, weight int) *Share {
	share, err := l.Take(t.Context(), key, weight)
	require.NoError(t, err)
	return share
}

func TestLightTasksDoNotOvertakeAHeavyOne(t *testing.T) {
	l := New(Limits{Total: 10})
	first := take(t, l, "ann", 4)
	second := take(t, l, "ann", 4)
	heavy := l.enqueue("bob", 9)
	light := l.enqueue("eve", 2)
	first.Release()
	assert.False(t, isAdmitted(light))
	second.Release()
	assert.True(t, isAdmitted(heavy))
	assert.False(t, isAdmitted(light))
}

func TestTheRoomThatWasKeptForATaskThatGivesUpGoesToTheNext(t *testing.T) {
	l := New(Limits{Total: 10})
	take(t, l, "ann", 4)
	heavy := l.enqueue("bob", 9)
	light := l.enqueue("eve", 2)
	require.True(t, l.withdraw("bob", heavy))
	assert.True(t, isAdmitted(light))
}

func TestAKeyWithManyTasksTakesTurnsWithAnother(t *testing.T) {
	l := New(Limits{Total: 1})
	l.enqueue("ann", 1)
	second := l.enqueue("ann", 1)
	third := l.enqueue("ann", 1)
	other := l.enqueue("bob", 1)
	l.Release("ann")
	assert.True(t, isAdmitted(second))
	l.Release("ann")
	assert.True(t, isAdmitted(other))
	assert.False(t, isAdmitted(third))
}

func TestAKeyHasOnlySoManyTasksWaiting(t *testing.T) {
	l := New(Limits{Total: 1, MaxWaiting: 1})
	take(t, l, "ann", 1)
	require.NotNil(t, l.enqueue("ann", 1))
	assert.ErrorIs(t, l.Acquire(t.Context(), "ann"), ErrTooManyWaiting)
	assert.NotNil(t, l.enqueue("bob", 1))
}

func TestAShareGrowsWithinTheLimitsAndShrinksForOthers(t *testing.T) {
	l := New(Limits{Total: 10, PerKey: 6})
	ann := take(t, l, "ann", 2)
	assert.False(t, ann.Grow(7))
	assert.True(t, ann.Grow(6))
	bob := take(t, l, "bob", 2)
	assert.False(t, bob.Grow(5))
	eve := l.enqueue("eve", 5)
	ann.Shrink(3)
	assert.True(t, isAdmitted(eve))
	ann.Release()
	ann.Release()
	assert.False(t, ann.Grow(1))
	assert.Equal(t, 7, l.total)
}

func TestAShareIsAwaitedOnlyByTasksThatItsRoomWouldHelp(t *testing.T) {
	l := New(Limits{Total: 10, PerKey: 5})
	ann := take(t, l, "ann", 4)
	bob := take(t, l, "bob", 4)
	assert.False(t, ann.IsAwaited())
	l.enqueue("bob", 2)
	assert.False(t, ann.IsAwaited())
	assert.True(t, bob.IsAwaited())
	l.enqueue("eve", 3)
	assert.True(t, ann.IsAwaited())
}
