package store

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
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

const secret = "hunter2"

// leaky has the secret in each part.
func leaky(n int) Contents {
	record := podOf("ci", n)
	record.CreatedAt = noon
	record.Cause = "exited with 1: " + secret
	record.Labels = map[string]string{"token": secret}
	return Contents{Record: record, Manifest: []byte(secret), Events: []archive.Event{{Message: secret}}}
}

func unpacked(data []byte) []byte {
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		text, _ := io.ReadAll(reader)
		return text
	}
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return data
	}
	var all []byte
	for _, file := range files.File {
		content, _ := file.Open()
		text, _ := io.ReadAll(content)
		all = append(all, text...)
	}
	return all
}

// leaks returns the keys of the objects that have the secret.
func (r *rig) leaks() (keys []string) {
	for _, key := range r.memory.keys("") {
		if object, _ := r.memory.get(key); bytes.Contains(unpacked(object.data), []byte(secret)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// tryErase selects as the archiver's route does: by the name, or else by the index.
func (r *rig) tryErase(query api.Query) error {
	found, err := search(r.t.Context(), r.Store, false, query)
	if err != nil {
		return err
	}
	var erasures []Erasure
	for _, saved := range found.Items {
		tombstone := saved.Tombstone(archive.Erasure{By: "ada", At: r.server.Now()})
		erasures = append(erasures, Erasure{Tombstone: tombstone, IsStored: saved.Erased != nil})
	}
	return r.Erase(r.t.Context(), []archive.Namespace{podOf("ci", 1).Object().In()}, erasures, func() {})
}

func (r *rig) erase(query api.Query) { require.NoError(r.t, r.tryErase(query)) }

// tick is what a replica does by itself in its next seconds.
func (r *rig) tick() {
	for range 3 {
		r.config.Clock.Sleep(retireAfter)
		r.keepUp(r.t.Context())
	}
}

func (r *rig) requireErased(when any) {
	require.Empty(r.t, r.leaks(), when)
	for _, query := range []api.Query{byName, byIndex} {
		found := r.search(query)
		require.Len(r.t, found.Items, 1, when)
		require.NotNil(r.t, found.Items[0].Erased, when)
		require.Equal(r.t, archive.Failed, found.Items[0].Outcome, when)
	}
}

var (
	byName  = api.Query{Name: "pod-1"}
	byIndex = api.Query{UID: uidOf(1)}
)

func TestAnErasureLeavesOnlyATombstone(t *testing.T) {
	for name, store := range map[string]func(*rig){
		"in the journal": func(r *rig) { r.saveContents(leaky(1), secret) },
		"in a listing":   func(r *rig) { r.saveContents(leaky(1), secret); r.fold() },
		"in a listing that waits for its removal": func(r *rig) {
			r.saveContents(leaky(1), secret)
			r.fold()
			r.save(podOf("ci", 3))
			require.NoError(t, r.replica("test").Fold(t.Context()))
		},
		"with a log beside": func(r *rig) { r.saveContents(leaky(1), secret+strings.Repeat("x", maxLogInside)) },
		"with a copy that the index lacks, and a file half written": func(r *rig) {
			c := r.saveContents(leaky(1), "clean")
			r.saveUnindexed(leaky(1), secret)
			r.memory.set(r.keyOf(c)+".1f.tmp", []byte(secret))
		},
		"with two finishes": func(r *rig) {
			later := leaky(1)
			later.Record.FinishedAt = noon.Add(2 * day)
			r.saveContents(leaky(1), secret)
			r.fold()
			r.saveContents(later, secret)
			r.fold()
		},
	} {
		for _, query := range []api.Query{byName, byIndex} {
			r := newRig(t)
			r.save(podOf("ci", 2), "stays")
			store(r)
			require.NotEmpty(t, r.leaks(), name)
			r.erase(query)
			r.requireErased(name)
			assert.Len(t, r.memory.keys("pod_pod-1_"), 1, name)
			assert.Equal(t, []string{"stays"}, r.texts(r.search(api.Query{UID: uidOf(2)}).Items[0]), name)

			keys := r.memory.keys("")
			r.refuse("put", "")
			r.erase(query)
			assert.Equal(t, keys, r.memory.keys(""), "a repeated request has changed something: %s", name)
		}
	}
}

func TestManyInOneFolderAreCheckedWithOneList(t *testing.T) {
	r := newRig(t)
	for n := range 2 * fewInFolder {
		namesake := leaky(n + 1)
		namesake.Record.Name = "pod-1"
		r.saveContents(namesake, "clean")
		r.saveUnindexed(namesake, secret)
	}
	r.erase(all)
	assert.Empty(t, r.leaks())
	assert.Len(t, r.memory.keys("copies/"), 2*fewInFolder)
}

// atEachRequest runs a scene once for each of its requests, and calls act ahead of that one. act may fail it.
func atEachRequest(t *testing.T, scene func(r *rig, arm func(act func() error), moment string)) {
	for n := int32(1); ; n++ {
		r := newRig(t)
		var requests atomic.Int32
		var acting atomic.Bool
		scene(r, func(act func() error) {
			r.memory.before = func(string, string) error {
				if acting.Load() || requests.Add(1) != n {
					return nil
				}
				acting.Store(true)
				defer acting.Store(false)
				return act()
			}
		}, fmt.Sprint("at request ", n))
		if requests.Load() < n {
			require.Greater(t, n, int32(2), "the scene has made next to no request")
			return
		}
	}
}

func TestAnErasureThatIsKilledIsFinishedByAnotherOrByARestart(t *testing.T) {
	for _, query := range []api.Query{byName, byIndex} {
		for _, isRepeated := range []bool{true, false} {
			atEachRequest(t, func(r *rig, arm func(func() error), moment string) {
				r.save(podOf("ci", 2), "stays")
				r.saveContents(leaky(1), secret)
				r.fold()
				var killed atomic.Bool
				arm(func() error { killed.Store(true); return errAway })
				counting := r.memory.before
				r.memory.before = func(verb, key string) error {
					if killed.Load() {
						return errAway
					}
					return counting(verb, key)
				}
				if r.tryErase(query) == nil {
					require.Empty(t, r.leaks(), "it has reported success %s", moment)
				}
				r.memory.before = nil
				next := r.replica("test")
				switch {
				case isRepeated:
					next.erase(query)
				case len(r.memory.keys("erased.zip")) == 0:
					return
				default:
					next.sweep()
				}
				next.requireErased(moment)
				assert.Equal(t, []string{"pod-2", "pod-1"}, next.names(), moment)
			})
		}
	}
}

// offer saves as the archiver's only writer does.
func (r *rig) offer(contents Contents) {
	tombstone, err := r.FindTombstone(r.t.Context(), contents.Record.Object(), contents.Record.CreatedAt)
	require.NoError(r.t, err)
	if tombstone == nil {
		r.saveContents(contents, secret)
	}
}

func TestAnErasureBeatsAnotherReplicaAtEachOfThatOnesRequests(t *testing.T) {
	laterFinish := leaky(1)
	laterFinish.Record.FinishedAt = noon.Add(2 * day)
	for name, work := range map[string]func(*rig){
		"a late offer":                func(r *rig) { r.offer(leaky(1)) },
		"an offer with a later end":   func(r *rig) { r.offer(laterFinish) },
		"a fold":                      func(r *rig) { require.NoError(t, r.Fold(t.Context())) },
		"a sweep":                     func(r *rig) { require.NoError(t, r.Sweep(t.Context())) },
		"the expiry of its neighbour": func(r *rig) { r.expireAfter(0) },
	} {
		atEachRequest(t, func(r *rig, arm func(func() error), moment string) {
			r.save(podOf("ci", 0), "old")
			r.server.Step(retention + time.Hour)
			r.saveContents(leaky(1), secret)
			r.fold()
			r.save(podOf("ci", 2), "stays")
			other := r.replica("test")
			// It has just seen that nothing is erased.
			_, err := other.FindTombstone(t.Context(), podOf("ci", 1).Object(), noon)
			require.NoError(t, err)
			erase := sync.OnceFunc(func() { r.erase(byName) })
			arm(func() error { erase(); return nil })
			work(other)
			r.memory.before = nil
			erase()
			assert.NotNil(t, r.find(podOf("ci", 1)).Erased, "%s, %s", name, moment)
			other.tick()
			r.requireErased(name + ", " + moment)
			assert.Contains(t, r.names(), "pod-2", "%s, %s", name, moment)
		})
	}
}

func TestALateOfferAtEachRequestOfTheErasureIsRemoved(t *testing.T) {
	atEachRequest(t, func(r *rig, arm func(func() error), moment string) {
		r.saveContents(leaky(1), secret)
		other := r.replica("test")
		other.offer(leaky(1))
		arm(func() error { other.offer(leaky(1)); return nil })
		r.erase(byName)
		r.memory.before = nil
		r.requireErased(moment)
	})
}

func TestOnlyWhatIsOlderThanItsNamespacesErasureTakesAList(t *testing.T) {
	r := newRig(t)
	r.saveContents(leaky(1), secret)
	r.erase(byName)
	r.refuse("list", "")
	younger := leaky(2)
	younger.Record.CreatedAt = r.server.Now()
	r.offer(younger)
	elsewhere := leaky(3)
	elsewhere.Record.Namespace = "web"
	r.offer(elsewhere)
	_, err := r.FindTombstone(t.Context(), podOf("ci", 4).Object(), noon)
	require.ErrorIs(t, err, errAway)
}

func TestATombstoneExpiresUnlessAnImportCouldBringItsCopyBack(t *testing.T) {
	r := newRig(t)
	r.saveContents(leaky(1), secret)
	r.server.Step(day)
	r.erase(byName)
	assert.Zero(t, r.expireAfter(retention-time.Hour))

	importing := r.replica("test")
	importing.config.HasImports = true
	importing.Tender = NewTender(importing.config)
	assert.Zero(t, importing.expireAfter(10*retention))
	assert.Equal(t, 1, r.expireAfter(0))
	assert.Empty(t, r.names())
}
