package store

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
)

func TestTheSuccessesOfAllReplicasAreMergedAndThoseOfALaterFormatStay(t *testing.T) {
	const workload = "3f1c0b7a9d2e4c5b6a708192"
	golden, err := os.ReadFile("testdata/successes.json")
	require.NoError(t, err)
	r := newRig(t)
	folder := archive.Root + r.cluster + "/" + successesFolder
	r.memory.set(folder+"golden.json", golden)
	r.memory.set(folder+"later.json", []byte(`{"v":3,"successes":{"any":{"finishedAt":1}}}`))
	other := &SuccessLog{Since: noon.Add(time.Hour), Successes: Successes{workload: {FinishedAt: 1}, "other": {FinishedAt: 2}}}
	_, err = r.WriteSuccesses(t.Context(), other, nil)
	require.NoError(t, err)

	all, keys, err := r.ReadSuccesses(t.Context())
	require.NoError(t, err)
	want := Successes{workload: {FinishedAt: 1772370000, CreatedAt: 1772369940}, "other": {FinishedAt: 2}}
	assert.Equal(t, &SuccessLog{Since: noon, Successes: want}, all)

	keys, err = r.WriteSuccesses(t.Context(), all, keys)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{folder + "later.json", archive.Root + r.cluster + "/" + keys[0]}, r.memory.keys(successesFolder))
}
