package certs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteDirReplacesTheFilesAndKeepsTheKeyPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "certs")
	require.NoError(t, newBundle(t).WriteDir(dir))
	key := filepath.Join(dir, "tls.key")
	require.NoError(t, os.Chmod(key, 0o666))

	bundle := newBundle(t)
	require.NoError(t, bundle.WriteDir(dir))

	assert.Equal(t, map[string][]byte{"ca.crt": bundle.CA, "tls.crt": bundle.Cert, "tls.key": bundle.Key}, readFiles(t, dir))
	info, err := os.Stat(key)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestWriteDirLeavesNoKeyBehindWhenItFails(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "tls.key"), 0o755))

	bundle := newBundle(t)
	require.ErrorContains(t, bundle.WriteDir(dir), "writing tls.key")

	assert.Equal(t, map[string][]byte{"ca.crt": bundle.CA}, readFiles(t, dir))
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		if !entry.IsDir() {
			files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
			require.NoError(t, err)
		}
	}
	return files
}
