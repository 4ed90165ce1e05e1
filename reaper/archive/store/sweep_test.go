package store

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

func TestADamagedIndexIsReportedAndRebuilt(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"empty":          func([]byte) []byte { return nil },
		"cut short":      func(data []byte) []byte { return data[:len(data)*3/4] },
		"a bad checksum": func(data []byte) []byte { return slices.Concat(data[:len(data)-8], make([]byte, 8)) },
		"another text":   func([]byte) []byte { return gzipOf(t, "a\tb\tc\n") },
		"a bad row":      func([]byte) []byte { return gzipOf(t, listingMagic+"\t2\t\nno row\n") },
	} {
		for _, folder := range []string{"/listings/", journalFolder} {
			r := newRig(t)
			r.save(podOf("ci", 1))
			r.save(podOf("ci", 2))
			r.fold()
			r.save(podOf("ci", 3))
			key := r.memory.keys(folder)[0]
			object, _ := r.memory.get(key)
			r.memory.set(key, spoil(object.data))
			assert.Equal(t, 1, r.search(all).Unreadable, name)
			r.fold()
			assert.True(t, r.sawDamage.Load(), name)
			r.sweep()
			found := r.search(all)
			assert.Equal(t, []string{"pod-3", "pod-2", "pod-1"}, namesOf(found), name)
			assert.Zero(t, found.Unreadable, name)
		}
	}
}

func TestATenderStartsByIndexingWhatACrashLeftOut(t *testing.T) {
	r := newRig(t)
	r.saveUnindexed(Contents{Record: podOf("ci", 1)})
	r.server.Step(time.Second)
	assert.Empty(t, r.names())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r.interrupt("walk", journalFolder, stop)
	r.Run(ctx)
	assert.Equal(t, []string{"pod-1"}, r.names())
}

func TestASweepDropsTheRowOfACopyThatHasGone(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1))
	r.memory.drop(r.keyOf(r.save(podOf("ci", 2))))
	r.sweep()
	assert.Equal(t, []string{"pod-1"}, r.names())
}

func TestASweepOfASoundArchiveWritesNothingAndReadsNoCopy(t *testing.T) {
	r := newRig(t)
	for n := range 20 {
		r.save(podOf("ci", n), "text")
	}
	r.fold()
	r.memory.before = func(verb, key string) error {
		assert.False(t, verb == "put" || verb == "remove" || strings.Contains(key, "/copies/"), "%s %s", verb, key)
		return nil
	}
	r.sweep()
}

func TestASweepRemovesWhatInterruptedSavesLeftOnceThatIsOldByEveryClock(t *testing.T) {
	large := strings.Repeat("x", maxLogInside+1)
	r := newRig(t)
	r.own.SetTime(r.server.Now())
	r.save(podOf("ci", 1), large)
	r.fold()
	kept := r.memory.keys("")
	r.refuse("put", archive.CopySuffix)
	for n := range 2 {
		c, err := put(t.Context(), r.Store, Contents{Record: podOf("ci", n+1)}, large)
		require.ErrorIs(t, err, ErrBucket)
		r.memory.set(r.keyOf(c)+".1"+bucket.TemporarySuffix, nil)
	}
	r.memory.set(archive.Root+"test/"+journalFolder+"entry"+bucket.TemporarySuffix, nil)
	r.memory.before = nil

	start := r.server.Now()
	for _, ahead := range [][2]time.Duration{{time.Hour, time.Hour}, {2 * day, 0}, {0, 2 * day}} {
		r.server.SetTime(start.Add(ahead[0]))
		r.own.SetTime(start.Add(ahead[1]))
		r.sweep()
		assert.Len(t, r.memory.keys(""), len(kept)+5, ahead)
	}
	r.server.Step(2 * day)
	r.sweep()
	assert.Equal(t, kept, r.memory.keys(""))
}

func TestCopiesThatDifferInTheirFinishAreJoined(t *testing.T) {
	for _, foldsBetween := range []bool{false, true} {
		r := newRig(t)
		s := &subject{n: 2}
		r.saveContents(s.contents(lastVersion), s.texts(lastVersion)...)
		if foldsBetween {
			r.fold()
		}
		r.saveContents(s.contents(1), s.texts(1)...)
		r.fold()
		if foldsBetween {
			r.sweep()
		}
		assert.Equal(t, []*archive.Record{s.record(lastVersion)}, withoutLogs(r.scan(false)))
		r.fold()
		assert.Len(t, r.memory.keys(archive.CopySuffix), 1)
		assert.Equal(t, s.texts(lastVersion), r.texts(r.find(s.record(1))))
	}
}

func TestACopyWhoseRowComesAfterItsSuccessorWasFoldedGoes(t *testing.T) {
	r := newRig(t)
	late := r.saveUnindexed(Contents{Record: podOf("ci", 1)})
	data, _ := r.memory.get(r.keyOf(late))
	successor := podOf("ci", 1)
	successor.FinishedAt = noon.Add(-day)
	r.replace(late, successor)
	r.fold()
	r.memory.set(r.keyOf(late), data.data)
	require.NoError(t, r.Index(t.Context(), late))
	r.sweep()
	assert.Equal(t, []*archive.Record{successor}, r.scan(false))
	assert.Len(t, r.memory.keys(archive.CopySuffix), 1)
}
