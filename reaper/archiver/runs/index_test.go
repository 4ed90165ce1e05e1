package runs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
)

func TestARunIsMarkedOnlyOnceItIsInTheIndex(t *testing.T) {
	r := newRig(t)
	r.jobs.Put(job(stamped, failedAt(10)))
	r.Bucket.RefusesRows.Store(true)
	for range 2 {
		require.True(t, r.work())
		assert.Empty(t, r.marks)
	}
	r.Bucket.RefusesRows.Store(false)
	require.True(t, r.work())
	assert.Equal(t, []string{markAt(10)}, r.marks)
	assert.Equal(t, []*archive.Record{r.record()}, r.Indexed(true))
	assert.EqualValues(t, 1, r.Bucket.Copies.Load())
}

func TestARunShowsOnceThoughTheRowOfOneOfItsFinishesWasLost(t *testing.T) {
	r := newRig(t)
	for _, finish := range []int{10, 20, 30} {
		r.Bucket.RefusesRows.Store(finish == 20)
		r.jobs.Put(job(stamped, failedAt(finish)))
		require.True(t, r.work())
	}
	assert.Equal(t, []*archive.Record{r.record()}, r.Indexed(true))
}
