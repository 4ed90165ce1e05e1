package commit_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
)

type rig struct {
	*fixture.Archive
	t   *testing.T
	pod *corev1.Pod
	// isProven makes the offers those of a source that is believed.
	isProven bool
}

func newRig(t *testing.T, changes ...fixture.Change) *rig {
	return &rig{Archive: fixture.NewArchive(t), t: t, pod: fixture.Pod(append(changes, fixture.Exits(1))...)}
}

// read is one copy of an attempt's log.
type read struct {
	attempt int32
	state   archive.State
	text    string
}

func (r *rig) try(reads ...read) (commit.Result, error) {
	ending := podstate.Ending{Pod: r.pod, Interrupted: podstate.WasInterrupted(r.pod), SeenAt: r.Clock.Now()}
	offer := commit.Offer{Ending: ending, NamespaceUID: fixture.NamespaceUID, Unproven: !r.isProven}
	for _, read := range reads {
		text := r.Scratch.NewText(fixture.Namespace, fixture.MaxLogBytes)
		defer text.Close()
		fmt.Fprint(text, read.text)
		log := archive.Log{Container: "main", Attempt: read.attempt, State: read.state, Size: text.Size()}
		offer.Logs = append(offer.Logs, commit.Log{Log: log, Body: text})
	}
	return r.Commit(r.t.Context(), offer)
}

func (r *rig) commit(reads ...read) commit.Result {
	result, err := r.try(reads...)
	require.NoError(r.t, err)
	return result
}

// fileOf is that of a copy.
func (r *rig) fileOf(result commit.Result) string {
	return filepath.Join(r.Dir, archive.Root, fixture.Cluster, result.Record.Object().Prefix()+result.CopyID+archive.CopySuffix)
}

func TestTwoCopiesOfALogGiveTheSameInEitherOrder(t *testing.T) {
	lines := fixture.Lines
	all := lines(0, 9)
	partial := func(text string) read { return read{1, archive.Partial, text} }
	unverified := func(text string) read { return read{1, archive.Unverified, text} }
	saved := func(text string) read { return read{1, archive.Saved, text} }
	for name, test := range map[string]struct{ one, other, want read }{
		"a whole one and its start":            {saved(all), partial(lines(0, 4)), saved(all)},
		"a whole one and one with an error":    {saved(all), partial(all + "failed to read log file"), saved(all)},
		"a whole one and one with doubles":     {saved(all), partial(all + lines(8, 9)), saved(all)},
		"one that only passed for whole":       {saved(lines(6, 9)), unverified(all), unverified(all)},
		"one whose container went on printing": {saved(lines(0, 4)), unverified(all), unverified(all)},
		"an empty one that passed for whole":   {saved(""), unverified(all), unverified(all)},
		"a shorter and a longer start":         {partial(lines(0, 2)), partial(lines(0, 4)), partial(lines(0, 4))},
		"the same text, once with less doubt":  {partial(all), unverified(all), unverified(all)},
		"a start and an end":                   {partial(lines(0, 4)), unverified(lines(6, 9)), partial(lines(0, 4) + lines(6, 9))},
		"two files that overlap":               {unverified(lines(0, 6)), unverified(lines(4, 9)), unverified(all)},
		"an end that the other has":            {partial(all), unverified(lines(6, 9)), partial(all)},
	} {
		for _, order := range [][]read{{test.one, test.other}, {test.other, test.one}} {
			r := newRig(t)
			r.commit(order[0])
			assert.Equal(t, test.want.state, r.commit(order[1]).Record.Logs[0].State, name)
			assert.Equal(t, []string{test.want.text}, r.Texts(r.pod), name)
			writes := r.Bucket.Copies.Load()
			assert.False(t, r.commit(order[0]).Written, name)
			assert.False(t, r.commit(order[1]).Written, name)
			assert.Equal(t, writes, r.Bucket.Copies.Load(), name)
		}
	}
}

func TestALogThatWasTakenForTheLastMovesToItsPlaceAlsoIfATryFails(t *testing.T) {
	texts := []string{fixture.Lines(0, 1), fixture.Lines(1, 2), fixture.Lines(2, 3)}
	for _, fails := range []bool{false, true} {
		r := newRig(t)
		r.commit(read{1, archive.Saved, texts[0]}, read{2, archive.Saved, texts[1]})
		if fails {
			r.Bucket.RefusesCopies.Store(true)
			_, err := r.try(read{3, archive.Saved, texts[2]})
			require.ErrorIs(t, err, store.ErrBucket)
			r.Bucket.RefusesCopies.Store(false)
		}
		r.commit(read{3, archive.Saved, texts[2]})
		assert.Equal(t, texts, r.Texts(r.pod))
	}
}

func TestAJoinWhoseRecordWasNotWrittenIsNotLostByTheRetry(t *testing.T) {
	r := newRig(t)
	r.commit(read{1, archive.Partial, fixture.Lines(0, 4)})
	end := read{1, archive.Partial, fixture.Lines(6, 9)}
	r.Bucket.RefusesCopies.Store(true)
	_, err := r.try(end)
	require.ErrorIs(t, err, store.ErrBucket)
	assert.ErrorIs(t, r.Health().Fault(), store.ErrBucket)
	r.Bucket.RefusesCopies.Store(false)
	r.commit(end)
	assert.Equal(t, []string{fixture.Lines(0, 4) + fixture.Lines(6, 9)}, r.Texts(r.pod))
	assert.NoError(t, r.Health().Fault())
}

// spoilFirstLog leaves the rest of a copy sound.
func spoilFirstLog(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.Replace(data, []byte("\x1f\x8b\x08"), []byte("bad"), 1), 0o600)
}

func TestAStoredTextThatIsDamagedOrGoneIsReplaced(t *testing.T) {
	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 20) }, spoilFirstLog} {
		r := newRig(t)
		require.NoError(t, spoil(r.fileOf(r.commit(read{1, archive.Unverified, fixture.Lines(0, 9)}))))
		assert.Equal(t, archive.Unverified, r.commit(read{1, archive.Unverified, fixture.Lines(0, 4)}).Record.Logs[0].State)
		assert.Equal(t, []string{fixture.Lines(0, 4)}, r.Texts(r.pod))
	}
}

func TestADamagedTextNeverWinsOverAnIntactOne(t *testing.T) {
	whole := read{1, archive.Saved, fixture.Lines(0, 9)}
	r := newRig(t)
	require.NoError(t, spoilFirstLog(r.fileOf(r.commit(whole))))
	assert.Equal(t, archive.Saved, r.commit(whole).Record.Logs[0].State)
	assert.Equal(t, []string{whole.text}, r.Texts(r.pod))
}

func TestAJoinLosesNothingToAFullScratchSpace(t *testing.T) {
	r := newRig(t)
	start, end := fixture.Lines(0, 5000), fixture.Lines(5000, 5001)
	r.commit(read{1, archive.Partial, start})
	hog := r.Scratch.NewBuffer(fixture.Namespace)
	defer hog.Close()
	require.True(t, hog.Reserve(8*fixture.MaxLogBytes))
	r.commit(read{1, archive.Partial, end})
	assert.Equal(t, []string{start + end}, r.Texts(r.pod))
}

func TestWhatIsNotOverwritten(t *testing.T) {
	whole := read{1, archive.Saved, fixture.Lines(0, 9)}
	r := newRig(t)
	r.commit(read{1, archive.Partial, fixture.Lines(0, 4)})
	writes := r.Bucket.Copies.Load()

	r.pod.Spec.NodeName = "another"
	_, err := r.try(whole)
	assert.ErrorIs(t, err, commit.ErrAnotherNode)

	r.pod.Spec.NodeName = fixture.Node
	r.pod.UID = "no-uid"
	_, err = r.try(whole)
	assert.ErrorIs(t, err, commit.ErrNoKey)
	assert.Equal(t, writes, r.Bucket.Copies.Load())
}

func TestACopyOfALaterFormatCountsAndIsNotReplaced(t *testing.T) {
	r := newRig(t)
	object := cluster.RefOf(r.pod).Object(fixture.NamespaceUID)
	later := &archive.Record{
		Version: 99, Namespace: object.Namespace, NamespaceUID: object.NamespaceUID, Name: object.Name, UID: object.UID,
	}
	_, err := r.Store.NewDraft(object, &store.MemoryBuffer{}).Put(t.Context(), store.Contents{Record: later})
	require.NoError(t, err)
	copyID, err := r.FindCopy(t.Context(), object, "")
	require.NoError(t, err)
	assert.NotEmpty(t, copyID)

	r.commit(read{1, archive.Saved, fixture.Lines(0, 9)})
	assert.Empty(t, r.Saved(r.pod).Newest().Header.Replaces)
	assert.Equal(t, []string{fixture.Lines(0, 9)}, r.Texts(r.pod))
}

func TestAFlawlessOfferTakesNoListAndItsCopyIsFoundWithNone(t *testing.T) {
	r := newRig(t)
	r.isProven = true
	result := r.commit(read{1, archive.Saved, fixture.Lines(0, 9)})
	copyID, err := r.FindCopy(t.Context(), result.Record.Object(), result.CopyID)
	require.NoError(t, err)
	assert.Equal(t, result.CopyID, copyID)
	assert.Zero(t, r.Bucket.Lists.Load())
	assert.False(t, r.commit(read{1, archive.Saved, fixture.Lines(0, 9)}).Written)
}

func TestACopyWhoseRowWasNotWrittenIsIndexedByTheRetry(t *testing.T) {
	r := newRig(t)
	whole := read{1, archive.Saved, fixture.Lines(0, 9)}
	r.Bucket.RefusesRows.Store(true)
	_, err := r.try(whole)
	require.ErrorIs(t, err, store.ErrBucket)
	require.Empty(t, r.Indexed(false))
	r.Bucket.RefusesRows.Store(false)
	r.Committer = r.AnotherReplica()
	result := r.commit(whole)
	assert.False(t, result.Written)
	assert.Equal(t, []*archive.Record{result.Record}, r.Indexed(false))
}

func TestTheCopiesOfTwoReplicasThatMissedEachOtherAreJoined(t *testing.T) {
	r := newRig(t)
	first := r.fileOf(r.commit(read{1, archive.Saved, fixture.Lines(0, 1)}, read{2, archive.Partial, fixture.Lines(1, 4)}))
	require.NoError(t, os.Rename(first, first+".hidden"))
	r.Clock.Step(time.Second)
	second := r.commit(read{2, archive.Partial, fixture.Lines(6, 9)})
	require.NoError(t, os.Rename(first+".hidden", first))
	savedAt := r.Clock.Now()
	r.Clock.Step(time.Hour)

	for range 2 {
		require.NoError(t, r.Join(t.Context(), second.Record.Object()))
		saved := r.Saved(r.pod)
		require.Len(t, saved.Copies, 1)
		assert.Len(t, saved.Replaced, 2)
		assert.Equal(t, savedAt, saved.Newest().Header.SavedAt)
		assert.Equal(t, []string{fixture.Lines(0, 1), fixture.Lines(1, 4) + fixture.Lines(6, 9)}, r.Texts(r.pod))
		assert.Equal(t, []*archive.Record{saved.Record}, r.Indexed(false))
	}
}

func TestARecordHasTheCauseThatOnlyThePodsJobKnows(t *testing.T) {
	r := newRig(t, fixture.OwnedBy("batch/v1", "Job", "nightly", "1"), fixture.DeletedAt(5, 30))
	r.Owner = &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Reason: "DeadlineExceeded"},
	}}}
	r.Owner.UID = "1"
	r.commit(read{1, archive.Saved, fixture.Lines(0, 9)})
	assert.Equal(t, "Job/nightly ran past its activeDeadlineSeconds", r.Record(r.pod).Cause)
}

func TestABucketThatHasLostARecordIsNoticedOnce(t *testing.T) {
	r := newRig(t)
	r.commit(read{1, archive.Saved, fixture.Lines(0, 9)})
	assert.False(t, r.Health().WasEmptied(t.Context()))
	require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, archive.Root)))
	assert.True(t, r.Health().WasEmptied(t.Context()))
	assert.False(t, r.Health().WasEmptied(t.Context()))
}
