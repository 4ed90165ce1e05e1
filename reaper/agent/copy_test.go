package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
)

// writer splits and interleaves lines, and knows the text that they make.
type writer struct {
	*files
	// lines are in the order in which they began. open has each stream's that is unfinished.
	lines []*strings.Builder
	open  map[string]*strings.Builder
	// rest is the part of a record that has yet to reach the file.
	rest string
}

func (w *writer) piece(t *rapid.T) {
	stream := rapid.SampledFrom([]string{"stdout", "stderr"}).Draw(t, "stream")
	text := fmt.Sprint("<", w.records, strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 0, 0, 10, 10, 100, 5000}).Draw(t, "length")), ">")
	w.add(stream, rapid.SampledFrom([]string{"F", "F", "P"}).Draw(t, "tag"), text)
	if !rapid.Bool().Draw(t, "in two writes") {
		w.flush()
		return
	}
	at := rapid.IntRange(0, min(len(w.rest)-1, 60)).Draw(t, "first write")
	w.write(w.rest[:at])
	w.rest = w.rest[at:]
}

func (w *writer) add(stream, tag, text string) {
	w.flush()
	var timestamp string
	w.rest, timestamp = w.record(stream, tag, text)
	if w.open[stream] == nil {
		w.open[stream] = &strings.Builder{}
		w.open[stream].WriteString(timestamp)
		w.lines = append(w.lines, w.open[stream])
	}
	w.open[stream].WriteString(text)
	if tag == "F" {
		w.open[stream].WriteString("\n")
		delete(w.open, stream)
	}
}

func (w *writer) flush() {
	w.write(w.rest)
	w.rest = ""
}

func (w *writer) end() string {
	w.add("stdout", "F", "")
	w.add("stderr", "F", "")
	w.flush()
	var text strings.Builder
	for _, line := range w.lines {
		text.WriteString(line.String())
	}
	return text.String()
}

// Whenever the agent looks, copies or is killed, its text is exact or says that it may not be. If it sees each file, it is exact.
func TestTheTextIsWhatWasWrittenOrTheGapIsDeclared(t *testing.T) {
	var exact, declared int
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(rt, t.TempDir())
		defer r.kill()
		w := &writer{files: r.start(0), open: map[string]*strings.Builder{}}
		// An attentive agent looks after each rotation. A killed one may have to go back to the files.
		attentive := rapid.Bool().Draw(rt, "attentive")
		killed := false
		look := func() {
			if attentive {
				r.look()
			}
		}
		look()
		rotate := func(rt *rapid.T) {
			w.piece(rt)
			w.flush()
			w.rename()
			if rapid.Bool().Draw(rt, "looks in the middle") {
				r.step()
			}
			old := w.file
			next := &files{t: rt}
			next.reopen(old.Name())
			look()
			if rapid.Bool().Draw(rt, "the runtime is late") {
				w.piece(rt)
				w.flush()
			}
			w.file = next.file
			require.NoError(rt, old.Close())
			if attentive && w.rotations%4 == 0 {
				r.step()
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"write": w.piece, "write more": w.piece, "rotate": rotate, "rotate more": rotate,
			"copy": func(*rapid.T) { r.step() },
			"kill": func(*rapid.T) {
				r.restart()
				killed = true
				look()
			},
		})
		want := w.end()
		if rapid.Bool().Draw(rt, "removed") {
			look()
			w.remove()
		} else {
			defer w.file.Close()
		}
		results := r.finish(0)
		if len(results) == 0 {
			require.False(rt, attentive)
			return
		}
		got := results[0]
		require.Equal(rt, got.State == archive.Saved, got.Cause == "", got.Cause)
		if attentive && !killed {
			require.Equal(rt, archive.Saved, got.State, got.Cause)
		}
		// A log that was rotated away within two seconds of its start cannot be told from a whole one, and no kubelet does that.
		if got.State == archive.Saved && !r.pod.attempts[0].chain.FoundRotated {
			require.Equal(rt, want, got.text)
			exact++
		} else {
			declared++
		}
		seen := map[string]bool{}
		for _, piece := range strings.Split(got.text, "<")[1:] {
			piece, _, _ = strings.Cut(piece, ">")
			require.False(rt, seen[piece], "a record came twice")
			seen[piece] = true
		}
	})
	assert.Positive(t, exact)
	assert.Positive(t, declared)
}

func TestWhatALogIsCalled(t *testing.T) {
	rotateAway := func(f *files) (kept string) {
		for i := range 6 {
			if text := f.print(fmt.Sprint("file ", i)); i >= 2 {
				kept += text
			}
			f.rotate()
		}
		return kept
	}
	tell(t, map[string]story{
		"empty": {func(*rig, *files) string { return "" }, archive.Saved, ""},
		"quiet at first, and rotated while watched": {func(r *rig, f *files) string {
			r.step()
			f.passTo(time.Now())
			text := f.print("late")
			r.step()
			f.rotate()
			return text
		}, archive.Saved, ""},
		"found rotated, with its start": {func(_ *rig, f *files) string {
			text := f.print("a")
			f.rotate()
			text += f.print("b")
			f.rotate()
			return text + f.print("c")
		}, archive.Saved, ""},
		"found rotated, without": {func(_ *rig, f *files) string {
			f.records = 1e6
			return rotateAway(f)
		}, archive.Unverified, "start may have been rotated away"},
		"rotated away while the agent was frozen": {func(r *rig, f *files) string {
			text := f.print("first")
			r.step()
			f.rotate()
			return text + rotateAway(f)
		}, archive.Partial, "missing from its middle"},
		"rotated away while it was down": {func(r *rig, f *files) string {
			text := f.print("first")
			r.step()
			r.kill()
			text += rotateAway(f)
			r.restart()
			return text
		}, archive.Partial, "missing from its middle"},
		"rotated, and removed before it looked": {func(r *rig, f *files) string {
			r.step()
			text := f.print("seen")
			f.rotate()
			f.print("unseen")
			f.remove()
			return text
		}, archive.Partial, "its end may be missing"},
		"removed while it was down": {func(r *rig, f *files) string {
			text := f.print("copied")
			r.step()
			f.print("not copied")
			f.remove()
			r.restart()
			return text
		}, archive.Partial, "its end may be missing"},
		"removed while it was down, but after its end": {func(r *rig, f *files) string {
			text := f.print("copied")
			r.exit(0)
			r.step()
			r.kill()
			f.remove()
			r.restart()
			return text
		}, archive.Saved, ""},
		"removed by hand, and opened again by the runtime": {func(r *rig, f *files) string {
			r.step()
			require.NoError(r.t, os.Remove(f.file.Name()))
			text := f.print("with no name")
			r.step()
			f.reopen(f.file.Name())
			return text + f.print("anew")
		}, archive.Saved, ""},
		"a rotation that the kubelet undid": {func(r *rig, f *files) string {
			text := f.print("a")
			f.rename()
			r.step()
			require.NoError(r.t, os.Rename(f.rotated[0], f.file.Name()))
			return text + f.print("b")
		}, archive.Saved, ""},
		"written to long after its rotation": {func(r *rig, f *files) string {
			text := f.print("a")
			r.step()
			f.rename()
			(&files{t: r.t}).reopen(f.file.Name())
			r.exit(0)
			r.step()
			f.print("late")
			return text
		}, archive.Partial, "long after its rotation"},
		"a malformed record": {func(_ *rig, f *files) string {
			text := f.print("a")
			f.write("?\n")
			return text + f.print("b")
		}, archive.Partial, "torn or malformed records: 1"},
		"a gzipped file that is damaged": {func(r *rig, f *files) string {
			f.print("a")
			f.rotate()
			text := f.print("b")
			f.rotate()
			require.NoError(r.t, os.WriteFile(f.rotated[0], []byte("not gzip"), 0o600))
			return text
		}, archive.Partial, "could not be read"},
	})
}

func TestTheFirstAttemptAndTheLatestNineAreKept(t *testing.T) {
	r := rigOf(t)
	var attempts []*files
	for restart := range 14 {
		attempts = append(attempts, r.start(restart))
		attempts[restart].print(fmt.Sprint("attempt ", restart+1))
		r.exit(int32(restart))
		r.step()
		if restart > 0 && restart != 3 {
			attempts[restart-1].remove()
		}
		if restart == 6 {
			r.restart()
		}
	}
	var numbers []int32
	for _, got := range r.finish(13) {
		numbers = append(numbers, got.Attempt)
		assert.Equal(t, archive.Saved, got.State, got.Cause)
		assert.Contains(t, got.text, fmt.Sprintln("attempt", got.Attempt))
		assert.Equal(t, got.Attempt, *got.ExitCode)
	}
	assert.Equal(t, []int32{1, 6, 7, 8, 9, 10, 11, 12, 13, 14}, numbers)
}

func TestAKubeletThatCountsFromZeroAgainOverwritesNoAttempt(t *testing.T) {
	r := rigOf(t)
	first := r.start(0)
	before := first.print("before")
	r.exit(0)
	r.step()
	first.remove()
	r.step()
	after := r.start(0).print("after")
	got := r.finish(0)
	require.Len(t, got, 2)
	assert.Equal(t, []string{before, after}, []string{got[0].text, got[1].text})
	assert.EqualValues(t, 2, got[1].Attempt)
}

func TestAServiceKeepsLittleMoreThanItsEnd(t *testing.T) {
	r := rigOf(t, func(r *rig) {
		r.live.Spec.RestartPolicy = corev1.RestartPolicyAlways
		r.live.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "2"}}
	})
	f := r.start(0)
	first := f.print("starting")
	for range 40 {
		f.print(slices.Repeat([]string{strings.Repeat("x", 1000)}, 1000)...)
		r.step()
	}
	last := f.print("the cause")
	got := r.finish(0)[0]
	assert.Equal(t, archive.Cut, got.State)
	assert.LessOrEqual(t, got.Size, serviceLimits.Text)
	assert.True(t, strings.HasPrefix(got.text, first) && strings.HasSuffix(got.text, last))
}

func TestARemovedFileIsHeldOnlyUntilItIsCopied(t *testing.T) {
	r := rigOf(t)
	f := r.start(0)
	f.print("a")
	r.step()
	f.remove()
	r.exit(0)
	require.True(t, r.pod.attempts[0].chain.HoldsFile())
	r.step()
	assert.False(t, r.pod.attempts[0].chain.HoldsFile())
}

func TestAPodThatWasDeletedByForceEndsWithItsFiles(t *testing.T) {
	r := rigOf(t)
	f := r.start(0)
	r.pod.status.leave(time.Now())
	r.step()
	assert.False(t, r.pod.hasEnded(time.Now().Add(time.Minute)))
	assert.True(t, r.pod.hasEnded(time.Now().Add(stopTime+time.Second)))
	f.remove()
	r.step()
	assert.False(t, r.pod.hasEnded(time.Now()))
	assert.True(t, r.pod.hasEnded(time.Now().Add(startTime)))
}

func TestADamagedSpoolCostsOnlyItsSegmentAndOnlyIfTheNodeLacksThat(t *testing.T) {
	for want, isRemoved := range map[archive.State]bool{archive.Partial: true, archive.Saved: false} {
		r := rigOf(t)
		f := r.start(0)
		first := f.print(slices.Repeat([]string{strings.Repeat("x", 1000)}, 1500)...)
		last := f.print("the cause")
		r.step()
		a := r.pod.attempts[0]
		require.NoError(t, os.Truncate(a.prefix+".0.gz", 100))
		a.text.DropDamaged()
		if isRemoved {
			f.remove()
		}
		got := r.finish(0)[0]
		assert.Equal(t, want, got.State)
		assert.Equal(t, isRemoved, strings.Contains(got.Cause, "spool was damaged"))
		assert.Equal(t, isRemoved, got.text != first+last)
		assert.True(t, strings.HasSuffix(got.text, last))
	}
}

func TestLinksAndOddNamesLeadNowhere(t *testing.T) {
	r := rigOf(t, func(r *rig) {
		r.live.Spec.Containers = append(r.live.Spec.Containers, corev1.Container{Name: "linked"})
	})
	own := r.start(0).print("own")
	other := filepath.Join(r.config.LogDir, "prod_db_2", "main")
	outside := t.TempDir()
	require.NoError(t, os.MkdirAll(other, 0o700))
	record, _ := (&files{}).record("stdout", "F", "secret")
	in := func(name string) string { return filepath.Join(r.containerDir(), name) }
	odd := []string{"01.log", "-1.log", "99999999999.log", "0.log.x", "0.log.20260301-120000.tmp", "1.log\n", ".log"}
	for _, path := range []string{filepath.Join(other, "0.log"), filepath.Join(outside, "0.log")} {
		require.NoError(t, os.WriteFile(path, []byte(record), 0o600))
	}
	for _, name := range odd {
		require.NoError(t, os.WriteFile(in(name), []byte(record), 0o600))
	}
	for link, target := range map[string]string{
		in("1.log"): "../../prod_db_2/main/0.log", in("2.log"): filepath.Join(outside, "0.log"),
		in("0.log.20260301-120000"): "../../prod_db_2/main/0.log", in("../linked"): "../prod_db_2/main",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	require.NoError(t, syscall.Mkfifo(in("3.log"), 0o600))
	require.NoError(t, os.Mkdir(in("4.log"), 0o700))
	got := r.finish(0)
	require.Len(t, got, 1)
	assert.Equal(t, own, got[0].text)

	r = rigOf(t)
	podDir := filepath.Dir(r.containerDir())
	r.start(0).print("secret")
	require.NoError(t, os.Rename(podDir, podDir+"2"))
	require.NoError(t, os.Symlink(filepath.Base(podDir)+"2", podDir))
	assert.Empty(t, r.finish(0), "a pod's folder that is a link")
}
