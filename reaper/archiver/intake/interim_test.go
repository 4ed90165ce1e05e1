package intake

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
	"podlapse.io/podlapse/reaper/stamp"
)

func (r *rig) Announce(_ context.Context, pod *corev1.Pod, node stamp.NodeState) error {
	if node == stamp.NodeLost {
		assert.Nil(r.t, r.Record(pod), "a copy came before its announcement")
	}
	r.change(func(live *corev1.Pod) { live.Annotations[stamp.InterimAnnotation] = node.Of(pod.UID) })
	r.told = append(r.told, string(node))
	return nil
}

func (r *rig) IsLost(string) bool { return r.lost }

func (r *rig) AwaitHeartbeats(_ context.Context, nodes sets.Set[string]) (sets.Set[string], error) {
	if r.missesHeartbeat {
		return nodes, nil
	}
	return nil, nil
}

// series plays an agent that sends one log as it grows.
type series struct {
	rig  *rig
	name string
	sent int64
	// pending goes with each update.
	pending string
}

func (r *rig) newSeries() *series { return &series{rig: r, name: rand.Text()} }

func (s *series) next(state archive.State, texts ...string) (*delivery.Update, []byte) {
	pod := fixture.Pod()
	u := &delivery.Update{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Series: s.name, Starts: s.sent == 0}
	addition := delivery.Addition{Log: archive.Log{Container: "main", Attempt: 1, State: state, Size: s.sent}}
	if state == archive.Partial {
		addition.Until = fixture.After(50)
	}
	var members bytes.Buffer
	pack := func(text string) delivery.Piece {
		start := members.Len()
		member := gzip.NewWriter(&members)
		fmt.Fprint(member, text)
		require.NoError(s.rig.t, member.Close())
		return delivery.Piece{At: addition.Size, Text: int64(len(text)), Packed: int64(members.Len() - start), EndsLine: true}
	}
	for _, text := range texts {
		addition.Pieces = append(addition.Pieces, pack(text))
		addition.Size += int64(len(text))
	}
	if s.pending != "" {
		addition.Pending = pack(s.pending)
		addition.Pending.At = 0
	}
	u.Logs = []delivery.Addition{addition}
	return u, members.Bytes()
}

func (s *series) update(texts ...string) *series {
	u, members := s.next(archive.Partial, texts...)
	require.Equal(s.rig.t, http.StatusNoContent, s.rig.request(delivery.UpdatePath, u, members))
	s.sent = u.Logs[0].Size
	return s
}

func (s *series) finish(texts ...string) int {
	p := s.rig.parcelOf(s.rig.live)
	rest, members := s.next(archive.Saved, texts...)
	p.Rest = rest
	return s.rig.request(delivery.Path, p.Delivery, members)
}

// change edits the pod, as the watch then says.
func (r *rig) change(changes ...fixture.Change) {
	for _, apply := range changes {
		apply(r.live)
	}
	r.live.ResourceVersion += "0"
	r.receiver.Interim.Observe(r.live)
}

func (r *rig) rescuer() *Rescuer { return &Rescuer{Receiver: r.receiver, Nodes: r} }

// pass lets time go by, and then has what is due stored.
func (r *rig) pass(d time.Duration) {
	r.Clock.Step(d)
	r.rescuer().rescueDue(r.t.Context(), r.IsLost)
}

func (r *rig) assertNothingIsHeld() {
	assert.Zero(r.t, r.receiver.Interim.Len())
	assert.Zero(r.t, r.receiver.Interim.Bytes())
}

func TestAPodThatEndsAsUsualIsWrittenOnceAndSendsOnlyItsRest(t *testing.T) {
	r := newRig(t)
	s := r.newSeries().update(fixture.Lines(0, 3), fixture.Lines(3, 5)).update(fixture.Lines(5, 7))
	r.pass(time.Hour)
	assert.Zero(t, r.Bucket.Copies.Load())
	r.change(fixture.Succeeded)
	require.Equal(t, http.StatusNoContent, s.finish(fixture.Lines(7, 9)))
	r.change(fixture.Marked)
	r.pass(time.Hour)
	assert.EqualValues(t, 1, r.Bucket.Copies.Load())
	assert.Equal(t, []string{fixture.Lines(0, 9)}, r.Texts(r.live))
	assert.Equal(t, archive.Saved, r.Record(r.live).Logs[0].State)
	assert.Equal(t, []string{"mark", "whole"}, r.told)
	r.assertNothingIsHeld()
}

func TestALostNodesCopyIsStoredWithNoMarkAndThenReplaced(t *testing.T) {
	r := newRig(t)
	s := r.newSeries()
	s.pending = fixture.Lines(4, 5)
	s.update(fixture.Lines(0, 3))
	s.pending = fixture.Lines(5, 6)
	s.update(fixture.Lines(3, 5))
	r.lost = true
	r.pass(time.Second)
	record := r.Record(r.live)
	assert.Equal(t, []string{fixture.Lines(0, 6)}, r.Texts(r.live))
	assert.Equal(t, []string{archive.Disrupted, "its node was lost"}, []string{record.Outcome, record.Cause})
	assert.Equal(t, archive.ByLostNode, record.EndedBy)
	assert.Equal(t, []string{"the log is partial: its node was lost, so it reaches only up to 2026-03-01T12:00:50Z"}, record.Logs[0].Caveats())
	assert.Equal(t, fixture.After(50), record.Logs[0].Until)
	assert.Equal(t, []string{"node-lost"}, r.told)
	r.assertNothingIsHeld()

	r.newSeries().update(fixture.Lines(0, 7))
	r.pass(time.Second)
	assert.EqualValues(t, 1, r.Bucket.Copies.Load(), "an agent that outlives its kubelet makes no write for each update")
	r.lost = false
	r.pass(time.Second)
	r.pass(time.Second)
	assert.Equal(t, []string{"node-lost", "node-returned"}, r.told)

	r.Committer = r.AnotherReplica()
	r.startReceiver()
	r.change(fixture.Succeeded)
	s.pending = ""
	require.Equal(t, http.StatusConflict, s.finish(fixture.Lines(5, 9)))
	require.Equal(t, http.StatusNoContent, r.post(r.parcelOf(r.live, fixture.Lines(0, 9))))
	assert.Len(t, r.Saved(r.live).Copies, 1)
	assert.Equal(t, []string{fixture.Lines(0, 9)}, r.Texts(r.live))
	record = r.Record(r.live)
	assert.Equal(t, []string{archive.Succeeded, ""}, []string{record.Outcome, record.Cause})
	assert.Empty(t, record.Logs[0].Caveats())
	assert.Zero(t, record.Logs[0].Until)
}

func TestACopyThatNoDeliveryWillUseIsStoredOrDropped(t *testing.T) {
	leave := func(r *rig) {
		r.change(fixture.DeletedAt(55, 0))
		r.receiver.Interim.Leave(r.live)
	}
	for name, test := range map[string]struct {
		happen func(*rig)
		// cause is empty if nothing is to be stored.
		cause string
	}{
		"it goes":                   {leave, "its node's agent did not deliver it"},
		"another replica marks it":  {func(r *rig) { r.change(fixture.Exits(1), fixture.Marked) }, "its node's agent did not deliver it"},
		"its node goes at its end":  {func(r *rig) { r.change(fixture.Exits(1)); r.lost = true }, "its node was lost"},
		"it no longer asks":         {func(r *rig) { r.change(fixture.Asks("")); r.lost = true }, ""},
		"it loses its label":        {func(r *rig) { r.receiver.Interim.Leave(r.live); r.lost = true }, ""},
		"it succeeds, under failed": {func(r *rig) { r.change(fixture.Asks(stamp.ArchiveFailed), fixture.Succeeded); r.lost = true }, ""},
		"it goes while the watch is down": {func(r *rig) {
			r.live = nil
			r.receiver.Interim.BeginList()
			r.receiver.Interim.EndList()
		}, "its node's agent did not deliver it"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.newSeries().update(fixture.Lines(0, 5))
			test.happen(r)
			r.pass(time.Second)
			r.pass(time.Minute)
			r.assertNothingIsHeld()
			record := r.Record(fixture.Pod())
			if test.cause == "" {
				assert.Nil(t, record)
				return
			}
			assert.Equal(t, []string{fixture.Lines(0, 5)}, r.Texts(fixture.Pod()))
			assert.Equal(t, archive.Partial, record.Logs[0].State)
			assert.Contains(t, record.Logs[0].Cause, test.cause)
			assert.NotContains(t, r.told, "mark")
		})
	}
}

func TestARescueOutlastsABucketThatIsAway(t *testing.T) {
	r := newRig(t)
	r.newSeries().update(fixture.Lines(0, 5))
	r.lost = true
	r.Bucket.RefusesCopies.Store(true)
	r.pass(time.Second)
	r.Bucket.RefusesCopies.Store(false)
	r.pass(2 * time.Minute)
	assert.Equal(t, []string{fixture.Lines(0, 5)}, r.Texts(r.live))
}

func TestAnArchiverThatStopsStoresOnlyWhatNoAgentCanSendAgain(t *testing.T) {
	for name, test := range map[string]struct{ lost, missesHeartbeat, isStored bool }{
		"a node that is well":           {false, false, false},
		"one that is known to be lost":  {true, false, true},
		"one that has only just failed": {false, true, true},
	} {
		r := newRig(t)
		r.newSeries().update(fixture.Lines(0, 5))
		r.lost = test.lost
		r.missesHeartbeat = test.missesHeartbeat
		r.rescuer().flush(t.Context())
		assert.Equal(t, test.isStored, r.Record(r.live) != nil, name)
	}
}

func TestTheCopyOfAnEarlierAgentGivesTheStartThatTheNextOneLacks(t *testing.T) {
	r := newRig(t)
	r.newSeries().update(fixture.Lines(0, 6))
	r.agent = "next"
	r.newSeries().update(fixture.Lines(4, 8))
	r.change(fixture.Succeeded)
	p := r.parcelOf(r.live, fixture.Lines(4, 9))
	p.Logs[0].State = archive.Unverified
	require.Equal(t, http.StatusNoContent, r.post(p))
	r.change(fixture.Marked)
	r.pass(time.Second)
	assert.Equal(t, []string{fixture.Lines(0, 9)}, r.Texts(r.live))
	record := r.Record(r.live)
	assert.Equal(t, archive.Succeeded, record.Outcome)
	assert.Equal(t, []string{"the log may not be whole: it was joined from two copies that overlap"}, record.Logs[0].Caveats())
	assert.Zero(t, record.Logs[0].Until)
	r.assertNothingIsHeld()
}

func TestAnUpdateThatComesTwiceCountsOnceAndOneThatDoesNotFitIsRefused(t *testing.T) {
	r := newRig(t)
	s := r.newSeries().update(fixture.Lines(0, 3))
	again, members := s.next(archive.Partial, fixture.Lines(3, 5))
	overlapping, others := s.next(archive.Partial, fixture.Lines(3, 6))
	s.update(fixture.Lines(3, 5))
	assert.Equal(t, http.StatusNoContent, r.request(delivery.UpdatePath, again, members))
	assert.Equal(t, http.StatusConflict, r.request(delivery.UpdatePath, overlapping, others))
	assert.Equal(t, http.StatusBadRequest, r.request(delivery.UpdatePath, again, members[1:]))
	again.Series = "unknown"
	assert.Equal(t, http.StatusConflict, r.request(delivery.UpdatePath, again, members))
	r.change(fixture.Succeeded)
	require.Equal(t, http.StatusNoContent, s.finish())
	assert.Equal(t, []string{fixture.Lines(0, 5)}, r.Texts(r.live))
}

func TestAnUpdateIsTakenOnlyOfTheCallersOwnTasks(t *testing.T) {
	for name, test := range map[string]struct {
		change fixture.Change
		code   int
	}{
		"another node's":        {func(pod *corev1.Pod) { pod.Spec.NodeName = "another" }, http.StatusForbidden},
		"another of its name":   {func(pod *corev1.Pod) { pod.UID = "another" }, http.StatusGone},
		"one that does not ask": {fixture.Asks(""), http.StatusGone},
	} {
		r := newRig(t, test.change)
		u, members := r.newSeries().next(archive.Partial, fixture.Lines(0, 3))
		assert.Equal(t, test.code, r.request(delivery.UpdatePath, u, members), name)
		r.assertNothingIsHeld()
	}
}

func TestADamagedCopyMakesNoSavedLog(t *testing.T) {
	r := newRig(t)
	s := r.newSeries()
	u, members := s.next(archive.Partial, fixture.Lines(0, 5))
	members[len(members)-6]++
	require.Equal(t, http.StatusNoContent, r.request(delivery.UpdatePath, u, members))
	s.sent = u.Logs[0].Size
	r.change(fixture.Succeeded)
	assert.Equal(t, http.StatusConflict, s.finish(fixture.Lines(5, 9)))
	assert.Nil(t, r.Record(r.live))
	r.lost = true
	r.pass(time.Second)
	r.pass(2 * time.Minute)
	log := r.Record(r.live).Logs[0]
	assert.Equal(t, archive.Unavailable, log.State)
	assert.Contains(t, log.Cause, "the archiver's copy was damaged")
}

// noise is a file of the spool, in lines that hardly compress. Each has the label.
func noise(label string) string {
	var text strings.Builder
	for text.Len() < 1<<20 {
		fmt.Fprintln(&text, fixture.After(1).Format(time.RFC3339), label, rand.Text(), rand.Text(), rand.Text())
	}
	return text.String()
}

func TestAFinishedPodsNeedOfRoomTakesTheMiddleOfTheLargestCopy(t *testing.T) {
	for _, isLost := range []bool{true, false} {
		r := newRig(t)
		r.receiver.MaxLogBytes = 8 << 20
		s := r.newSeries().update(noise("first"), noise("middle"), noise("last"))
		held := r.receiver.Interim.Bytes()
		finished := r.Scratch.NewBuffer("other")
		_, err := finished.Write(make([]byte, 16*fixture.MaxLogBytes-held+1))
		require.NoError(t, err)
		r.receiver.Interim.Yield()
		finished.Close()
		assert.Less(t, r.receiver.Interim.Bytes(), held)
		r.receiver.Interim.Yield()
		if !isLost {
			r.change(fixture.Succeeded)
			assert.Equal(t, http.StatusConflict, s.finish(), "the agent has all of it")
			continue
		}
		r.lost = true
		r.pass(time.Second)
		text := r.Texts(r.live)[0]
		assert.True(t, strings.Contains(text, " first ") && strings.Contains(text, " last ") && !strings.Contains(text, " middle "))
		assert.Regexp(t, `node was lost.*; \d+ bytes are missing from its middle, since the archiver's scratch`, r.Record(r.live).Logs[0].Cause)
	}
}

func TestAQuietPodIsToldThatItsNodeIsBack(t *testing.T) {
	r := newRig(t)
	r.newSeries().update(fixture.Lines(0, 5))
	r.lost = true
	r.pass(time.Second)
	r.newSeries().update(fixture.Lines(0, 5))
	r.pass(time.Hour)
	assert.Zero(t, r.receiver.Interim.Bytes())
	assert.False(t, r.receiver.Interim.IsAwaited(r.IsLost))
	r.lost = false
	r.pass(time.Second)
	r.pass(time.Second)
	assert.Equal(t, []string{"node-lost", "node-returned"}, r.told)
	r.assertNothingIsHeld()
}

func TestAnUpdateThatBreaksOffNeitherLosesNorDoublesThePendingLines(t *testing.T) {
	for want, texts := range map[int][]string{4: nil, 6: {fixture.Lines(3, 6)}} {
		r := newRig(t)
		s := r.newSeries()
		s.pending = fixture.Lines(3, 4)
		s.update(fixture.Lines(0, 3))
		s.pending = fixture.Lines(want, want+1)
		u, members := s.next(archive.Partial, texts...)
		u.Logs[0].Until = fixture.After(55)
		broken := r.newRequest(delivery.UpdatePath, u, members)
		broken.Body = io.NopCloser(io.LimitReader(broken.Body, broken.ContentLength-1))
		require.NotEqual(t, http.StatusNoContent, r.answer(broken))
		r.lost = true
		r.pass(time.Second)
		assert.Equal(t, []string{fixture.Lines(0, want)}, r.Texts(r.live))
		assert.Equal(t, fixture.After(50), r.Record(r.live).Logs[0].Until)
	}
}

func TestAJoinKeepsTheKnownGapOfAnInterimCopyAndMakesNoneOfADoubt(t *testing.T) {
	const loss = "its node removed a rotated file"
	for want, interim := range map[string]archive.Log{
		"the log is partial: it was joined from two copies, and of one, " + loss: {Cause: loss, OtherLoss: loss},
		"the log may not be whole: it was joined from two copies that overlap":   {Cause: "the agent did not see it begin"},
	} {
		r := newRig(t)
		u, members := r.newSeries().next(archive.Partial, fixture.Lines(0, 6))
		u.Logs[0].Cause = interim.Cause
		u.Logs[0].OtherLoss = interim.OtherLoss
		require.Equal(t, http.StatusNoContent, r.request(delivery.UpdatePath, u, members))
		r.agent = "next"
		r.change(fixture.Succeeded)
		p := r.parcelOf(r.live, fixture.Lines(4, 9))
		p.Logs[0].State = archive.Unverified
		require.Equal(t, http.StatusNoContent, r.post(p))
		r.change(fixture.Marked)
		r.pass(time.Second)
		assert.Equal(t, []string{want}, r.Record(r.live).Logs[0].Caveats())
		assert.Empty(t, r.Record(r.live).Logs[0].OtherLoss)
	}
}
