package bucket

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/memblob"
	"k8s.io/apimachinery/pkg/util/sets"
)

// eachBucket runs a test on each backend, whose keys have the prefix "under/".
func eachBucket(t *testing.T, test func(t *testing.T, b bucket)) {
	t.Run("folder", func(t *testing.T) {
		dir := t.TempDir()
		test(t, folder{dir: dir, root: dir + "/under/"})
	})
	t.Run("cloud", func(t *testing.T) {
		blobs := memblob.OpenBucket(nil)
		defer blobs.Close()
		test(t, cloud{blobs: blobs, prefix: "under/", patience: defaultPatience})
	})
}

func putKeys(t *testing.T, b bucket, keys ...string) {
	for _, key := range keys {
		require.NoError(t, b.put(t.Context(), key, sectionOf([]byte("text"))))
	}
}

func childrenOf(t *testing.T, b bucket, prefix string) (keys []string) {
	require.NoError(t, b.children(t.Context(), prefix, func(key string) { keys = append(keys, key) }))
	return keys
}

func TestABucketGivesBackTheLastWriteFromAnyOffset(t *testing.T) {
	eachBucket(t, func(t *testing.T, b bucket) {
		putKeys(t, b, "a/key")
		require.NoError(t, b.put(t.Context(), "a/key", sectionOf([]byte("the second"))))
		require.NoError(t, b.syncNames("a/"))
		object, err := b.open(t.Context(), "a/key")
		require.NoError(t, err)
		defer object.Close()
		assert.EqualValues(t, 10, object.Size)
		_, err = object.Seek(4, io.SeekStart)
		require.NoError(t, err)
		rest, err := io.ReadAll(object)
		require.NoError(t, err)
		assert.Equal(t, "second", string(rest))
	})
}

func TestABucketFailsForWhatIsAbsentOnlyWhenThatIsOpened(t *testing.T) {
	eachBucket(t, func(t *testing.T, b bucket) {
		_, err := b.open(t.Context(), "a/key")
		assert.ErrorIs(t, err, errAbsent)
		assert.NoError(t, b.remove(t.Context(), "a/key"))
		assert.Empty(t, childrenOf(t, b, "a/"))
		assert.NoError(t, b.walk(t.Context(), "a/", func(object listed) { t.Errorf("found %s", object.key) }))
	})
}

func TestABucketListsOnlyWhatIsUnderAPrefix(t *testing.T) {
	eachBucket(t, func(t *testing.T, b bucket) {
		putKeys(t, b, "a/key", "a/b/one", "a/b/two", "ab/key")
		assert.ElementsMatch(t, []string{"a/key", "a/b/"}, childrenOf(t, b, "a/"))
		sizes := map[string]int64{}
		require.NoError(t, b.walk(t.Context(), "a/", func(object listed) { sizes[object.key] = object.size }))
		assert.Equal(t, map[string]int64{"a/key": 4, "a/b/one": 4, "a/b/two": 4}, sizes)
	})
}

func TestABucketShowsNoFolderThatWasEmptiedAndPruned(t *testing.T) {
	eachBucket(t, func(t *testing.T, b bucket) {
		putKeys(t, b, "a/emptied/deep/key", "a/kept/key")
		require.NoError(t, b.remove(t.Context(), "a/emptied/deep/key"))
		b.prune(sets.New("a/emptied/deep", "a/kept"))
		assert.Equal(t, []string{"a/kept/"}, childrenOf(t, b, "a/"))
	})
}

func TestOnlyAVolumeCanFillUp(t *testing.T) {
	volume, err := openDir(t, t.TempDir()).Volume()
	require.NoError(t, err)
	assert.Positive(t, volume.SizeBytes)

	s := &Store{bucket: cloud{}}
	require.NoError(t, s.Measure(t.Context()))
	assert.True(t, s.HasRoomFor("ci", false))
	volume, err = s.Volume()
	require.NoError(t, err)
	assert.Nil(t, volume)
}
