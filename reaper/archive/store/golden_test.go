package store

import (
	"archive/zip"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/stamp"
)

// The files in testdata/v2 stand for the archives that users have, and are never written again.
// They have a pod, whose row is in a listing, and its Job, whose row is in the journal.

const goldenManifest = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"nightly-29471-x7k2p"}}`

var (
	goldenTexts  = []string{"2026-03-01T12:00:02.000000000Z the second try\n", "2026-03-01T11:59:01.000000000Z the first try\n"}
	goldenEvents = []archive.Event{{Type: "Warning", Reason: "BackOff", Message: "Back-off", Count: 2, FirstAt: noon, LastAt: noon}}
)

func goldenRun() *archive.Record {
	return &archive.Record{
		Version: 1, Kind: "Job.batch", Namespace: "ci", NamespaceUID: "7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f",
		Name: "nightly-29471", UID: uidOf(2), Owners: []stamp.Ref{{Kind: "CronJob.batch", Name: "nightly", UID: uidOf(1)}},
		Outcome: archive.Failed, Cause: "BackoffLimitExceeded", CreatedAt: noon.Add(-time.Minute), FinishedAt: noon.Add(5 * time.Second),
	}
}

func goldenPod() *archive.Record {
	run := goldenRun()
	last, previous := logOf("main", goldenTexts[0]), logOf("main", goldenTexts[1])
	last.Attempt = 2
	last.ExitCode = new(int32(1))
	last.FinishedAt = noon.Add(3 * time.Second)
	previous.Previous = true
	return &archive.Record{
		Version: 1, Namespace: "ci", NamespaceUID: run.NamespaceUID, Name: "nightly-29471-x7k2p",
		UID:    "3d9b6f1a-52c7-4e08-b1a4-9c8d7e6f5a40",
		Labels: map[string]string{"team": "payments"}, Owners: []stamp.Ref{run.Ref(), run.Owners[0]}, Node: "node-1",
		Outcome: archive.Failed, Restarts: 1, CreatedAt: run.CreatedAt, FinishedAt: last.FinishedAt,
		EventCount: 1, Logs: []archive.Log{last, previous},
	}
}

// newGoldenRig works on a copy of the files.
func newGoldenRig(t *testing.T) (_ *rig, dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, archive.Root), os.DirFS("testdata/v2")))
	return newRig(t).onFolder(dir), dir
}

func gunzip(t *testing.T, packed io.Reader) string {
	reader, err := gzip.NewReader(packed)
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(text)
}

func TestFormat2IsStillFound(t *testing.T) {
	r, _ := newGoldenRig(t)
	for _, query := range []api.Query{
		all, {Name: "nightly-29471-x7k2p"}, {Owner: "cronjob/nightly"}, {Outcomes: []string{"failed"}}, {Selector: "team=payments"},
		{Since: goldenPod().FinishedAt, Until: goldenPod().FinishedAt},
	} {
		assert.Equal(t, &api.Records{Items: []*archive.Record{goldenPod()}}, r.search(query).Records(), query)
	}
	for _, query := range []api.Query{all, {Kind: "Job", Name: "nightly-29471"}, {Owner: "cronjob/nightly"}} {
		found, err := search(t.Context(), r.Store, true, query)
		require.NoError(t, err)
		require.Equal(t, &api.Records{Items: []*archive.Record{goldenRun()}}, found.Records(), query)
		assert.Equal(t, []string{"20260301T110000Z_0123456789abcdef"}, found.Items[0].Newest().Header.Replaces)
	}
}

func TestFormat2IsStillRead(t *testing.T) {
	r, _ := newGoldenRig(t)
	pod := r.find(goldenPod())
	for i, packed := range r.texts(pod) {
		assert.Equal(t, goldenTexts[i], gunzip(t, strings.NewReader(packed)))
	}
	manifest, err := pod.Manifest(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, goldenManifest, string(manifest))
	events, err := pod.Events(t.Context())
	require.NoError(t, err)
	assert.Equal(t, goldenEvents, events)
	end := merge.End{Finished: true, ResourceVersion: "812"}
	assert.Equal(t, Header{Version: 2, SavedAt: noon.Add(time.Hour), End: end}, pod.Newest().Header)
}

func TestFormat2StillExpires(t *testing.T) {
	r, dir := newGoldenRig(t)
	assert.Zero(t, r.expireAfter(retention))
	assert.Equal(t, 2, r.expireAfter(time.Minute))
	r.setting.IsGone = true
	r.expireAfter(0)
	r.expireAfter(leftoverAge)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func onlyFile(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func TestFormat2CanBeReadWithPlainZipAndGzip(t *testing.T) {
	path := onlyFile(t, "testdata/v2/test/ci_*/copies/*/pod_nightly-29471-x7k2p_*.zip")
	files, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer files.Close()
	open := func(name string) io.Reader {
		file, err := files.Open(name)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, file.Close()) })
		return file
	}
	texts := []string{gunzip(t, open("logs/main.2.log.gz")), gunzip(t, open("logs/main.1.log.gz"))}
	assert.Equal(t, goldenTexts, texts)
	for _, name := range []string{"copy.json", "record.json", "manifest.json", "events.json"} {
		assert.NoError(t, json.NewDecoder(open(name)).Decode(new(any)), name)
	}

	listing, err := os.Open(onlyFile(t, "testdata/v2/test/ci_*/listings/2026-03-01_*.tsv.gz"))
	require.NoError(t, err)
	defer listing.Close()
	header, line, _ := strings.Cut(gunzip(t, listing), "\n")
	assert.True(t, strings.HasPrefix(header, "podlapse-listing\t2\t"), header)
	fields := strings.Split(line, "\t")
	assert.Equal(t, path, "testdata/v2/test/"+fields[0])
	record, err := io.ReadAll(open("record.json"))
	require.NoError(t, err)
	assert.JSONEq(t, string(record), fields[len(fields)-1])
}

// The files in testdata/v2-tended have four failed pods, of which the first is erased and the next two are held, and a retention.
func TestLedgersAndTombstonesAreStillRead(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, archive.Root), os.DirFS("testdata/v2-tended")))
	r := newRig(t).onFolder(dir)
	assert.Equal(t, stamp.Retention{Succeeded: stamp.After(retention), Failed: stamp.After(3 * retention)}, r.terms().Applied())
	assert.Equal(t, stamp.Hold{Until: noon.Add(365 * day)}, r.terms().Ledger.HoldOn(podOf("ci", 2)).Hold)
	assert.Equal(t, forever, r.terms().Ledger.HoldOn(podOf("ci", 3)).Hold)

	tombstone, err := r.FindTombstone(t.Context(), podOf("ci", 1).Object(), noon)
	require.NoError(t, err)
	assert.Equal(t, &archive.Erasure{By: "ada", At: noon.Add(time.Hour + time.Minute)}, tombstone.Record.Erased)
	sums, err := r.Sums(t.Context(), []archive.Namespace{ci})
	require.NoError(t, err)
	assert.Equal(t, Sum{Copies: 3, Bytes: r.storedBytes(), Oldest: podOf("ci", 2).FinishedAt}, sums[ci])

	assert.Zero(t, r.expireAfter(2*retention))
	r.expireAfter(2 * retention)
	assert.Equal(t, []string{"pod-3", "pod-2"}, r.names())
}

var goldenEnv = &archive.EnvDigests{Key: "5c1f0b7a9d3e2468", Values: map[string]string{"main/GIT_SHA": "0f1e2d3c4b5a6978"}}

func goldenQuotedPod() *archive.Record {
	pod := goldenPod()
	pod.Logs = []archive.Log{logOf("step-0", goldenTexts[0]), logOf("step-1", goldenTexts[1])}
	pod.Signature = "ab480e1e3c"
	pod.FailingLine = &archive.FailingLine{Line: archive.Line{Number: 1, Text: "the first try"}, Attempt: 1}
	return pod
}

// The files in testdata/v2-quoted have one pod.
func TestFailingLinesAndEnvDigestsAreStillRead(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, archive.Root), os.DirFS("testdata/v2-quoted")))
	r := newRig(t).onFolder(dir)
	assert.Equal(t, []*archive.Record{goldenQuotedPod()}, r.scan(false))
	saved := r.find(goldenQuotedPod())
	assert.Equal(t, goldenQuotedPod(), saved.Record)
	env, err := saved.Env(t.Context())
	require.NoError(t, err)
	assert.Equal(t, goldenEnv, env)
}
