package bucket

import (
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/memblob"
	"k8s.io/apimachinery/pkg/util/sets"
)

// eachBucket runs a test on each backend, whose keys have the prefix "under/".
func eachBucket(t *testing.T, test func(t *testing.T, b Bucket)) {
	t.Run("folder", func(t *testing.T) {
		dir := t.TempDir()
		test(t, Under(folder{dir: dir + "/"}, "under/"))
	})
	t.Run("cloud", func(t *testing.T) {
		blobs := memblob.OpenBucket(nil)
		defer blobs.Close()
		test(t, Under(cloud{blobs: blobs, patience: patience}, "under/"))
	})
}

func putKeys(t *testing.T, b Bucket, keys ...string) {
	for _, key := range keys {
		require.NoError(t, PutBytes(t.Context(), b, key, []byte("text")))
	}
}

func childrenOf(t *testing.T, b Bucket, prefix string) (keys []string) {
	require.NoError(t, b.List(t.Context(), prefix, func(key string) { keys = append(keys, key) }))
	return keys
}

func TestABucketGivesBackTheLastWriteFromAnyOffset(t *testing.T) {
	eachBucket(t, func(t *testing.T, b Bucket) {
		putKeys(t, b, "a/key")
		require.NoError(t, PutBytes(t.Context(), b, "a/key", []byte("the second")))
		part, err := b.Read(t.Context(), "a/key", 4, -1)
		require.NoError(t, err)
		defer part.Close()
		assert.EqualValues(t, 10, part.Size)
		rest, err := io.ReadAll(part)
		require.NoError(t, err)
		assert.Equal(t, "second", string(rest))
		for length, want := range map[int64]string{3: "sec", 100: "second"} {
			some, size, err := ReadBytes(t.Context(), b, "a/key", 4, length)
			require.NoError(t, err)
			assert.Equal(t, want, string(some))
			assert.EqualValues(t, 10, size)
		}
	})
}

func TestABucketFailsForWhatIsAbsentOnlyWhenThatIsOpened(t *testing.T) {
	eachBucket(t, func(t *testing.T, b Bucket) {
		_, err := b.Read(t.Context(), "a/key", 0, -1)
		assert.ErrorIs(t, err, ErrAbsent)
		assert.NoError(t, b.Remove(t.Context(), "a/key"))
		assert.Empty(t, childrenOf(t, b, "a/"))
		assert.NoError(t, b.Walk(t.Context(), "a/", func(object Listed) { t.Errorf("found %s", object.Key) }))
	})
}

func TestABucketListsOnlyWhatIsUnderAPrefix(t *testing.T) {
	eachBucket(t, func(t *testing.T, b Bucket) {
		putKeys(t, b, "a/key", "a/b/one", "a/b/two", "ab/key")
		assert.ElementsMatch(t, []string{"a/key", "a/b/"}, childrenOf(t, b, "a/"))
		assert.ElementsMatch(t, []string{"a/b/two"}, childrenOf(t, b, "a/b/t"))
		assert.ElementsMatch(t, []string{"a/", "ab/"}, childrenOf(t, b, "a"))
		sizes := map[string]int64{}
		require.NoError(t, b.Walk(t.Context(), "a/", func(object Listed) { sizes[object.Key] = object.Size }))
		assert.Equal(t, map[string]int64{"a/key": 4, "a/b/one": 4, "a/b/two": 4}, sizes)
	})
}

func TestABucketShowsNoFolderThatWasEmptiedAndPruned(t *testing.T) {
	eachBucket(t, func(t *testing.T, b Bucket) {
		putKeys(t, b, "a/emptied/deep/key", "a/kept/key")
		require.NoError(t, b.Remove(t.Context(), "a/emptied/deep/key"))
		b.Prune(sets.New("a/emptied/deep", "a/kept"))
		assert.Equal(t, []string{"a/kept/"}, childrenOf(t, b, "a/"))
	})
}

func TestOnlyAVolumeCanFillUp(t *testing.T) {
	volume, err := Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	space, err := volume.Space()
	require.NoError(t, err)
	assert.Positive(t, space.Bytes)

	space, err = Under(cloud{}, "under/").Space()
	require.NoError(t, err)
	assert.Nil(t, space)
}

func TestAWriteDoesNotFailWhileAnotherEmptiesItsFolder(t *testing.T) {
	b := Under(folder{dir: t.TempDir() + "/"}, "")
	var writers sync.WaitGroup
	for _, key := range []string{"a/b/c/one", "a/b/c/two", "a/b/d/one", "a/e/f/one"} {
		writers.Go(func() {
			for range 100 {
				assert.NoError(t, PutBytes(t.Context(), b, key, nil))
				assert.NoError(t, RemoveAll(t.Context(), b, []string{key}))
			}
		})
	}
	writers.Wait()
}
