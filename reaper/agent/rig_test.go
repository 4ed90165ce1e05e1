package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

var started = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// rig is a node with one pod, and an agent whose steps the test takes in place of the pod's goroutine.
type rig struct {
	t      require.TestingT
	config Config
	live   *corev1.Pod
	agent  *Agent
	pod    *pod
}

func newRig(t require.TestingT, dir string, changes ...func(*rig)) *rig {
	never := stamp.Delays{Succeeded: stamp.Never(), Failed: stamp.Never(), Disrupted: stamp.Never()}
	s := stamp.Stamp{Namespace: "ci", Policy: stamp.Policy{Strategy: stamp.StrategyNever, Delay: never, Archive: stamp.ArchiveAll}}
	annotation, err := s.Encode()
	require.NoError(t, err)
	r := &rig{t: t, config: Config{
		LogDir: filepath.Join(dir, "pods"), SpoolDir: dir, SpoolBytes: 1 << 30, MaxLogBytes: 1 << 30, Log: slog.New(slog.DiscardHandler),
	}}
	r.live = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: "build", UID: "1",
			Labels: map[string]string{stamp.ReapLabel: "never"}, Annotations: map[string]string{stamp.PolicyAnnotation: annotation},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	for _, change := range changes {
		change(r)
	}
	require.NoError(t, os.MkdirAll(r.containerDir(), 0o700))
	r.restart()
	return r
}

func rigOf(t *testing.T, changes ...func(*rig)) *rig {
	r := newRig(t, t.TempDir(), changes...)
	t.Cleanup(r.kill)
	return r
}

func (r *rig) containerDir() string { return filepath.Join(r.config.LogDir, "ci_build_1", "main") }

// kill closes the agent's files, and leaves its spool.
func (r *rig) kill() {
	if r.agent == nil {
		return
	}
	for _, a := range r.pod.attempts {
		a.chain.Close()
	}
	r.agent.end()
	r.agent.watcher.Run(r.agent.lifetime, listener{r.agent})
	r.agent = nil
}

// restart has a new agent take up the spool.
func (r *rig) restart() {
	r.kill()
	r.config.Metrics = prometheus.NewRegistry()
	var err error
	r.agent, err = New(r.config)
	require.NoError(r.t, err)
	r.pod = r.agent.newPod(podRef{Namespace: "ci", Name: "build", UID: "1"})
	if restored := r.agent.restore(); len(restored) > 0 {
		r.pod = restored[0]
	}
	r.pod.status.observe(r.live.DeepCopy(), time.Now())
}

// look stands in for the watcher too, which does not run.
func (r *rig) look() {
	r.pod.changed = true
	r.pod.look()
}

// step copies all that may be copied, without the pauses.
func (r *rig) step() {
	for range 2 {
		r.look()
		for _, a := range r.pod.attempts {
			a.pausedUntil = time.Time{}
			if !a.unreadSince.IsZero() {
				a.unreadSince = started
			}
		}
		r.pod.copyDue(false)
	}
}

// exit has the status say that an attempt has ended.
func (r *rig) exit(restart int32) {
	end := &corev1.ContainerStateTerminated{ExitCode: restart + 1, StartedAt: metav1.NewTime(started)}
	r.live.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "main", RestartCount: restart, State: corev1.ContainerState{Terminated: end}},
	}
	r.pod.status.observe(r.live.DeepCopy(), time.Now())
}

type result struct {
	archive.Log
	text string
}

// finish ends the pod, and returns what would be sent.
func (r *rig) finish(restart int32) (results []result) {
	r.live.Status.Phase = corev1.PodFailed
	r.exit(restart)
	r.look()
	require.True(r.t, r.pod.hasEnded(time.Now()))
	require.NoError(r.t, r.pod.seal())
	require.NoError(r.t, r.agent.mender.begin(context.Background()))
	defer r.agent.mender.end()
	contents := r.pod.contents()
	require.NoError(r.t, r.agent.mender.mendEach(r.pod, r.pod.mendable(contents), contents))
	for i, a := range r.pod.attempts {
		content := contents[i]
		log := a.describe(content, r.pod.reported(a))
		var text []byte
		if log.Packed > 0 {
			stream := content.Open()
			unpacked, err := gzip.NewReader(stream)
			require.NoError(r.t, err)
			text, err = io.ReadAll(unpacked)
			require.NoError(r.t, err)
			require.NoError(r.t, stream.Close())
		}
		require.Len(r.t, text, int(log.Size))
		results = append(results, result{Log: log.Log, text: string(text)})
	}
	return results
}

// files plays a runtime and a kubelet for one attempt.
type files struct {
	t         require.TestingT
	file      *os.File
	rotated   []string
	rotations int
	records   int
}

func (r *rig) start(restart int) *files {
	f := &files{t: r.t}
	f.reopen(filepath.Join(r.containerDir(), fmt.Sprint(restart, ".log")))
	require.NoError(r.t, os.Chtimes(f.file.Name(), started, started))
	return f
}

func (f *files) reopen(path string) {
	var err error
	f.file, err = os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(f.t, err)
}

const recordTime = 10 * time.Microsecond

// record returns the next record, and its time as the text has it.
func (f *files) record(stream, tag, text string) (record, timestamp string) {
	f.records++
	at := started.Add(time.Duration(f.records) * recordTime)
	return fmt.Sprintf("%s %s %s %s\n", at.Format(time.RFC3339Nano), stream, tag, text), at.Format("2006-01-02T15:04:05.000000000Z ")
}

func (f *files) write(data string) {
	_, err := f.file.WriteString(data)
	require.NoError(f.t, err)
}

// print writes whole lines, and returns their text.
func (f *files) print(lines ...string) string {
	var records, text strings.Builder
	for _, line := range lines {
		record, timestamp := f.record("stdout", "F", line)
		records.WriteString(record)
		text.WriteString(timestamp + line + "\n")
	}
	f.write(records.String())
	return text.String()
}

// rename is the first half of a rotation. It keeps three rotated files, and gzips them.
func (f *files) rename() {
	for len(f.rotated) > 3 {
		require.NoError(f.t, os.Remove(f.rotated[0]))
		f.rotated = f.rotated[1:]
	}
	if n := len(f.rotated); n > 0 {
		plain, err := os.ReadFile(f.rotated[n-1])
		require.NoError(f.t, err)
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
		_, _ = writer.Write(plain)
		require.NoError(f.t, writer.Close())
		require.NoError(f.t, os.WriteFile(f.rotated[n-1]+".gz", packed.Bytes(), 0o600))
		require.NoError(f.t, os.Remove(f.rotated[n-1]))
		f.rotated[n-1] += ".gz"
	}
	f.rotations++
	f.rotated = append(f.rotated, f.file.Name()+started.Add(time.Duration(f.rotations)*time.Minute).Format(".20060102-150405"))
	require.NoError(f.t, os.Rename(f.file.Name(), f.rotated[len(f.rotated)-1]))
}

func (f *files) rotate() {
	f.rename()
	require.NoError(f.t, f.file.Close())
	f.reopen(f.file.Name())
}

func (f *files) truncate(size int64) { require.NoError(f.t, f.file.Truncate(size)) }

// replace does as conmon at CRI-O's log_size_max.
func (f *files) replace() {
	require.NoError(f.t, os.WriteFile(f.file.Name()+".tmp", nil, 0o600))
	require.NoError(f.t, os.Rename(f.file.Name()+".tmp", f.file.Name()))
	require.NoError(f.t, f.file.Close())
	f.reopen(f.file.Name())
}

// passTo dates the records that follow.
func (f *files) passTo(at time.Time) { f.records = int(at.Sub(started) / recordTime) }

func (f *files) remove() {
	for _, path := range slices.Concat([]string{f.file.Name()}, f.rotated) {
		require.NoError(f.t, os.Remove(path))
	}
	require.NoError(f.t, f.file.Close())
}

// story is what happens to a log, and what the log must then be called.
type story struct {
	play  func(*rig, *files) (text string)
	state archive.State
	cause string
}

func tell(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			r := rigOf(t)
			text := s.play(r, r.start(0))
			got := r.finish(0)[0]
			assert.Equal(t, s.state, got.State)
			assert.Contains(t, got.Cause, s.cause)
			assert.Equal(t, text, got.text)
		})
	}
}
