package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// archived asks for the archive, and is due at once. Its last line comes in pieces.
func (a *actor) archived(name string) {
	pod := a.create(archiving.Pod(a.space.Name, name, "archive=all", "delay=0s"))
	log := a.rig.archive.Logs.Start(pod, "main").Print("this is " + name + "\n")
	if a.random.IntN(4) == 0 {
		log.Pass(time.Minute).Rotate()
	}
	log.Print("working\n", "Key", "Error", "\n").Exit()
	a.rig.printed.add(pod, log, false)
	a.finish(pod)
	time.Sleep(time.Second / 4)
}

// drained is deleted while it runs, so nothing makes it wait for the archiver.
func (a *actor) drained(name string) {
	pod := a.create(archiving.Pod(a.space.Name, name, "archive=all"))
	log := a.rig.archive.Logs.Start(pod, "main").Print("this is " + name + "\n")
	a.rig.printed.add(pod, log, true)
	a.persist(func() error { return errorOf(kubelet.Run(a.ctx, a.space.Client, pod, pod.CreationTimestamp.Time)) })
	a.persist(func() error { return a.space.Pods.Delete(a.ctx, name, metav1.DeleteOptions{}) })
	for _, write := range []string{"got ", "SIGTERM\n", "closing\n", "done\n"} {
		time.Sleep(time.Second / 4)
		log.Print(write)
	}
	exitedAt := time.Now()
	log.Exit()
	time.Sleep(time.Second / 2)
	log.Remove()
	a.persist(func() error { return errorOf(kubelet.Fail(a.ctx, a.space.Client, pod, 143, exitedAt)) })
	a.persist(func() error { return a.space.Pods.Delete(a.ctx, name, *metav1.NewDeleteOptions(0)) })
}

// slowNode leaves time for a fault in the middle of a save.
var slowNode = kubelet.Faults{PerRecord: time.Second / 10}

// withArchive reaches the bucket through a link, which a fault can turn.
func (r *rig) withArchive() {
	dir := r.t.TempDir()
	var err error
	r.archive, err = archiving.New(r.t.Context(), r.Cluster, dir)
	require.NoError(r.t, err)
	r.t.Cleanup(r.archive.Logs.Close)
	r.bucket = r.t.TempDir()
	r.printed = &printed{}
	r.linkBucket(r.bucket)
	r.archive.Logs.Misbehave(slowNode)
	require.NoError(r.t, r.archive.AddAgentNode(r.t.Context()))
	r.agent = r.start(r.archive.NewAgent(r.t.Context(), ""))
	r.archiver = r.startArchiver()
}

func (r *rig) linkBucket(target string) {
	require.NoError(r.t, os.Symlink(target, r.archive.Dir+".new"))
	require.NoError(r.t, os.Rename(r.archive.Dir+".new", r.archive.Dir))
}

func (r *rig) startArchiver() *archiving.Member {
	return r.start(r.archive.NewReplica(r.t.Context(), "", "--listen=", "--agent-wait=20s"))
}

// start also starts a process again in the pod that it had.
func (r *rig) start(m *archiving.Member, err error) *archiving.Member {
	require.NoError(r.t, err)
	require.NoError(r.t, m.Start(r.t.Context()))
	process := m.Process
	r.t.Cleanup(func() { inspect(r.t, process) })
	return m
}

// excuseUnsaved is for a fault that takes along what was on its way to the bucket.
func (r *rig) excuseUnsaved() {
	if r.printed != nil {
		r.printed.excuseUnsaved(r.bucket)
	}
}

func onNode(faults kubelet.Faults) func(*rig, *workload) {
	return func(r *rig, _ *workload) {
		r.archive.Logs.Misbehave(faults)
		time.Sleep(faultTime)
		r.archive.Logs.Misbehave(slowNode)
	}
}

// blockJournal lets copies be written, and no row for them. No archiver may run while it or mend is called.
func blockJournal(t *testing.T, bucket string) (mend func()) {
	clusters, _ := filepath.Glob(filepath.Join(bucket, "v2/*"))
	if len(clusters) != 1 {
		t.Fatalf("the bucket has the clusters %q", clusters)
	}
	journal, aside := filepath.Join(clusters[0], "journal"), filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.MkdirAll(journal, 0o700))
	require.NoError(t, os.Rename(journal, aside))
	require.NoError(t, os.Symlink(os.DevNull, journal))
	return func() {
		require.NoError(t, os.Remove(journal))
		require.NoError(t, os.Rename(aside, journal))
	}
}

func checkCopiedSince(bucket string, from time.Time) error {
	paths, _ := filepath.Glob(filepath.Join(bucket, "v2/*/*/copies/*/*.zip"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(from) {
			return nil
		}
	}
	return errors.New("there is no new copy")
}

var archiveFaults = []fault{
	{"the archiver is killed", func(r *rig, _ *workload) {
		require.NoError(r.t, r.archiver.Crash(r.t.Context()))
		r.excuseUnsaved()
		time.Sleep(faultTime)
		r.start(r.archiver, nil)
	}},
	{"the archiver is stopped", func(r *rig, _ *workload) {
		require.NoError(r.t, r.archiver.Delete(r.t.Context()))
		r.archiver = r.startArchiver()
	}},
	{"two archivers run", func(r *rig, _ *workload) {
		first := r.archiver
		r.archiver = r.startArchiver()
		time.Sleep(faultTime)
		require.NoError(r.t, first.Crash(r.t.Context()))
		r.excuseUnsaved()
	}},
	{"the bucket is away", func(r *rig, _ *workload) {
		r.linkBucket(os.DevNull)
		time.Sleep(faultTime)
		r.linkBucket(r.bucket)
	}},
	{"two archivers run while the bucket is away", func(r *rig, _ *workload) {
		first := r.archiver
		r.archiver = r.startArchiver()
		r.linkBucket(os.DevNull)
		time.Sleep(faultTime)
		// Both now store what they have held back, at the same time.
		r.linkBucket(r.bucket)
		time.Sleep(faultTime)
		require.NoError(r.t, first.Delete(r.t.Context()))
	}},
	{"the archiver is killed between a copy and its index", func(r *rig, w *workload) {
		w.space.Await(func() error { return checkCopiedSince(r.bucket, time.Time{}) })
		require.NoError(r.t, r.archiver.Crash(r.t.Context()))
		mend := blockJournal(r.t, r.bucket)
		from := time.Now()
		r.start(r.archiver, nil)
		w.space.Await(func() error { return checkCopiedSince(r.bucket, from) })
		require.NoError(r.t, r.archiver.Crash(r.t.Context()))
		r.excuseUnsaved()
		mend()
		r.start(r.archiver, nil)
	}},
	{"the kubelet stops in the middle of each log", onNode(kubelet.Faults{StopsAfter: 1})},
	{"the node has no inotify instance left", onNode(kubelet.Faults{NoInotify: true})},
}

// checkArchive gives the archiver time for the pods that went without waiting for it.
func (r *rig) checkArchive(deletions, runs []deletion) {
	assert.Empty(r.t, checkGate(r.bucket, deletions))
	var marked []subject
	for _, d := range deletions {
		if d.pod.Annotations["podlapse.io/archive"] == "all" {
			marked = append(marked, podSubject(&d.pod))
		}
	}
	for _, d := range runs {
		marked = append(marked, d.job())
	}
	assert.NoError(r.t, harness.Await(r.t.Context(), func() error { return checkIndex(r.bucket, marked...) }))
	var found offences
	var whole wholeLogs
	_ = harness.Await(r.t.Context(), func() error { // The assertion below says more.
		found, whole = checkTexts(r.bucket, r.printed.all())
		if len(found) > 0 {
			return fmt.Errorf("%d kinds of offence", len(found))
		}
		return nil
	})
	assert.Empty(r.t, found)
	assert.Greater(r.t, whole.finished, 10, "too few saves to show anything")
	assert.Greater(r.t, whole.drained, 10, "too few saves of terminating pods to show anything")
}

func TestTheCheckerCatchesALostLogAndAFalseOne(t *testing.T) {
	bucket, pod := t.TempDir(), harness.Pod("ci", "build", "archive=all", "archived=1")
	pod.UID = "1"
	assert.Equal(t, offences{unsaved: {"build"}}, checkGate(bucket, []deletion{{pod: *pod}}))

	const lacksTwo = `build has "T one\n" of ["one\n" "two\n"]`
	log := []printedLog{{pod: pod, written: "T one\nT two\n", served: []string{"one\n", "two\n"}}}
	for _, c := range []struct {
		state, text string
		want        offences
	}{
		{"saved", "T one\nT two\n", offences{}},
		{"partial", "T one\nT two\n", offences{}},
		{"partial", "T one\n", offences{lostBytes: {lacksTwo}}},
		{"saved", "T one\n", offences{lostBytes: {lacksTwo}, falseLog: {`build has "T one\n" of "T one\nT two\n"`}}},
	} {
		writeSaved(t, bucket, c.state, c.text)
		found, _ := checkTexts(bucket, log)
		assert.Equal(t, c.want, found)
	}
}
