package importer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestTheGoldenBucketsAreMovedWhole(t *testing.T) {
	eachPlace(t, func(t *testing.T, r *rig) {
		old := golden(t).putIn(t, r.place)
		require.NotEmpty(t, old.with("/listings/"))
		assert.Equal(t, []api.Import{{Imported: 3}}, r.importAll())
		r.requireHas(old)
		r.requireNoFormat1()
		end := r.indexed()["c1d2e3f4-0c1d-4e2f-8a3b-4c5d6e7f8091"].Newest().Header.End
		assert.Equal(t, merge.End{Finished: true, ResourceVersion: "4711"}, end)
		assert.Empty(t, r.importAll())
	})
}

var errKilled = errors.New("killed")

// killedAt fails every request from one on.
func killedAt(b bucket.Bucket, n int64) bucket.Bucket {
	var requests atomic.Int64
	return hooked{b, func(string, string) error {
		if requests.Add(1) >= n {
			return errKilled
		}
		return nil
	}}
}

func TestAMoveSurvivesKills(t *testing.T) {
	old := golden(t)
	maps.Copy(old, oldPods(3))
	for seed := range uint64(12) {
		eachPlace(t, func(t *testing.T, r *rig) {
			old.putIn(t, r.place)
			random := rand.New(rand.NewPCG(seed, 1))
			for range 6 {
				_ = r.once(r.start(killedAt(r.place, 1+random.Int64N(150))))
				indexed, left := r.indexed(), r.format1()
				for key := range old.with("/record.json") {
					folder := strings.TrimSuffix(key, "record.json")
					isInPlace := maps.Equal(old.with(folder), left.with(folder))
					uid := types.UID(folder[len(folder)-37 : len(folder)-1])
					require.True(t, isInPlace || indexed[uid] != nil, "seed %d: %s is in neither format", seed, folder)
				}
			}
			r.importAll()
			r.requireHas(old)
			r.requireNoFormat1()
		})
	}
}

func refusing(b bucket.Bucket, method, keyPart string) bucket.Bucket {
	return hooked{b, func(m, key string) error {
		if m == method && strings.Contains(key, keyPart) {
			return errKilled
		}
		return nil
	}}
}

func TestNoSourceGoesBeforeItsCopyIsInTheIndexAndALargeLogIsNotCopiedTwice(t *testing.T) {
	r := onVolume(t)
	old := largePod(1).putIn(t, r.place)
	i := r.start(refusing(r.place, "put", "/journal/"))
	require.ErrorIs(t, r.once(i), errKilled)
	assert.Len(t, r.format1(), len(old))
	assert.Equal(t, 1, i.Imports()[0].Remaining)
	assert.Contains(t, i.Imports()[0].Fault, "killed")

	r.importAll()
	r.requireHas(old)
	assert.Len(t, filesIn(t, r.place, archive.Root).with(archive.LogSuffix), 1)
}

// garbling changes a word in what is written.
type garbling struct{ bucket.Bucket }

func (g garbling) Put(ctx context.Context, key string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return bucket.PutBytes(ctx, g.Bucket, key, bytes.ReplaceAll(data, []byte("line of"), []byte("lime of")))
}

func TestACopyThatReadsBackWrongKeepsItsSourceAndIsMadeAgain(t *testing.T) {
	r := onVolume(t)
	old := oldPods(1).putIn(t, r.place)
	require.ErrorIs(t, r.once(r.start(garbling{r.place})), errDiffers)
	assert.Equal(t, old, r.format1())

	assert.Equal(t, []api.Import{{Imported: 1}}, r.importAll())
	saved, err := r.store().Find(t.Context(), objectOf(1))
	require.NoError(t, err)
	assert.Len(t, saved.Copies, 1)
	assert.Equal(t, old.with(folderOf(1)), asFormat1(t, saved, folderOf(1)))
}

// smallVolume has room for a number of files of one block each.
type smallVolume struct {
	bucket.Bucket
	size int
	mu   sync.Mutex
	keys sets.Set[string]
}

func (v *smallVolume) Put(ctx context.Context, key string, content *io.SectionReader) error {
	v.mu.Lock()
	isFull := v.keys.Len() >= v.size
	if !isFull {
		v.keys.Insert(key)
	}
	v.mu.Unlock()
	if isFull {
		return syscall.ENOSPC
	}
	return v.Bucket.Put(ctx, key, content)
}

func (v *smallVolume) Remove(ctx context.Context, key string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.keys.Delete(key)
	return v.Bucket.Remove(ctx, key)
}

func (v *smallVolume) Space() (*bucket.Space, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	size, free := int64(v.size), int64(v.size-v.keys.Len())
	return &bucket.Space{Bytes: size * diskBlock, FreeBytes: free * diskBlock, Inodes: size, FreeInodes: free}, nil
}

func TestAFullVolumeIsMoved(t *testing.T) {
	old := oldPods(36)
	for name, size := range map[string]int{"nine tenths": len(old) * 10 / 9, "wholly": len(old)} {
		t.Run(name, func(t *testing.T) {
			r := onVolume(t)
			volume := &smallVolume{Bucket: r.place, size: size, keys: sets.New[string]()}
			old.putIn(t, volume)
			i := r.start(volume)
			require.NoError(t, i.config.Store.Measure(t.Context()))
			require.NoError(t, r.once(i))
			r.requireHas(old)
			r.requireNoFormat1()
		})
	}
}

func TestARollbackAndASecondUpgradeLoseNothing(t *testing.T) {
	eachPlace(t, func(t *testing.T, r *rig) {
		oldPod(1, "the whole\nlog\n").putIn(t, r.place)
		r.importAll()
		// The earlier release finds no record for a mark, and saves what the node still has.
		oldPod(1, "log\n").putIn(t, r.place)
		later := oldPod(2, "meanwhile\n").putIn(t, r.place)
		assert.Equal(t, []api.Import{{Imported: 2}}, r.importAll())
		r.requireNoFormat1()
		indexed := r.indexed()
		require.Len(t, indexed, 2)
		assert.Equal(t, packed("the whole\nlog\n"), asFormat1(t, indexed[uidOf(1)], "")["main.log.gz"])
		assert.Equal(t, later.with(folderOf(2)), asFormat1(t, indexed[uidOf(2)], folderOf(2)))
	})
}

func TestAMoveWaitsForEarlierReplicasButFetchDoesNot(t *testing.T) {
	r := onCloud(t)
	old := oldPods(2).putIn(t, r.place)
	r.hasEarlierReplica.Store(true)
	i := r.start(r.place)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { i.Run(ctx) })
	defer running.Wait()
	defer stop()
	awaitStatus := func(want api.Import) {
		require.Eventually(t, func() bool { return slices.Contains(i.Imports(), want) }, time.Minute, 5*time.Millisecond)
	}
	awaitStatus(api.Import{Counting: true, IsMoving: true, Fault: errEarlierReplica.Error()})
	assert.True(t, i.Fetch(ctx, objectOf(1)))
	r.requireHas(old.with(folderOf(1)))
	assert.Equal(t, old, r.format1())

	r.hasEarlierReplica.Store(false)
	awaitStatus(api.Import{Imported: 2})
	r.requireHas(old)
	r.requireNoFormat1()
	require.Eventually(t, func() bool { return !i.Fetch(ctx, objectOf(3)) }, time.Minute, 5*time.Millisecond)
}

func TestASourceThatWasJustWrittenIsCopiedAndGoesLater(t *testing.T) {
	r := onVolume(t)
	old := oldPods(1).putIn(t, r.place)
	r.cluster.ahead = 0
	i := r.start(r.place)
	hasMore, err := i.jobs[0].runPass(t.Context())
	require.NoError(t, err)
	assert.True(t, hasMore)
	r.requireHas(old)
	assert.Equal(t, old, r.format1())

	r.cluster.ahead = 2 * quietTime
	require.NoError(t, r.once(i))
	assert.Equal(t, []api.Import{{Imported: 1}}, i.Imports())
	r.requireHas(old)
	r.requireNoFormat1()
}

func TestASourceThatChangesDuringItsMoveStays(t *testing.T) {
	r := onVolume(t)
	oldPod(1, "start\n").putIn(t, r.place)
	longer := oldPod(1, "start\nand end\n")
	require.NoError(t, r.once(r.start(hooked{r.place, func(method, key string) error {
		if method == "put" && strings.Contains(key, "/journal/") {
			longer.putIn(t, r.place)
		}
		return nil
	}})))
	assert.Equal(t, longer, r.format1())
	r.importAll()
	assert.Equal(t, packed("start\nand end\n"), asFormat1(t, r.indexed()[uidOf(1)], "")["main.log.gz"])
}

func TestADamagedSourceIsReportedAndLeftInPlace(t *testing.T) {
	log, record, manifest := folderOf(1)+"main.log.gz", folderOf(1)+"record.json", folderOf(1)+"manifest.json"
	for name, damage := range map[string]func(files){
		"a log that is cut short": func(f files) { f[log] = f[log][:len(f[log])-3] },
		"an empty log":            func(f files) { f[log] = "" },
		"another save's log":      func(f files) { f[log] = packed("line of 7\n") },
		"no log":                  func(f files) { delete(f, log) },
		"no manifest":             func(f files) { delete(f, manifest) },
		"half a manifest":         func(f files) { f[manifest] = f[manifest][:9] },
		"half a record":           func(f files) { f[record] = f[record][:40] },
		"another's record":        func(f files) { f[record] = f[folderOf(2)+"record.json"] },
		"no Events":               func(f files) { f[record] = strings.Replace(f[record], "{", `{"eventCount":1,`, 1) },
		"a later format":          func(f files) { f[record] = `{"v":2}` },
	} {
		t.Run(name, func(t *testing.T) {
			eachPlace(t, func(t *testing.T, r *rig) {
				old := oldPods(2)
				damage(old)
				old.putIn(t, r.place)
				i := r.start(r.place)
				for range 2 {
					require.NoError(t, r.once(i))
					assert.Equal(t, []api.Import{{Imported: 1, Damaged: 1, FirstDamaged: folderOf(1)}}, i.Imports())
				}
				assert.Equal(t, old.with(string(uidOf(1))), r.format1())
				r.requireHas(old.with(folderOf(2)))
			})
		})
	}
}

func TestWhatIsNotTheArchivesStays(t *testing.T) {
	eachPlace(t, func(t *testing.T, r *rig) {
		oldPods(1).putIn(t, r.place)
		namespace := "v1/ci/" + string(ci.UID) + "/"
		others := files{"v1/notes": "a", namespace + "finished/notes": "b", folderOf(1) + "notes.txt": "c"}.putIn(t, r.place)
		r.importAll()
		assert.Equal(t, others, r.format1())
	})
}

func TestFoldersThatMayBeAnotherClustersAreUnreadUntilTheyAreNamed(t *testing.T) {
	r := onCloud(t)
	old := golden(t).putIn(t, r.place)
	r.cluster.namespaces = []archive.Namespace{batch, {Name: ci.Name, UID: uidOf(9)}}
	i := r.start(hooked{r.place, func(method, key string) error {
		assert.NotContains(t, key, ci.UID, method)
		return nil
	}})
	require.NoError(t, r.once(i))
	assert.Equal(t, 1, i.ForeignFolders())
	assert.Equal(t, old.with("v1/ci/"), r.format1())
	r.requireHas(old.with("v1/batch/"))

	i = r.start(r.place, Source{Name: "own", Bucket: r.place, IsOwnPlace: true})
	require.NoError(t, r.once(i))
	assert.Zero(t, i.ForeignFolders())
	assert.Equal(t, []api.Import{{Source: "own", IsOwnPlace: true, Imported: 1}}, i.Imports())
	assert.Equal(t, old.with("v1/ci/"), r.format1())
	r.requireHas(old)
}

func TestAllOfAVolumeIsThisClusters(t *testing.T) {
	r := onVolume(t)
	old := golden(t).putIn(t, r.place)
	r.cluster.namespaces = nil
	r.importAll()
	r.requireHas(old)
}

func TestTheRetentionGoesOnAndWhatHasExpiredStaysAway(t *testing.T) {
	r := onVolume(t)
	old := oldPods(4).putIn(t, r.place)
	longAgo := time.Now().Add(-2 * retention).Truncate(time.Second)
	lately := time.Now().Add(-retention / 2).Truncate(time.Second)
	r.date(old, longAgo)
	r.date(old.with(folderOf(2)+"record.json"), lately)
	r.date(files{folderOf(3) + "alive": ""}.putIn(t, r.place), lately)

	r.cluster.listFault = errKilled
	require.ErrorIs(t, r.once(r.start(r.place)), errKilled)
	assert.Len(t, r.format1().with("record.json"), 2)

	r.cluster.listFault = nil
	r.cluster.existing = sets.New(uidOf(4))
	r.importAll()
	r.requireHas(old.without(folderOf(1)))
	r.requireNoFormat1()
	for n, want := range map[int]time.Time{2: lately, 3: lately, 4: longAgo} {
		assert.Equal(t, want.UTC(), r.indexed()[uidOf(n)].Newest().Header.SavedAt)
	}
}

func TestARetentionThatIsMistypedInTheUpgradeLosesNothing(t *testing.T) {
	r := onVolume(t)
	old := oldPods(2).putIn(t, r.place)
	r.date(old, time.Now().Add(-retention/2))
	i := r.start(r.place)
	for _, j := range i.jobs {
		j.config.Settings = store.OneRetention(stamp.After(6 * time.Minute))
	}
	require.NoError(t, r.once(i))
	r.requireHas(old)
	r.requireNoFormat1()
	terms, err := r.store().ReadTerms(t.Context(), i.jobs[0].config.Settings, objectOf(1).In())
	require.NoError(t, err)
	assert.Equal(t, stamp.RetainFor(stamp.Never()), terms.Applied())
	assert.True(t, terms.IsWaiting())
}

func TestAnInterruptedSaveStaysForTheRetention(t *testing.T) {
	r := onVolume(t)
	leftovers := oldPods(2).with(".log.gz").putIn(t, r.place)
	r.date(leftovers.with(folderOf(1)), time.Now().Add(-2*retention))
	assert.Equal(t, []api.Import{{}}, r.importAll())
	assert.Equal(t, leftovers.with(folderOf(2)), r.format1())
}

func TestTheNewestComeFirst(t *testing.T) {
	r := onVolume(t)
	old := oldPods(5).putIn(t, r.place)
	order := []int{3, 1, 5, 2, 4}
	for i, n := range order {
		r.date(old.with(folderOf(n)), time.Now().Add(-time.Duration(i)*time.Hour))
	}
	var written []types.UID
	// So little room makes a batch of each.
	volume := &smallVolume{Bucket: r.place, size: 8, keys: sets.New[string]()}
	_ = r.once(r.start(hooked{volume, func(method, key string) error {
		if parsed, isCopy := archive.ParseCopyKey(key); isCopy && method == "put" {
			written = append(written, parsed.UID)
		}
		return nil
	}}))
	assert.Equal(t, []types.UID{uidOf(3), uidOf(1), uidOf(5), uidOf(2), uidOf(4)}, written)
}

func TestAQueueSortsMoreThanItHolds(t *testing.T) {
	r := onCloud(t)
	q := newPass(r.start(r.place).jobs[0]).queue
	defer q.close()
	q.maxHeld = 7
	var want, got []entry
	for n := range 100 {
		e := entry{Key: folderOf(n), At: time.Unix(int64(n*37%50), 0).UTC(), Size: int64(n % 3), Counts: n%2 == 0}
		want = append(want, e)
		q.add(e)
	}
	assert.Len(t, q.held, 100%7)
	for e, ok := q.take(); ok; e, ok = q.take() {
		got = append(got, e)
	}
	require.NoError(t, q.err)
	slices.SortFunc(want, newestFirst)
	assert.Equal(t, want, got)
}

func TestTwoReplicasMoveAtOnce(t *testing.T) {
	eachPlace(t, func(t *testing.T, r *rig) {
		old := oldPods(40).putIn(t, r.place)
		var replicas sync.WaitGroup
		for _, i := range []*Importer{r.start(r.place), r.start(r.place)} {
			replicas.Go(func() {
				assert.NoError(t, r.once(i))
				for _, status := range i.Imports() {
					assert.Zero(t, status.Damaged)
				}
			})
		}
		replicas.Wait()
		r.importAll()
		r.requireHas(old)
		r.requireNoFormat1()
	})
}
