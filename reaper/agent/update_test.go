package agent

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"hash/maphash"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

// holder keeps what the updates of a pod's first attempt bring, and checks that nothing comes twice.
type holder struct {
	rig           *rig
	log           archive.Log
	text, pending string
}

// update reports whether the pod had one to send.
func (h *holder) update() bool {
	r := h.rig
	r.look()
	r.pod.catchUp()
	if !r.pod.isAheadOfHolder(r.pod.attempts[0]) {
		return false
	}
	next, err := r.pod.nextOfSeries()
	require.NoError(r.t, err)
	var members bytes.Buffer
	for _, text := range next.texts {
		stream := text.open()
		_, err := members.ReadFrom(stream)
		require.NoError(r.t, err)
		require.NoError(r.t, stream.Close())
	}
	next.UID = uuid.NewUUID() // The rig's is too short for a key.
	require.NoError(r.t, next.Check(int64(members.Len())))
	if next.Starts {
		h.text = ""
	}
	h.log = next.Logs[0].Log
	for _, piece := range next.Logs[0].Pieces {
		require.EqualValues(r.t, len(h.text), piece.At)
		h.text += h.unpack(piece, &members)
	}
	h.pending = h.unpack(next.Logs[0].Pending, &members)
	r.pod.finishUpdate(answer{holder: "archiver", series: next.Series, sent: next.sent})
	return true
}

func (h *holder) unpack(piece delivery.Piece, members *bytes.Buffer) string {
	if piece.Packed == 0 {
		return ""
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(members.Next(int(piece.Packed))))
	require.NoError(h.rig.t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(h.rig.t, err)
	require.Len(h.rig.t, text, int(piece.Text))
	return string(text)
}

func TestUpdatesBringEachByteOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(rt, t.TempDir())
		defer r.kill()
		f, h := r.start(0), &holder{rig: r}
		written := f.print("first")
		for range rapid.IntRange(1, 8).Draw(rt, "steps") {
			switch rapid.SampledFrom([]string{"line", "burst", "copy", "update", "restart"}).Draw(rt, "step") {
			case "line":
				written += f.print("line")
			case "burst":
				written += f.print(strings.Split(strings.Repeat(strings.Repeat("x", 6000)+" ", 100), " ")...)
			case "copy":
				r.step()
			case "update":
				h.update()
			case "restart":
				r.restart()
			}
		}
		for h.update() {
			assert.Equal(rt, archive.Partial, h.log.State)
		}
		assert.Equal(rt, sha256.Sum256([]byte(written)), sha256.Sum256([]byte(h.text)), "it has %d bytes of %d", len(h.text), len(written))
	})
}

func TestAnUpdateHasTheLinesThatWaitBehindAProgressBar(t *testing.T) {
	r := rigOf(t)
	f, h := r.start(0), &holder{rig: r}
	bar, _ := f.record("stderr", "P", "10%")
	f.write(bar)
	for _, line := range []string{"epoch 1", strings.Repeat("long ", maxHeldInMemory), "epoch 2"} {
		f.print(line)
		require.True(t, h.update())
		assert.True(t, strings.HasSuffix(h.pending, line+"\n"))
		assert.Contains(t, h.text+h.pending, "10%epoch 1\n")
	}
	end, _ := f.record("stderr", "F", "100%")
	f.write(end)
	require.True(t, h.update())
	assert.Empty(t, h.pending)
	assert.Equal(t, r.finish(0)[0].text, h.text)
}

func TestAnUpdateCallsNoLogSavedBeforeItsLastCheck(t *testing.T) {
	r := rigOf(t)
	f, h := r.start(0), &holder{rig: r}
	assert.False(t, h.update(), "a pod that has printed nothing costs no request")
	f.print("step")
	require.True(t, h.update())
	assert.WithinDuration(t, time.Now(), h.log.Until, time.Minute)
	assert.False(t, h.update())
	r.exit(0)
	r.step()
	require.True(t, h.update())
	assert.Equal(t, archive.Unverified, h.log.State)
	assert.Zero(t, h.log.Until)
}

func TestABeatComesInTimeAndIsTheSameForAllPods(t *testing.T) {
	b := beat{period: 30 * time.Second, epoch: started}
	for after, want := range map[int64]int64{0: 25, 24: 25, 25: 50, 1001: 1025} {
		assert.Equal(t, started.Add(time.Duration(want)*time.Second), b.after(started.Add(time.Duration(after)*time.Second)))
	}
}

func TestACopyLeavesItsOwnNodeOnceItCan(t *testing.T) {
	all := &archivers{node: "own", seed: maphash.MakeSeed()}
	near, far, other := &archiver{ca: "near", node: "own"}, &archiver{ca: "far", node: "a"}, &archiver{ca: "other", node: "b"}
	for _, test := range []struct {
		ready        []*archiver
		holder, want *archiver
	}{
		{[]*archiver{near}, far, near},
		{[]*archiver{near}, near, near},
		{[]*archiver{near, far}, near, far},
		{[]*archiver{near, far, other}, far, far},
		{[]*archiver{near, far, other}, other, other},
	} {
		got, err := all.holderAmong(test.ready, test.holder.ca)
		require.NoError(t, err)
		assert.Same(t, test.want, got)
	}
}
