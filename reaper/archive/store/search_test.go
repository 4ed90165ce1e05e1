package store

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// saveLarge indexes pods whose rows fill several listings, three to a second, and returns their names, newest first.
func (r *rig) saveLarge(count int) (names []string) {
	var copies []*Copy
	for n := range count {
		pod := podOf("ci", n)
		pod.Name = fmt.Sprintf("pod-%03d", n)
		pod.FinishedAt = noon.Add(-time.Duration(n/3) * time.Second)
		pod.Owners[0].Name = fmt.Sprint("job-", n/10)
		pod.Message = strings.Repeat("x", 3*maxListing/count)
		copies = append(copies, r.saveUnindexed(Contents{Record: pod}))
		names = append(names, pod.Name)
	}
	require.NoError(r.t, r.Index(r.t.Context(), copies...))
	return names
}

func TestADayThatFillsSeveralListings(t *testing.T) {
	r := newRig(t)
	names := r.saveLarge(100)
	r.fold()
	require.Len(t, r.memory.keys(listingSuffix), 4)
	assert.Equal(t, names, r.names())

	t.Run("pages leave no gap", func(t *testing.T) {
		var paged []string
		for query, more := (api.Query{Limit: 30}), true; more; {
			page := r.search(query)
			paged = append(paged, slices.DeleteFunc(namesOf(page), func(name string) bool { return slices.Contains(paged, name) })...)
			query.Until = page.Items[len(page.Items)-1].FinishedAt
			more = page.More
		}
		assert.Equal(t, names, paged)
	})
	t.Run("a bound on memory leaves none", func(t *testing.T) {
		selection := Selection{Namespaces: []archive.Namespace{podOf("ci", 0).Object().In()}, Query: api.Query{Limit: 100}}
		found, err := r.Search(t.Context(), selection, 1<<20)
		require.NoError(t, err)
		assert.Equal(t, names[:8], namesOf(found))
		assert.True(t, found.More)
	})
	t.Run("an owner is found by the headers", func(t *testing.T) {
		for n := range 10 {
			assert.Equal(t, names[10*n:10*n+10], namesOf(r.search(api.Query{Owner: fmt.Sprint("Job/job-", n)})))
		}
	})
	t.Run("one more pod changes one listing", func(t *testing.T) {
		before := r.memory.keys(listingSuffix)
		r.save(podOf("ci", 100))
		r.fold()
		kept := slices.DeleteFunc(r.memory.keys(listingSuffix), func(key string) bool { return !slices.Contains(before, key) })
		assert.GreaterOrEqual(t, len(kept), 3)
		assert.Equal(t, append([]string{"pod-100"}, names...), r.names())
	})
}

func TestASearchMissesNothingThatAFoldMovesMeanwhile(t *testing.T) {
	for _, moment := range [][2]string{{"list", journalFolder}, {"read", journalFolder}, {"list", "listings/"}, {"read", "listings/"}} {
		r := newRig(t)
		r.save(podOf("ci", 1))
		r.save(podOf("ci", 3))
		r.fold()
		r.save(podOf("ci", 2))
		r.save(podOf("ci", 4))
		raced := r.interrupt(moment[0], moment[1], r.replica("test").fold)
		assert.Equal(t, []string{"pod-4", "pod-3", "pod-2", "pod-1"}, r.names(), moment)
		assert.True(t, raced.Load(), moment)
	}
}

func TestTwoReplicasThatFoldAtOnceLoseNothing(t *testing.T) {
	for _, moment := range [][2]string{{"read", journalFolder}, {"read", "listings/"}, {"put", "listings/"}, {"remove", ""}} {
		r := newRig(t)
		r.save(podOf("ci", 1))
		r.fold()
		r.save(podOf("ci", 2))
		other := r.replica("test")
		raced := r.interrupt(moment[0], moment[1], func() {
			other.save(podOf("ci", 3))
			other.fold()
		})
		r.fold()
		assert.True(t, raced.Load(), moment)
		assert.Equal(t, []string{"pod-3", "pod-2", "pod-1"}, r.names(), moment)
		assert.Len(t, r.scan(false), 3, moment)
	}
}

func TestASearchOnAFolderDoesNotFailWhilePodsAreSavedAndExpired(t *testing.T) {
	r := newRig(t).onFolder(t.TempDir())
	var done atomic.Bool
	var others sync.WaitGroup
	others.Go(func() {
		for !done.Load() {
			for _, query := range []api.Query{all, {Name: "pod-1"}} {
				if found, err := search(t.Context(), r.Store, false, query); assert.NoError(t, err) {
					assert.Zero(t, found.Unreadable)
				}
			}
		}
	})
	others.Go(func() {
		for !done.Load() {
			r.server.Step(retention / 3)
			r.own.Step(time.Second)
			_, err := r.Expire(t.Context())
			assert.NoError(t, err)
		}
	})
	defer others.Wait()
	defer done.Store(true)
	for n := range 40 {
		r.save(podOf("ci", n%3), "text")
	}
}

func TestTheLongestNamesFitOnAVolumeAndStayApart(t *testing.T) {
	r := newRig(t).onFolder(t.TempDir())
	namespace := strings.Repeat("n", 63)
	names := []string{strings.Repeat("a", 252) + "1", strings.Repeat("a", 252) + "2", strings.Repeat("a", 146)}
	for n, name := range names {
		pod := podOf(namespace, n)
		pod.Name = name
		r.save(pod, name)
	}
	r.fold()
	for _, name := range names {
		found := r.search(api.Query{Namespace: namespace, Name: name})
		require.Len(t, found.Items, 1)
		assert.Equal(t, []string{name}, r.texts(found.Items[0]))
	}
}

func TestANameThatSpellsTheKeyOfALongerOneDoesNotFindThat(t *testing.T) {
	r := newRig(t)
	pod := podOf("ci", 1)
	in := pod.Object().In()
	spelled := "none"
	for n := 0; in.Named("", spelled) != in.Named("", pod.Name); n++ {
		pod.Name = fmt.Sprint(strings.Repeat("a", 200), n)
		spelled = strings.Split(path.Base(in.Named("", pod.Name)), "_")[1]
	}
	r.save(pod)
	assert.Empty(t, r.search(api.Query{Name: spelled}).Items)
	assert.Len(t, r.search(api.Query{Name: pod.Name}).Items, 1)
}

func TestANamespaceThatIsMadeAgainStartsEmpty(t *testing.T) {
	r := newRig(t)
	again := podOf("ci", 2)
	again.NamespaceUID = uidOf(100)
	r.save(podOf("ci", 1))
	r.save(again)
	found, err := r.Search(t.Context(), Selection{Namespaces: []archive.Namespace{again.Object().In()}, Query: api.Query{Limit: 9}}, 1<<20)
	require.NoError(t, err)
	assert.Equal(t, []string{"pod-2"}, namesOf(found))
}

func TestWhatTheCallerMayNotSeeTakesNoPlaceOnAPage(t *testing.T) {
	r := newRig(t)
	for n := range 4 {
		r.save(podOf("ci", n))
	}
	found, err := r.Search(t.Context(), Selection{
		Namespaces: []archive.Namespace{podOf("ci", 0).Object().In()}, Query: api.Query{Limit: 2},
		Visible: func(record *archive.Record) bool { return record.Name < "pod-2" },
	}, ampleBytes)
	require.NoError(t, err)
	assert.Equal(t, []string{"pod-1", "pod-0"}, namesOf(found))
	assert.False(t, found.More)
}
