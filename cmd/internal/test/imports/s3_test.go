package imports

import (
	"archive/zip"
	"context"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/importer"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/stamp"
)

// goldenCluster has the namespaces of the golden buckets. Its time is ahead, so that no source counts as just written.
type goldenCluster struct{}

func (goldenCluster) Now(context.Context) (time.Time, error) { return time.Now().Add(time.Hour), nil }

func (goldenCluster) UIDs(context.Context, string, stamp.Kind) (sets.Set[types.UID], error) {
	return nil, nil
}

func (goldenCluster) Namespace(_ context.Context, name string) (*corev1.Namespace, error) {
	uids := map[string]types.UID{"ci": "7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f", "batch": "5b1e8c70-9d24-4f6a-a3c1-2e7d4b9f0c68"}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: uids[name]}}, nil
}

func filesIn(t *testing.T, b bucket.Bucket, folder string) map[string]string {
	files := map[string]string{}
	require.NoError(t, b.Walk(t.Context(), folder, func(object bucket.Listed) {
		data, _, err := bucket.ReadBytes(t.Context(), b, object.Key, 0, 1<<20)
		require.NoError(t, err)
		files[object.Key] = string(data)
	}))
	return files
}

// runUntil imports into a place until the importer has a status.
func runUntil(t *testing.T, want api.Import, place bucket.Bucket, isDone func() bool, sources ...importer.Source) {
	space, err := scratch.New(t.TempDir(), 1<<30)
	require.NoError(t, err)
	i := importer.New(importer.Config{
		Store: store.New(place, "cluster", time.Now), Place: place, Sources: sources, Cluster: goldenCluster{},
		Settings:              store.OneRetention(stamp.Never()),
		MayHaveEarlierReplica: func() bool { return false }, Scratch: space, Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler),
		Failed: func(what string, err error) { t.Errorf("%s: %v", what, err) },
	})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { i.Run(ctx) })
	defer running.Wait()
	defer stop()
	require.Eventually(t, func() bool { return slices.Contains(i.Imports(), want) && isDone() }, harness.Patience, 50*time.Millisecond)
}

// assertHas reads with a standard zip reader, and finds each file of each pod and run byte for byte.
func assertHas(t *testing.T, place bucket.Bucket, old map[string]string) {
	want, got := map[string][]string{}, map[string][]string{}
	for key, data := range old {
		if strings.HasSuffix(key, ".json") || strings.HasSuffix(key, ".log.gz") {
			uid := path.Base(path.Dir(key))
			want[uid] = append(want[uid], data)
		}
	}
	for key, data := range filesIn(t, place, "v2/") {
		if !strings.HasSuffix(key, ".zip") {
			continue
		}
		uid := strings.Split(path.Base(key), "_")[2]
		zipped, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
		require.NoError(t, err)
		for _, file := range zipped.File {
			content, err := fs.ReadFile(zipped, file.Name)
			require.NoError(t, err)
			if file.Name != "copy.json" {
				got[uid] = append(got[uid], string(content))
			}
		}
	}
	require.Len(t, got, len(want))
	for uid := range want {
		assert.ElementsMatch(t, want[uid], got[uid], uid)
	}
}

func TestTheGoldenBucketsOnS3(t *testing.T) {
	t.Parallel()
	server, stopS3, err := archiving.StartS3(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stopS3()) })
	address := func(path string) string {
		return strings.TrimPrefix(archiving.S3Flag(server.String(), path), "--bucket=")
	}
	open := func(path string) bucket.Bucket {
		b, err := bucket.Open(t.Context(), address(path))
		require.NoError(t, err)
		return b
	}
	root, old := open(""), golden(t, "9aca99d", "d8bee4b")
	for key, data := range old {
		require.NoError(t, bucket.PutBytes(t.Context(), root, key, []byte(data)))
	}
	copyRoot := func(t *testing.T, path string) {
		before := filesIn(t, root, "v")
		source := importer.OpenSource(t.Context(), address(""), address(path))
		runUntil(t, api.Import{Source: "s3://logs", Imported: 3}, open(path), func() bool { return true }, source)
		assertHas(t, open(path), old)
		assert.Equal(t, before, filesIn(t, root, "v"))
	}

	t.Run("format 1 at the root is copied to a path", func(t *testing.T) { copyRoot(t, "/a") })
	t.Run("format 1 in its own place is moved", func(t *testing.T) {
		runUntil(t, api.Import{Imported: 3}, root, func() bool {
			left := 0
			return root.Walk(t.Context(), "v1/", func(bucket.Listed) { left++ }) == nil && left == 0
		})
		assertHas(t, root, old)
	})
	t.Run("format 2 is copied", func(t *testing.T) { copyRoot(t, "/b") })
}
