package store

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// noise does not compress, and differs from place to place.
func noise(size int) string {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(text) // It never fails.
	return string(text)
}

func TestALogOfAnySizeIsReadBackFromAnyOffset(t *testing.T) {
	most := noise(maxLogInside)
	for name, test := range map[string]struct {
		texts  []string
		beside int
	}{
		"around the first read": {[]string{noise(firstRead - 100), noise(200), noise(1), noise(3 * blockSize)}, 0},
		"one that is large":     {[]string{noise(10), most + "x", noise(20)}, 1},
		"many that are not":     {[]string{most[1:], most[2:], most[3:], most[4:], noise(100), noise(5)}, 1},
	} {
		r := newRig(t)
		manifest := []byte(noise(2 * blockSize))
		r.saveContents(Contents{Record: podOf("ci", 1), Manifest: manifest}, test.texts...)
		assert.Len(t, r.memory.keys(archive.LogSuffix), test.beside, name)
		for _, saved := range []*Saved{r.find(podOf("ci", 1)), r.search(all).Items[0]} {
			assert.True(t, slices.Equal(test.texts, r.texts(saved)), name)
			read, err := saved.Manifest(t.Context())
			require.NoError(t, err)
			assert.True(t, slices.Equal(manifest, read), name)
			for i, log := range saved.Logs {
				assert.Equal(t, test.texts[i][len(test.texts[i])-1:], lastByte(t, saved, log), name)
			}
		}
	}
}

func lastByte(t *testing.T, saved *Saved, log archive.Log) string {
	object, err := saved.OpenLog(t.Context(), log)
	require.NoError(t, err)
	defer object.Close()
	_, err = object.Seek(-1, io.SeekEnd)
	require.NoError(t, err)
	rest, err := io.ReadAll(object)
	require.NoError(t, err)
	return string(rest)
}

func TestALogThatLiesBesideItsCopyGoesWithIt(t *testing.T) {
	large := strings.Repeat("x", maxLogInside+1)
	r := newRig(t)
	r.replace(r.save(podOf("ci", 1), large), podOf("ci", 1), large+"y")
	assert.Len(t, r.memory.keys(archive.LogSuffix), 2)
	r.fold()
	assert.Len(t, r.memory.keys(archive.LogSuffix), 1)
	assert.Equal(t, sumOf(large+"y"), sumOf(r.texts(r.find(podOf("ci", 1)))[0]))
	r.expireAfter(2 * retention)
	assert.Empty(t, r.keysButLedger())
}

func TestAReaderWhoseCopyIsReplacedGoesOnWithItsSuccessor(t *testing.T) {
	r := newRig(t)
	old := r.save(podOf("ci", 1), "text")
	found := r.search(all).Items[0]
	tender := r.replica("test")
	tender.replace(old, podOf("ci", 1), "text", "more")
	raced := r.interrupt("read", old.Key.ID, tender.fold)
	assert.Equal(t, []string{"text", "more"}, r.texts(r.find(old.Record)))
	assert.True(t, raced.Load())
	assert.Equal(t, []string{"text"}, r.texts(found))
}

func TestADamagedCopyIsToldFromABucketThatFails(t *testing.T) {
	r := newRig(t)
	c := r.save(podOf("ci", 1), noise(2*firstRead))
	reads := 0
	r.memory.before = func(verb, _ string) error {
		reads += btoi(verb == "read")
		if reads > 1 {
			return errAway
		}
		return nil
	}
	_, err := r.Find(t.Context(), c.Record.Object())
	require.ErrorIs(t, err, ErrBucket)
	assert.NotErrorIs(t, err, ErrUnreadable)
	r.memory.before = nil

	whole, _ := r.memory.get(r.keyOf(c))
	anothers, _ := r.memory.get(r.keyOf(r.save(podOf("web", 1))))
	for _, data := range [][]byte{nil, whole.data[:len(whole.data)-1], whole.data[:firstRead], zipOf(t, nil), anothers.data} {
		r.memory.set(r.keyOf(c), data)
		_, err = r.Find(t.Context(), c.Record.Object())
		require.ErrorIs(t, err, ErrUnreadable)
		assert.NotErrorIs(t, err, ErrBucket)
		assert.Equal(t, &Found{Unreadable: 1}, r.search(api.Query{Namespace: "ci", Name: "pod-1"}))
	}
}

func TestAnIDLeadsOnlyToItsObjectsCopy(t *testing.T) {
	r := newRig(t)
	c, other := r.save(podOf("ci", 1)), r.save(podOf("web", 2))
	found, err := r.Copy(t.Context(), c.Record.Object(), c.Key.ID)
	require.NoError(t, err)
	assert.Equal(t, c.Record, found.Record)
	for _, id := range []string{"", "later", other.Key.ID, "/../../../" + other.Key.Prefix + other.Key.ID} {
		found, err = r.Copy(t.Context(), c.Record.Object(), id)
		require.NoError(t, err)
		assert.Nil(t, found, id)
	}
}
