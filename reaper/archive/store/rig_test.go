package store

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

func openDir(t *testing.T, dir string) *Store {
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	s, err := Open(t.Context(), "file://"+dir)
	require.NoError(t, err)
	return s
}

func uidOf(n int) types.UID { return types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012x", n)) }

func recordOf(namespace string, n int) *archive.Record {
	return &archive.Record{
		Version: archive.Version, Namespace: namespace, NamespaceUID: uidOf(0), Name: fmt.Sprint("pod-", n), UID: uidOf(n),
		Outcome: "Failed", FinishedAt: time.Now().UTC().Truncate(time.Second), Owners: []stamp.Ref{{Kind: "Job.batch", Name: "job"}},
	}
}

func save(t *testing.T, s *Store, namespace string, n, logBytes int) *archive.Record {
	r := recordOf(namespace, n)
	require.NoError(t, s.AddLog(t.Context(), r.Folder(), archive.Log{Container: "main"}, sectionOf(make([]byte, logBytes))))
	require.NoError(t, s.Add(t.Context(), r, []byte("{}"), nil))
	return r
}

func search(ctx context.Context, s *Store, namespace string) (*api.Records, error) {
	return s.Search(ctx, []archive.Folder{archive.NamespaceFolder(namespace, uidOf(0))}, api.Query{Limit: 500}, nil)
}

// keysIn returns the files in a folder, by key.
func keysIn(t *testing.T, dir string) (keys []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys = append(keys, key)
		}
		return err
	}))
	return keys
}

func writeFile(t *testing.T, dir, key string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, key), nil, 0o600))
}
