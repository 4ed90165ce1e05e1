package archive

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// firstLog is the file of a pod's log in its copy.
const firstLog = "logs/main.1.log.gz"

// zipOf is for a pod that was saved once.
func (r *rig) zipOf(t *testing.T, record *archive.Record) archiving.Zip {
	t.Helper()
	zips := r.ZipsOf(record.Object())
	require.Len(t, zips, 1)
	return zips[0]
}

// backdate replaces a pod's copies by one that was saved longer ago than the usual retention. No archiver may be running.
func (r *rig) backdate(t *testing.T, record *archive.Record) {
	ctx := t.Context()
	folder, err := bucket.Open(ctx, "file://"+r.Dir)
	require.NoError(t, err)
	stored := store.New(folder, r.Identity, time.Now)
	saved, err := stored.Find(ctx, record.Object())
	require.NoError(t, err)
	draft := stored.NewDraft(record.Object(), &store.MemoryBuffer{})
	for _, log := range saved.Logs {
		object, err := saved.OpenLog(ctx, log)
		require.NoError(t, err)
		packed, err := io.ReadAll(object)
		require.NoError(t, err)
		require.NoError(t, object.Close())
		require.NoError(t, draft.AddLog(ctx, log, io.NewSectionReader(bytes.NewReader(packed), 0, object.Size)))
	}
	contents := store.Contents{Record: saved.Record, Replaces: saved.Replaced, SavedAt: time.Now().Add(-31 * 24 * time.Hour)}
	contents.Manifest, err = saved.Manifest(ctx)
	require.NoError(t, err)
	for _, c := range saved.Copies {
		contents.Replaces = append(contents.Replaces, c.Key.ID)
	}
	old, err := draft.Put(ctx, contents)
	require.NoError(t, err)
	require.NoError(t, stored.Index(ctx, old))
}

func gunzip(packed []byte) (string, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}

// indexFiles returns the paths of the journal's objects and of the listings.
func (r *rig) indexFiles() []string {
	return slices.DeleteFunc(filesIn(r.Root()), func(path string) bool { return !strings.HasSuffix(path, ".tsv.gz") })
}

// indexText returns the rows of all of them.
func (r *rig) indexText() (all string) {
	for _, path := range r.indexFiles() {
		packed, _ := os.ReadFile(path) // It may have been replaced meanwhile.
		text, _ := gunzip(packed)
		all += text
	}
	return all
}

// awaitHistory waits until a namespace's index has these pods and no others.
func (r *rig) awaitHistory(t *testing.T, s *harness.Space, want ...string) {
	t.Helper()
	slices.Sort(want)
	s.Await(func() error {
		result := r.admin(s, "history", "-o", "json")
		if names := slices.Sorted(slices.Values(namesIn(t, result))); !slices.Equal(names, want) {
			return fmt.Errorf("the history has %s, and not %s: %s", names, want, result.Stderr)
		}
		return nil
	})
}

func testReadingWithNoPodlapse(t *testing.T, r *rig, s *harness.Space) {
	pod := s.Create(archiving.Pod(s.Name, "plain"))
	text := bulkyLog(300 << 10)
	r.answer(pod.Name, func(w http.ResponseWriter, r kubelet.LogRequest, _ int32) { r.Answer(w, text) })
	warn(s, pod, "v1", "Pod", "BackOff", "it keeps failing")
	s.AwaitGone(s.Fail(pod))
	want := r.record(s, pod)
	file := r.zipOf(t, want)
	assert.Regexp(t, `/v2/`+r.Identity+`/`+s.Name+`_[-\w]{36}/copies/\w\w/pod_plain_`+string(pod.UID)+`_\d{8}T\d{6}Z_\w{16}\.zip$`, file)

	packed, err := file.ReadFile(firstLog)
	require.NoError(t, err)
	log, err := gunzip(packed)
	require.NoError(t, err)
	assert.Zero(t, strings.Compare(text, log))

	var record archive.Record
	var manifest corev1.Pod
	var events []struct{ Message string }
	for name, into := range map[string]any{"record.json": &record, "manifest.json": &manifest, "events.json": &events} {
		data, err := file.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, into), name)
	}
	want.Expiry = nil // It is worked out for each reader.
	assert.Equal(t, want, &record)
	assert.Equal(t, pod.UID, manifest.UID)
	assert.Equal(t, []struct{ Message string }{{"it keeps failing"}}, events)
}

// One API server stands for both clusters, so that only the identity keeps their namespaces apart.
func TestTwoClustersOnOneBucket(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.Space(t, "true", "delay=0", "archive=all")
	save := func(name string) *corev1.Pod {
		pod := s.Fail(s.Create(archiving.Pod(s.Name, name)))
		s.AwaitGone(pod)
		return pod
	}
	east := r.start("--cluster-id=east")
	theirs := save("of-east")
	require.Zero(t, east.Stop())
	before := filesIn(r.Dir)

	// Its identity starts with the other's.
	other := r.start("--cluster-id=east-2")
	save("of-east-2")
	assert.Equal(t, []string{"of-east-2"}, namesIn(t, r.admin(s, "history", "-A", "-o", "json")))
	assert.Empty(t, namesIn(t, r.admin(s, "history", theirs.Name, "-o", "json")))
	assert.Equal(t, 1, r.admin(s, "logs", theirs.Name).Code)
	assert.Equal(t, "of-east-2/main:1\n", r.admin(s, "grep", "this is", "--count").Stdout)
	assert.Regexp(t, `archive-cluster +ok +this cluster is east-2; 1 other cluster .*: east\n`, r.admin(s, "status").Stdout)
	require.Zero(t, other.Stop())

	other = r.start("--cluster-id=east-2", "--retention=1s")
	require.NoError(t, r.ConfirmRetentions())
	isOwnLedger := func(path string) bool { return strings.Contains(path, "/east-2/ledger/") }
	s.Await(func() error {
		if left := slices.DeleteFunc(filesIn(r.Dir), isOwnLedger); !slices.Equal(left, before) {
			return fmt.Errorf("the bucket has %s, and not %s", left, before)
		}
		return nil
	})
	require.Zero(t, other.Stop())

	r.start("--cluster-id=east")
	assert.Equal(t, []string{theirs.Name}, namesIn(t, r.admin(s, "history", "-o", "json")))
	assert.Equal(t, kubelet.UsualLog(theirs.Name, "main"), r.text(s, theirs))
}
