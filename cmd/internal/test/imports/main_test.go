package imports

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	// A test that opens a bucket itself must ask no metadata address either.
	for _, variable := range archiving.S3Env() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(harness.MainWithOwnClusters(m))
}

// golden returns the files of the buckets that some releases wrote, by their keys.
func golden(t *testing.T, releases ...string) map[string]string {
	files := map[string]string{}
	for _, release := range releases {
		dir := os.DirFS(filepath.Join("../../../../reaper/archiver/importer/testdata", release))
		require.NoError(t, fs.WalkDir(dir, ".", func(key string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(dir, key)
			files[key] = string(data)
			return err
		}))
	}
	return files
}
