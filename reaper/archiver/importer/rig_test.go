package importer

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "gocloud.dev/blob/memblob"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	identity  = "this-cluster"
	retention = 30 * 24 * time.Hour
)

// The namespaces of the golden buckets, whose files never change. Each is named for the release whose store wrote it.
var (
	ci    = archive.Namespace{Name: "ci", UID: "7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f"}
	batch = archive.Namespace{Name: "batch", UID: "5b1e8c70-9d24-4f6a-a3c1-2e7d4b9f0c68"}
)

// files has objects by their keys.
type files map[string]string

func golden(t testing.TB) files {
	all := files{}
	for _, release := range []string{"9aca99d", "d8bee4b"} {
		maps.Copy(all, filesIn(t, openDir(t, filepath.Join("testdata", release)), ""))
	}
	return all
}

func openDir(t testing.TB, dir string) bucket.Bucket {
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	return open(t, (&url.URL{Scheme: "file", Path: dir}).String())
}

func open(t testing.TB, address string) bucket.Bucket {
	b, err := bucket.Open(t.Context(), address)
	require.NoError(t, err)
	return b
}

func filesIn(t testing.TB, b bucket.Bucket, folder string) files {
	all := files{}
	require.NoError(t, b.Walk(t.Context(), folder, func(object bucket.Listed) {
		data, _, err := bucket.ReadBytes(t.Context(), b, object.Key, 0, 1<<30)
		require.NoError(t, err)
		all[object.Key] = string(data)
	}))
	return all
}

func (f files) putIn(t testing.TB, b bucket.Bucket) files {
	for key, data := range f {
		require.NoError(t, bucket.PutBytes(t.Context(), b, key, []byte(data)))
	}
	return f
}

// with returns those whose keys have a part.
func (f files) with(part string) files {
	some := maps.Clone(f)
	maps.DeleteFunc(some, func(key, _ string) bool { return !strings.Contains(key, part) })
	return some
}

func (f files) without(part string) files {
	some := maps.Clone(f)
	maps.DeleteFunc(some, func(key, _ string) bool { return strings.Contains(key, part) })
	return some
}

func uidOf(n int) types.UID { return types.UID(fmt.Sprintf("%08x-0000-4000-8000-000000000000", n)) }

func objectOf(n int) archive.Object {
	return archive.Object{Namespace: ci.Name, NamespaceUID: ci.UID, Name: fmt.Sprint("pod-", n), UID: uidOf(n)}
}

func folderOf(n int) string { return fmt.Sprintf("v1/ci/%s/pods/pod-%d/%s/", ci.UID, n, uidOf(n)) }

// packed does not compress, so that a text can make a large log.
func packed(text string) string {
	var gzipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&gzipped, gzip.NoCompression)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return gzipped.String()
}

// oldPod is a Job's pod in format 1.
func oldPod(n int, text string) files {
	finishedAt := time.Date(2026, 3, 1, 12, 0, 3, 0, time.UTC)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
	record, _ := json.Marshal(archive.Record{
		Version: 1, Namespace: ci.Name, NamespaceUID: ci.UID, Name: objectOf(n).Name, UID: uidOf(n),
		Owners: []stamp.Ref{{Kind: "Job.batch", Name: "work", UID: uidOf(0)}}, Outcome: archive.Succeeded, FinishedAt: finishedAt,
		Logs: []archive.Log{{Container: "main", Attempt: 1, State: archive.Saved, Size: int64(len(text)), Digest: digest}},
	})
	pointer := "20260301T120003Z_Succeeded_" + string(uidOf(n))
	return files{
		folderOf(n) + "record.json":   string(record),
		folderOf(n) + "manifest.json": `{"kind":"Pod","status":{"phase":"Succeeded"}}`,
		folderOf(n) + "main.log.gz":   packed(text),

		"v1/ci/" + string(ci.UID) + "/finished/2026-03-01/12/" + pointer: objectOf(n).Name,
		"v1/ci/" + string(ci.UID) + "/owners/job/work/" + pointer:        objectOf(n).Name,
	}
}

func oldPods(count int) files {
	all := files{}
	for n := 1; n <= count; n++ {
		maps.Copy(all, oldPod(n, fmt.Sprintln("line of", n)))
	}
	return all
}

// largePod has a log that is an object of its own in format 2.
func largePod(n int) files { return oldPod(n, strings.Repeat("a long line\n", 750_000)) }

type fakeCluster struct {
	// ahead is how far its time is past that of the buckets.
	ahead      time.Duration
	namespaces []archive.Namespace
	existing   sets.Set[types.UID]
	listFault  error
}

func (c *fakeCluster) Now(context.Context) (time.Time, error) { return time.Now().Add(c.ahead), nil }

func (c *fakeCluster) UIDs(context.Context, string, stamp.Kind) (sets.Set[types.UID], error) {
	return c.existing, c.listFault
}

func (c *fakeCluster) Namespace(_ context.Context, name string) (*corev1.Namespace, error) {
	for _, namespace := range c.namespaces {
		if namespace.Name == name {
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: namespace.UID}}, nil
		}
	}
	return nil, nil
}

// rig is an archive's place in a cluster.
type rig struct {
	t     testing.TB
	place bucket.Bucket
	// dir is empty for a cloud's bucket.
	dir               string
	cluster           *fakeCluster
	hasEarlierReplica atomic.Bool
}

func newRig(t testing.TB, place bucket.Bucket) *rig {
	return &rig{t: t, place: place, cluster: &fakeCluster{ahead: time.Hour, namespaces: []archive.Namespace{ci, batch}}}
}

func onVolume(t testing.TB) *rig {
	dir := t.TempDir()
	r := newRig(t, roomy{openDir(t, dir)})
	r.dir = dir
	return r
}

func onCloud(t testing.TB) *rig { return newRig(t, open(t, "mem://")) }

func eachPlace(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("volume", func(t *testing.T) { test(t, onVolume(t)) })
	t.Run("cloud", func(t *testing.T) { test(t, onCloud(t)) })
}

// roomy keeps the machine's free space out of a test.
type roomy struct{ bucket.Bucket }

func (roomy) Space() (*bucket.Space, error) {
	return &bucket.Space{Bytes: 1 << 40, FreeBytes: 1 << 40}, nil
}

// start is a new process, which reaches the place through a bucket.
func (r *rig) start(through bucket.Bucket, sources ...Source) *Importer {
	space, err := scratch.New(r.t.TempDir(), 1<<30)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.Zero(r.t, space.Used()) })
	return New(Config{
		Store: store.New(through, identity, time.Now), Place: bucket.Under(through, ""), Sources: sources, Cluster: r.cluster,
		Settings: store.OneRetention(stamp.After(retention)), MayHaveEarlierReplica: r.hasEarlierReplica.Load, Scratch: space,
		Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler), Failed: func(string, error) {},
	})
}

// once makes one pass through each source.
func (r *rig) once(i *Importer) (err error) {
	for _, j := range i.jobs {
		_, passErr := j.runPass(r.t.Context())
		err = errors.Join(err, passErr)
	}
	return err
}

func (r *rig) importAll(sources ...Source) []api.Import {
	i := r.start(r.place, sources...)
	require.NoError(r.t, r.once(i))
	return i.Imports()
}

func (r *rig) store() *store.Store { return store.New(r.place, identity, time.Now) }

func (r *rig) format1() files { return filesIn(r.t, r.place, "v1/") }

// indexed returns what a query with no name finds.
func (r *rig) indexed() map[types.UID]*store.Saved {
	byUID := map[types.UID]*store.Saved{}
	for _, runs := range []bool{false, true} {
		selection := store.Selection{Namespaces: []archive.Namespace{ci, batch}, Runs: runs, Query: api.Query{Limit: api.MaxLimit}}
		found, err := r.store().Search(r.t.Context(), selection, 1<<30)
		require.NoError(r.t, err)
		for _, saved := range found.Items {
			byUID[saved.UID] = saved
		}
	}
	return byUID
}

// requireHas checks that the archive has one copy of each pod and run of some files, with each file byte for byte, and no other.
func (r *rig) requireHas(want files) {
	t := r.t
	indexed := r.indexed()
	records := want.with("/record.json")
	require.Len(t, indexed, len(records))
	copies := filesIn(t, r.place, archive.Root+identity+"/").with(archive.CopySuffix)
	require.Len(t, slices.Sorted(maps.Keys(copies)), len(records))
	for key := range records {
		folder := path.Dir(key) + "/"
		saved := indexed[types.UID(path.Base(folder))]
		require.NotNil(t, saved, key)
		assert.True(t, maps.Equal(want.with(folder).without("/alive"), asFormat1(t, saved, folder)), "%s differs", folder)
	}
}

func asFormat1(t testing.TB, saved *store.Saved, folder string) files {
	record, err := json.Marshal(saved.Record)
	require.NoError(t, err)
	manifest, err := saved.Manifest(t.Context())
	require.NoError(t, err)
	got := files{folder + "record.json": string(record), folder + "manifest.json": string(manifest)}
	events, err := saved.Events(t.Context())
	require.NoError(t, err)
	if len(events) > 0 {
		data, err := json.Marshal(events)
		require.NoError(t, err)
		got[folder+"events.json"] = string(data)
	}
	for _, log := range storedLogs(saved.Record) {
		name := log.Container
		switch {
		case log.Earlier:
			name += fmt.Sprint(".attempt-", log.Attempt)
		case log.Previous:
			name += ".previous"
		}
		object, err := saved.OpenLog(t.Context(), log)
		require.NoError(t, err)
		data, err := io.ReadAll(object)
		require.NoError(t, errors.Join(err, object.Close()))
		got[folder+name+".log.gz"] = string(data)
	}
	return got
}

func (r *rig) requireNoFormat1() {
	require.Empty(r.t, r.format1())
	if r.dir != "" {
		_, err := os.Stat(filepath.Join(r.dir, "v1"))
		require.ErrorIs(r.t, err, fs.ErrNotExist)
	}
}

// date sets when some files of a volume were written.
func (r *rig) date(some files, at time.Time) {
	for key := range some {
		require.NoError(r.t, os.Chtimes(filepath.Join(r.dir, key), at, at))
	}
}

// hooked asks a function before each request.
type hooked struct {
	bucket.Bucket
	before func(method, key string) error
}

func (h hooked) Put(ctx context.Context, key string, content *io.SectionReader) error {
	if err := h.before("put", key); err != nil {
		return err
	}
	if err := h.Bucket.Put(ctx, key, content); err != nil {
		return err
	}
	return h.before("answer", key)
}

func (h hooked) Read(ctx context.Context, key string, offset, length int64) (*bucket.Part, error) {
	if err := h.before("read", key); err != nil {
		return nil, err
	}
	return h.Bucket.Read(ctx, key, offset, length)
}

func (h hooked) Remove(ctx context.Context, key string) error {
	if err := h.before("remove", key); err != nil {
		return err
	}
	return h.Bucket.Remove(ctx, key)
}

func (h hooked) List(ctx context.Context, prefix string, visit func(string)) error {
	if err := h.before("list", prefix); err != nil {
		return err
	}
	return h.Bucket.List(ctx, prefix, visit)
}

func (h hooked) Walk(ctx context.Context, folder string, visit func(bucket.Listed)) error {
	if err := h.before("list", folder); err != nil {
		return err
	}
	return h.Bucket.Walk(ctx, folder, visit)
}

func (h hooked) Prune(emptied sets.Set[string]) {
	if h.before("prune", "") == nil {
		h.Bucket.Prune(emptied)
	}
}
