package store

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// world is two replicas on one bucket, and the model of what they have saved.
type world struct {
	// rig only reads.
	*rig
	replicas []*rig
	subjects []*subject
	// needsSweep says that the index may lag behind the copies.
	needsSweep bool
}

func TestTheStoreAgreesWithItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{rig: newRig(t)}
		w.replicas = []*rig{w.replica("test"), w.replica("test")}
		for n := range rapid.IntRange(2, 12).Draw(t, "subjects") {
			w.subjects = append(w.subjects, &subject{n: n + 1})
		}
		t.Repeat(map[string]func(*rapid.T){
			"save": w.save, "save again": w.save, "save blindly": w.saveBlindly, "tend": w.tend, "tend again": w.tend, "mend": w.mend,
			"expire": w.expire, "restart": w.restart, "come or go": w.comeOrGo, "search": w.searchAgain, "": w.check,
		})
		w.mend(t)
		w.check(t)
		w.existing.Clear()
		w.replicas[0].expireAfter(retention + time.Second)
		w.replicas[0].expireAfter(retention + time.Second)
		require.Empty(t, w.keysButLedger(), "this is left after all has expired")
	})
}

// try lets one of the replicas act, on a bucket that may fail from some request on.
func (w *world) try(t *rapid.T, act func(*rig) error) {
	w.server.Step(time.Second)
	var left atomic.Int32
	left.Store(1 << 20)
	if rapid.IntRange(0, 4).Draw(t, "luck") == 4 {
		left.Store(rapid.Int32Range(0, 16).Draw(t, "requests until it fails"))
		w.memory.landsAnyway = rapid.Bool().Draw(t, "a failed write lands")
	}
	w.memory.before = func(string, string) error {
		if left.Add(-1) < 0 {
			return errAway
		}
		return nil
	}
	err := act(w.replicas[rapid.IntRange(0, 1).Draw(t, "replica")])
	w.memory.before = nil
	w.needsSweep = w.needsSweep || left.Load() < 0
	if err != nil {
		require.ErrorIs(t, err, errAway)
		require.ErrorIs(t, err, ErrBucket)
	}
}

func (w *world) drawSubject(t *rapid.T) *subject {
	return w.subjects[rapid.IntRange(0, len(w.subjects)-1).Draw(t, "subject")]
}

func (w *world) save(t *rapid.T) {
	s, version := w.drawSubject(t), rapid.IntRange(1, lastVersion).Draw(t, "version")
	w.try(t, func(r *rig) error {
		saved, err := r.Find(t.Context(), s.record(version).Object())
		switch {
		case err != nil:
			return err
		case saved == nil:
			return w.write(t, r, s, version, nil)
		}
		return w.write(t, r, s, max(version, versionOf(saved)), idsOf(saved))
	})
}

// saveBlindly is a second writer, which knows of no other copy.
func (w *world) saveBlindly(t *rapid.T) {
	s, version := w.drawSubject(t), rapid.IntRange(1, lastVersion).Draw(t, "version")
	if s.stored() > 0 && !s.record(s.stored()).FinishedAt.Equal(s.record(version).FinishedAt) {
		w.needsSweep = true
	}
	w.try(t, func(r *rig) error { return w.write(t, r, s, version, nil) })
}

func (w *world) write(t *rapid.T, r *rig, s *subject, version int, replaces []string) error {
	contents := s.contents(version)
	contents.Replaces = replaces
	c, err := put(t.Context(), r.Store, contents, s.texts(version)...)
	if _, landed := w.memory.get(r.keyOf(c)); landed {
		s.writes = append(s.writes, write{version: version, at: w.server.Now()})
	}
	if err != nil || rapid.IntRange(0, 7).Draw(t, "killed before the index") == 7 {
		w.needsSweep = true
		return err
	}
	err = r.Index(t.Context(), c)
	s.writes[len(s.writes)-1].indexed = err == nil
	return err
}

func (w *world) tend(t *rapid.T) {
	work := rapid.SampledFrom([]string{"fold", "settle", "sweep"}).Draw(t, "work")
	w.try(t, func(r *rig) error {
		switch work {
		case "fold":
			return r.Fold(t.Context())
		case "settle":
			return r.Settle(t.Context())
		}
		return r.Sweep(t.Context())
	})
}

// mend is a sweep that nothing disturbs.
func (w *world) mend(t *rapid.T) {
	for _, r := range w.replicas {
		require.NoError(t, r.Settle(t.Context()))
	}
	w.replicas[0].sweep()
	w.needsSweep = false
}

// expire takes from the bucket which of the writes that were due have gone. No other may have.
func (w *world) expire(t *rapid.T) {
	w.server.Step(rapid.SampledFrom([]time.Duration{0, retention / 2, retention}).Draw(t, "wait"))
	w.try(t, func(r *rig) error {
		if _, err := r.Expire(t.Context()); err != nil {
			return err
		}
		return r.Settle(t.Context())
	})
	for _, s := range w.subjects {
		mustStay := func(c write) bool { return w.existing.Has(uidOf(s.n)) || w.server.Since(c.at) <= retention }
		left := versionOf(w.find(s.record(1)))
		require.GreaterOrEqual(t, left, s.best(mustStay), "subject %d", s.n)
		s.writes = slices.DeleteFunc(s.writes, func(c write) bool { return c.version > left })
		for i, c := range s.writes {
			s.writes[i].indexed = c.indexed && mustStay(c)
		}
	}
}

func (w *world) restart(t *rapid.T) {
	w.replicas[rapid.IntRange(0, 1).Draw(t, "replica")] = w.replica("test")
}

func (w *world) comeOrGo(t *rapid.T) {
	if uid := uidOf(w.drawSubject(t).n); w.existing.Has(uid) {
		w.existing.Delete(uid)
	} else {
		w.existing.Insert(uid)
	}
}

// searchAgain shows that a bucket which fails gives an error, and no wrong answer.
func (w *world) searchAgain(t *rapid.T) {
	neededSweep := w.needsSweep
	w.try(t, func(r *rig) error { return w.checkQuery(t, r) })
	w.needsSweep = neededSweep
}

func (w *world) check(t *rapid.T) {
	indexed := map[string]int{}
	for _, runs := range []bool{false, true} {
		found, err := search(t.Context(), w.Store, runs, api.Query{})
		require.NoError(t, err)
		for _, saved := range found.Items {
			indexed[string(saved.UID)] = versionOf(saved)
		}
		if !w.needsSweep {
			w.checkIndex(t, runs, found)
		}
	}
	for _, s := range w.subjects {
		require.GreaterOrEqual(t, indexed[string(uidOf(s.n))], s.best(func(c write) bool { return c.indexed }), "subject %d", s.n)
		w.checkSaved(t, s, w.find(s.record(1)))
	}
	for range 3 {
		require.NoError(t, w.checkQuery(t, w.rig))
	}
}

func (w *world) checkIndex(t *rapid.T, runs bool, found *Found) {
	want, _ := answer(w.subjects, runs, api.Query{})
	require.ElementsMatch(t, want, withoutLogs(w.scan(runs)))
	for _, saved := range found.Items {
		w.checkSaved(t, w.subjects[slices.IndexFunc(w.subjects, func(s *subject) bool { return uidOf(s.n) == saved.UID })], saved)
	}
}

func (w *world) checkSaved(t *rapid.T, s *subject, saved *Saved) {
	require.Equal(t, s.stored(), versionOf(saved), "subject %d", s.n)
	if saved == nil {
		return
	}
	require.Equal(t, s.texts(s.stored()), w.texts(saved))
	manifest, err := saved.Manifest(t.Context())
	require.NoError(t, err)
	require.Equal(t, s.contents(s.stored()).Manifest, manifest)
}

// checkQuery asks by name while the index may lag.
func (w *world) checkQuery(t *rapid.T, r *rig) error {
	runs, query := drawQuery(t, w.needsSweep)
	found, err := search(t.Context(), r.Store, runs, query)
	if err != nil {
		return err
	}
	want, more := answer(w.subjects, runs, query)
	require.Equal(t, want, withoutLogs(found.Records().Items), "%+v", query)
	require.Equal(t, more, found.More, "%+v", query)
	require.Zero(t, found.Unreadable)
	return nil
}

func drawQuery(t *rapid.T, byName bool) (runs bool, q api.Query) {
	seldom := func(label string, values ...string) string {
		return rapid.SampledFrom(append(make([]string, 2*len(values)), values...)).Draw(t, label)
	}
	drawTime := func(label string) time.Time {
		if seldom(label, "set") == "" {
			return time.Time{}
		}
		return noon.Add(time.Duration(rapid.IntRange(-12, 4).Draw(t, label)) * 5 * time.Hour)
	}
	runs = seldom("runs", "runs") != ""
	q = api.Query{
		Namespace: seldom("namespace", "ci", "ci-nightly"), Name: seldom("name", "build", "build-2"),
		Owner:    seldom("owner", "job/job-0", "job/job-1", "cronjob/nightly", "job/nightly"),
		Selector: seldom("label", "version=1", "version=4"),
		Since:    drawTime("since"), Until: drawTime("until"), Limit: rapid.IntRange(0, 3).Draw(t, "limit"),
	}
	if outcome := seldom("outcome", archive.Failed, archive.Succeeded); outcome != "" {
		q.Outcomes = []string{outcome, archive.Ended}
	}
	if rapid.IntRange(0, 9).Draw(t, "by UID") == 9 {
		q.UID = uidOf(rapid.IntRange(1, 5).Draw(t, "UID"))
	}
	if byName && q.Name == "" {
		q.Name = "build"
	}
	if runs && q.Name != "" {
		q.Kind = "job"
	}
	return runs, q
}

func withoutLogs(records []*archive.Record) (bare []*archive.Record) {
	for _, record := range records {
		bare = append(bare, record.WithoutLogs())
	}
	return bare
}
