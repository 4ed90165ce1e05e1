package importer

import (
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

// sourceOf fails the test for any request that would change the bucket.
func sourceOf(t *testing.T, b bucket.Bucket) Source {
	return Source{Name: "elsewhere", Bucket: hooked{b, func(method, key string) error {
		assert.Contains(t, []string{"read", "list"}, method, key)
		return nil
	}}}
}

// inFormat2 returns a bucket in which some clusters have the same pods.
func inFormat2(t *testing.T, old files, clusters ...string) bucket.Bucket {
	r := onVolume(t)
	old.putIn(t, r.place)
	r.importAll()
	b := open(t, "mem://")
	for _, cluster := range clusters {
		filesIn(t, bucket.Under(r.place, archive.Root+identity+"/"), "").putIn(t, bucket.Under(b, archive.Root+cluster+"/"))
	}
	return b
}

func TestBothFormatsAreCopiedOnceFromElsewhere(t *testing.T) {
	all := golden(t)
	maps.Copy(all, largePod(1))
	from := inFormat2(t, all, "an-earlier-cluster")
	maps.Copy(all, oldPod(2, "in format 1\n").putIn(t, from))
	eachPlace(t, func(t *testing.T, r *rig) {
		r.cluster.namespaces = nil
		assert.Equal(t, []api.Import{{Source: "elsewhere", Counting: true}}, r.start(r.place, sourceOf(t, from)).Imports())
		require.ErrorIs(t, r.once(r.start(killedAt(r.place, 15), sourceOf(t, from))), errKilled)
		for range 2 {
			assert.Equal(t, []api.Import{{Source: "elsewhere", Imported: 5}}, r.importAll(sourceOf(t, from)))
		}
		r.requireHas(all)
	})
}

func TestOfSeveralClustersOnlyThisOneIsCopied(t *testing.T) {
	r := onVolume(t)
	from := inFormat2(t, oldPod(1, "theirs\n"), "one", "two")
	i := r.start(r.place, sourceOf(t, from))
	require.ErrorIs(t, r.once(i), errSeveralClusters)
	assert.Contains(t, i.Imports()[0].Fault, "one, two")
	r.requireHas(nil)

	ours := oldPod(2, "ours\n")
	filesIn(t, inFormat2(t, ours, identity), "").putIn(t, from)
	require.NoError(t, r.once(i))
	assert.Equal(t, []api.Import{{Source: "elsewhere", Imported: 1}}, i.Imports())
	r.requireHas(ours)
}

func TestTheArchivesOwnURLTakesNoOtherClustersFormat2(t *testing.T) {
	r := newRig(t, inFormat2(t, oldPods(1), "another"))
	r.importAll(Source{Name: "own", Bucket: r.place, IsOwnPlace: true})
	r.requireHas(nil)
}

func TestADamagedCopyOfFormat2IsReported(t *testing.T) {
	r := onVolume(t)
	old := oldPods(3)
	from := inFormat2(t, old, identity)
	for key, data := range filesIn(t, from, "").with(archive.CopySuffix).without(string(uidOf(3))) {
		if strings.Contains(key, string(uidOf(1))) {
			data = data[:len(data)/2]
		}
		files{key: strings.Replace(data, "line of", "lime of", 1)}.putIn(t, from)
	}
	status := r.importAll(sourceOf(t, from))[0]
	assert.Equal(t, 2, status.Damaged)
	assert.True(t, status.IsDone())
	r.requireHas(old.with(folderOf(3)))
}

func TestOnlyWhatItsSourceWouldStillKeepIsCopied(t *testing.T) {
	from := onVolume(t)
	old := oldPods(2).putIn(t, from.place)
	from.importAll()
	tender := store.NewTender(store.TenderConfig{
		Store: from.store(), Cluster: from.cluster, Settings: store.OneRetention(stamp.After(retention)), Clock: clock.RealClock{},
		IsChosen: func() bool { return true }, Log: slog.New(slog.DiscardHandler), Failed: func(_ string, err error) { t.Error(err) },
	})
	copies := filesIn(t, from.place, "").with(archive.CopySuffix)
	from.cluster.ahead = retention + time.Hour
	from.cluster.existing = sets.New(uidOf(1))
	removed, err := tender.Expire(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, removed)
	copies.putIn(t, from.place)

	// The pod that outlived its retention has gone since, which started another.
	r := onVolume(t)
	r.cluster.ahead = retention + 2*time.Hour
	r.importAll(sourceOf(t, from.place))
	r.requireHas(old.with(folderOf(1)))
}

func TestFetchTakesOnePodFromElsewhere(t *testing.T) {
	r := onVolume(t)
	old := oldPods(2)
	i := r.start(r.place, sourceOf(t, inFormat2(t, old, identity)))
	assert.True(t, i.Fetch(t.Context(), objectOf(2)))
	r.requireHas(old.with(folderOf(2)))
}

func TestCopiesLeaveRoomOnAVolume(t *testing.T) {
	r := onVolume(t)
	full := &smallVolume{Bucket: r.place, keys: sets.New[string]()}
	i := r.start(full, sourceOf(t, inFormat2(t, oldPods(1), identity)))
	require.ErrorIs(t, r.once(i), errNoRoom)
	assert.Equal(t, []api.Import{{Source: "elsewhere", Remaining: 1, Fault: errNoRoom.Error()}}, i.Imports())
}

func TestASourceThatCannotBeOpenedIsAFaultWithNoSecret(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for address, name := range map[string]string{
		"file://" + missing + "/":                      "file://" + missing,
		"unknown://user:hidden@logs/path?token=hidden": "unknown://logs/path",
		"mem://logs?token=hidden&prefix=a/":            "mem://logs?prefix=a/",
	} {
		r := onCloud(t)
		status := r.start(r.place, OpenSource(t.Context(), address, "mem://")).Imports()[0]
		assert.Equal(t, name, status.Source)
		assert.NotEmpty(t, status.Fault, address)
		assert.NotContains(t, status.Fault, "hidden")
	}
	assert.NoDirExists(t, missing)
}

func TestTheArchivesOwnPlaceIsKnownByItsKeys(t *testing.T) {
	for address, want := range map[string]bool{
		"mem://logs/a/": true, "mem://logs?prefix=a/": true,
		"mem://logs": false, "mem://other/a": false, "mem://logs/a?endpoint=other": false,
	} {
		assert.Equal(t, want, OpenSource(t.Context(), address, "mem://logs/a?region=north").IsOwnPlace, address)
	}
}
