package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestTheRetentionCountsFromTheSaveByTheAPIServersTime(t *testing.T) {
	r := newRig(t)
	long := podOf("ci", 1)
	long.FinishedAt = noon.Add(-10 * retention)
	r.save(long, "text")
	r.server.Step(day)
	r.save(podOf("ci", 2), "text")
	r.own.Step(10 * retention)
	assert.Zero(t, r.expireAfter(retention-day))

	r.nowFault = errors.New("the API server is down")
	r.server.Step(time.Second)
	_, err := r.Expire(t.Context())
	require.ErrorIs(t, err, r.nowFault)
	assert.Len(t, r.memory.keys(archive.CopySuffix), 2)

	r.nowFault = nil
	assert.Equal(t, 1, r.expireAfter(0))
	assert.Equal(t, []string{"pod-2"}, r.names())
	assert.Equal(t, 1, r.expireAfter(day))
	assert.Empty(t, r.keysButLedger())
}

func TestNothingExpiresWithNoRetention(t *testing.T) {
	r := newRig(t)
	r.setting.Retention = stamp.RetainFor(stamp.Never())
	r.save(podOf("ci", 1))
	assert.Zero(t, r.expireAfter(100*retention))
	assert.Equal(t, []string{"pod-1"}, r.names())
}

func TestACopyStaysWhileItsPodExistsAndForARetentionAfterThat(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1), "text")
	r.save(podOf("ci", 2), "text")
	r.existing.Insert(uidOf(1))
	assert.Equal(t, 1, r.expireAfter(2*retention))
	assert.Zero(t, r.expireAfter(2*retention))

	r.existing.Clear()
	assert.Zero(t, r.expireAfter(day))
	r = r.replica("test")
	r.sweep()
	assert.Zero(t, r.expireAfter(retention-day))
	assert.Equal(t, []string{"text"}, r.texts(r.find(podOf("ci", 1))))
	assert.Equal(t, 1, r.expireAfter(day))
}

func TestACopyStaysWhileItsPodMayExist(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1), "text")
	r.listFault = errors.New("the API server is down")
	r.server.Step(2 * retention)
	_, err := r.Expire(t.Context())
	require.ErrorIs(t, err, r.listFault)
	assert.Equal(t, []string{"text"}, r.texts(r.find(podOf("ci", 1))))
	r.listFault = nil
	assert.Equal(t, 1, r.expireAfter(0))
}

func TestASaveThatRacesTheExpiryOfItsPredecessorStays(t *testing.T) {
	large := strings.Repeat("x", maxLogInside+1)
	for _, moment := range [][2]string{{"list", "listings/"}, {"read", "listings/"}, {"remove", "copies/"}, {"remove", "listings/"}} {
		r := newRig(t)
		old := r.save(podOf("ci", 1), large)
		r.fold()
		writer := r.replica("test")
		raced := r.interrupt(moment[0], moment[1], func() { writer.replace(old, podOf("ci", 1), large) })
		r.expireAfter(2 * retention)
		require.True(t, raced.Load(), moment)
		r.sweep()
		assert.Zero(t, r.expireAfter(day), moment)
		found := r.search(all)
		require.Len(t, found.Items, 1, moment)
		assert.Equal(t, sumOf(large), sumOf(r.texts(found.Items[0])[0]), moment)
		assert.Len(t, r.memory.keys("copies/"), 2, moment)
	}
}

func TestExpiryGoesOnPastAFailureAndComesBackToIt(t *testing.T) {
	r := newRig(t)
	for n := range 6 {
		r.save(podOf([]string{"ci", "ci-nightly", "web"}[n%3], n), "text")
	}
	r.refuse("remove", "pod_pod-1_")
	r.server.Step(2 * retention)
	_, err := r.Expire(t.Context())
	require.ErrorIs(t, err, errAway)
	assert.Len(t, r.memory.keys(archive.CopySuffix), 1)
	assert.Equal(t, []string{"text"}, r.texts(r.find(podOf("ci-nightly", 1))))
	r.memory.before = nil
	r.expireAfter(0)
	assert.Empty(t, r.keysButLedger())
}

func TestAVolumeThatTakesNoWriteStillLosesWhatHasExpired(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1), "text")
	r.fold()
	r.server.Step(2 * retention)
	young := r.save(podOf("ci", 2), "text")
	r.refuse("put", "")
	_, err := r.Expire(t.Context())
	require.ErrorIs(t, err, errAway)
	assert.Equal(t, []string{r.keyOf(young)}, r.memory.keys(archive.CopySuffix))
}

func TestWhatIsNotOursStays(t *testing.T) {
	r := newRig(t)
	object := r.save(podOf("ci", 1), "text").Record.Object()
	own := archive.Root + "test/"
	foreign := []string{
		"readme", "v1/ci/old.zip", archive.Root + "models/weights.tmp", own + "notes/a.zip", own + journalFolder + "notes.txt",
		own + object.In().Folder() + "notes.txt", own + object.In().Copies() + "backup.zip", own + object.In().Listings() + "table.tsv.gz",
		own + object.Prefix() + "mine.log.gz",
	}
	for _, key := range foreign {
		r.memory.set(key, []byte("text"))
	}
	r.own.Step(2 * retention)
	assert.Equal(t, 1, r.expireAfter(2*retention))
	r.sweep()
	assert.ElementsMatch(t, foreign, r.keysButLedger())
}

func TestTwoClustersNeitherReadNorExpireEachOthersCopies(t *testing.T) {
	one := newRig(t)
	other := one.replica("test-2")
	one.save(podOf("ci", 1), "of one")
	other.save(podOf("ci", 1), "of the other")
	other.save(podOf("ci", 2))
	assert.Equal(t, []string{"pod-1"}, one.names())
	assert.Equal(t, []string{"of one"}, one.texts(one.find(podOf("ci", 1))))
	assert.Nil(t, one.find(podOf("ci", 2)))
	others, err := one.OtherClusters(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"test-2"}, others)

	theirs := one.memory.keys("/test-2/")
	assert.Equal(t, 1, one.expireAfter(2*retention))
	one.sweep()
	assert.Equal(t, theirs, one.keysButLedger())
	heir := one.replica("test-2")
	assert.Equal(t, []string{"pod-2", "pod-1"}, heir.names())
	assert.Equal(t, []string{"of the other"}, heir.texts(heir.find(podOf("ci", 1))))
}
