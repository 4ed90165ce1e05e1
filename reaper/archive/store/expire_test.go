package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
)

// pods answers for the pods that exist, or that cannot be read. All others have gone.
type pods map[types.UID]error

func (p pods) HasPod(_ context.Context, _, _ string, uid types.UID) (bool, error) {
	err, listed := p[uid]
	return listed && err == nil, err
}

func (p pods) HasRun(ctx context.Context, namespace, name string, uid types.UID) (bool, error) {
	return p.HasPod(ctx, namespace, name, uid)
}

func (pods) HasNamespace(context.Context, string, types.UID) (bool, error) { return true, nil }

var tomorrow = time.Now().Add(24 * time.Hour)

func TestExpiryLeavesWhatIsNotOurs(t *testing.T) {
	dir := t.TempDir()
	s := openDir(t, dir)
	r := save(t, s, "ci", 1, 10)
	foreign := []string{"v1/models/weights.bin", "v1/models/v2/pods/a/b/record.json", string(r.Folder()) + "notes.txt", "readme"}
	for _, key := range foreign {
		writeFile(t, dir, key)
	}
	removed, err := s.Expire(t.Context(), tomorrow, pods{})
	require.NoError(t, err)
	assert.Equal(t, 5, removed)
	assert.ElementsMatch(t, foreign, keysIn(t, dir))
}

func TestExpirySkipsNoNamespaceOfALargeArchive(t *testing.T) {
	dir := t.TempDir()
	// By name "ci" comes before "ci-nightly", and by key after it.
	for namespace, n := range map[string]int{"ci": 2100, "ci-nightly": 3} {
		pod := recordOf(namespace, 1)
		for i := range n {
			pod.UID = uidOf(i)
			writeFile(t, dir, pod.IndexKeys()[0])
		}
	}
	_, err := openDir(t, dir).Expire(t.Context(), tomorrow, pods{})
	require.NoError(t, err)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// stubborn refuses to remove some keys.
type stubborn struct {
	bucket
	keeps string
}

func (s stubborn) remove(ctx context.Context, key string) error {
	if strings.Contains(key, s.keeps) {
		return errors.New("the object is locked")
	}
	return s.bucket.remove(ctx, key)
}

func TestExpiryGoesOnPastAFailureAndLeavesThatPodWhole(t *testing.T) {
	dir := t.TempDir()
	s := openDir(t, dir)
	for n := range 5 {
		save(t, s, "ci", n, 10)
	}
	s.bucket = stubborn{s.bucket, "pod-2/" + string(uidOf(2)) + "/record.json"}
	_, err := s.Expire(t.Context(), tomorrow, pods{})
	assert.ErrorContains(t, err, "locked")
	found, err := search(t.Context(), s, "ci")
	require.NoError(t, err)
	require.Len(t, found.Items, 1)
	assert.FileExists(t, filepath.Join(dir, found.Items[0].Folder().Log(archive.Log{Container: "main"})))
}

func TestACopyStaysWhileItsPodExistsOrMay(t *testing.T) {
	s := openDir(t, t.TempDir())
	exists, unknown := save(t, s, "ci", 1, 10), save(t, s, "ci", 2, 10)
	save(t, s, "ci", 3, 10)
	_, err := s.Expire(t.Context(), tomorrow, pods{exists.UID: nil, unknown.UID: errors.New("the API server is down")})
	assert.ErrorContains(t, err, "is down")
	found, err := search(t.Context(), s, "ci")
	require.NoError(t, err)
	assert.ElementsMatch(t, []types.UID{exists.UID, unknown.UID}, []types.UID{found.Items[0].UID, found.Items[1].UID})
	assert.Len(t, found.Items, 2)
}
