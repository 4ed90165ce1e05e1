package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// fill saves pods, and takes their room from the volume.
func (r *rig) fill(namespace string, pods, bytes int) {
	for range pods {
		r.saveUnindexed(Contents{Record: podOf(namespace, len(r.memory.keys("")))}, strings.Repeat("x", bytes))
		r.memory.space.FreeBytes -= int64(bytes) + diskBlock
		r.memory.space.FreeInodes--
	}
	require.NoError(r.t, r.Measure(r.t.Context()))
}

func TestOnACrowdedVolumeOnlyTheNamespacesOverTheirShareWait(t *testing.T) {
	for name, test := range map[string]struct {
		space bucket.Space
		bytes int
	}{
		"by bytes":  {bucket.Space{Bytes: 100 * 16 * diskBlock, FreeBytes: 100 * 16 * diskBlock}, 15 * diskBlock},
		"by inodes": {bucket.Space{Bytes: 1 << 30, FreeBytes: 1 << 30, Inodes: 100, FreeInodes: 100}, 1},
	} {
		r := newRig(t)
		r.memory.space = test.space
		r.fill("small", 1, test.bytes)
		r.fill("hog", 70, test.bytes)
		assert.True(t, r.HasRoomFor("hog", false), name)

		r.fill("hog", 10, test.bytes)
		assert.False(t, r.HasRoomFor("hog", false), name)
		assert.True(t, r.HasRoomFor("hog", true), "a pod that cannot wait, "+name)
		assert.True(t, r.HasRoomFor("small", false), name)
		assert.True(t, r.HasRoomFor("new", false), name)
		volume, err := r.Volume()
		require.NoError(t, err)
		assert.Equal(t, []string{"hog"}, volume.OverShare, name)

		r.fill("hog", 10, test.bytes)
		assert.False(t, r.HasRoomFor("hog", true), name)

		r.memory.space = test.space
		assert.True(t, r.HasRoomFor("hog", false), "the volume has been enlarged, "+name)
	}
}

func TestExpiryGivesANamespaceItsRoomBack(t *testing.T) {
	r := newRig(t)
	r.memory.space = bucket.Space{Bytes: 1 << 30, FreeBytes: 1 << 30, Inodes: 100, FreeInodes: 20}
	r.fill("hog", 18, 1)
	r.sweep()
	require.False(t, r.HasRoomFor("hog", false))
	require.Equal(t, 18, r.expireAfter(2*retention))
	require.NoError(t, r.Measure(t.Context()))
	assert.True(t, r.HasRoomFor("hog", false))
}

func TestOthersFilesOnTheVolumeCountAgainstNoNamespace(t *testing.T) {
	r := newRig(t)
	r.memory.space = bucket.Space{Bytes: 100 << 20, FreeBytes: 10 << 20, Inodes: 1000, FreeInodes: 100}
	r.fill("ci", 1, 1<<20)
	assert.True(t, r.HasRoomFor("ci", false))
	volume, err := r.Volume()
	require.NoError(t, err)
	require.NotNil(t, volume.Archive)
	assert.InDelta(t, 1<<20, volume.Archive.Bytes, 8*diskBlock)
	assert.Less(t, volume.Archive.Files, int64(10))
}

type bottomless struct{ bucket.Bucket }

func (bottomless) Space() (*bucket.Space, error) { return nil, nil }

func TestACloudsBucketAlwaysHasRoom(t *testing.T) {
	s := New(bottomless{}, "test", nil)
	require.NoError(t, s.Measure(t.Context()))
	assert.True(t, s.HasRoomFor("ci", false))
	volume, err := s.Volume()
	require.NoError(t, err)
	assert.Nil(t, volume)
}
