package store

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// testdata is a bucket in format 1. Its files never change.
const goldenNamespace = archive.Folder("v1/ci/7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f/")

func findGolden(t *testing.T, q api.Query) *archive.Record {
	q.Limit = 10
	found, err := openDir(t, "testdata").Search(t.Context(), []archive.Folder{goldenNamespace}, q, nil)
	require.NoError(t, err)
	require.Len(t, found.Items, 1, "%+v", q)
	return found.Items[0]
}

func TestFormat1IsFoundEveryWayAndItsLogsAreWhole(t *testing.T) {
	record := findGolden(t, api.Query{Name: "nightly-29471-x7k2p"})
	for _, q := range []api.Query{
		{}, {Outcomes: []string{"failed"}}, {Owner: "job/nightly-29471"}, {Owner: "cronjob/nightly"},
	} {
		assert.Equal(t, record, findGolden(t, q))
	}
	stored := slices.DeleteFunc(record.Logs, func(log archive.Log) bool { return !log.Stored() })
	require.Len(t, stored, 2)
	for _, log := range stored {
		text, err := exec.Command("gunzip", "-c", filepath.Join("testdata", record.Folder().Log(log))).Output()
		require.NoError(t, err)
		assert.Equal(t, log.Digest, fmt.Sprintf("sha256:%x", sha256.Sum256(text)))
	}
}

func TestFormat1IsWrittenAsItWasRead(t *testing.T) {
	files := func(dir string) map[string]string {
		all := map[string]string{}
		for _, key := range keysIn(t, dir) {
			data, err := os.ReadFile(filepath.Join(dir, key))
			require.NoError(t, err)
			if !strings.HasSuffix(key, ".gz") {
				all[key] = string(data)
			}
		}
		return all
	}
	record, golden, dir := findGolden(t, api.Query{}), files("testdata"), t.TempDir()
	s := openDir(t, dir)
	s.clock = func() time.Time { return record.FinishedAt }
	require.NoError(t, s.Add(t.Context(), record, []byte(golden[record.Folder().Manifest()]), nil))
	assert.Equal(t, golden, files(dir))
}

func TestARecordOfALaterFormatIsRefused(t *testing.T) {
	_, err := archive.Decode([]byte(`{"v":2}`))
	assert.ErrorContains(t, err, "version 2")
}
