package archive

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// formerArchives has one of each release that wrote format 1.
const formerArchives = "../../../../reaper/archiver/importer/testdata/"

// awaitImport waits until status says that one is done.
func (r *rig) awaitImport(s *harness.Space) {
	done := regexp.MustCompile(`archive-import +ok +from .*: done`)
	s.Await(func() error {
		if status := r.admin(s, "status").Stdout; !done.MatchString(status) {
			return fmt.Errorf("the status is:\n%s", status)
		}
		return nil
	})
}

func TestTheHistoryOutlastsAnUpgradeAndAMove(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.Space(t, "true", "delay=0", "archive=finished")
	for _, release := range []string{"9aca99d", "d8bee4b"} {
		require.NoError(t, os.CopyFS(r.Dir, os.DirFS(formerArchives+release)))
	}
	// What was written in the last minute would stay for that long.
	earlier := time.Now().Add(-time.Hour)
	for _, path := range filesIn(r.Dir) {
		require.NoError(t, os.Chtimes(path, earlier, earlier))
	}
	texts := map[string]string{}
	for args, file := range map[string]string{
		"-n ci nightly-29471-x7k2p":               "ci/*/pods/*/*/main.log.gz",
		"-n ci nightly-29471-x7k2p --previous":    "ci/*/pods/*/*/main.previous.log.gz",
		"-n batch report-29472-q4m8z":             "batch/*/pods/*/*/main.log.gz",
		"-n batch report-29472-q4m8z --previous":  "batch/*/pods/*/*/main.previous.log.gz",
		"-n batch report-29472-q4m8z --attempt=1": "batch/*/pods/*/*/main.attempt-1.log.gz",
	} {
		paths, _ := filepath.Glob(filepath.Join(r.Dir, "v1", file))
		require.Len(t, paths, 1)
		packed, err := os.ReadFile(paths[0])
		require.NoError(t, err)
		texts[args], err = gunzip(packed)
		require.NoError(t, err)
	}
	read := func(line string) harness.Result { return r.Read(r.Kubeconfig, strings.Fields(line)...) }
	assertHistory := func(t *testing.T, more ...string) {
		for args, text := range texts {
			result := read("logs --timestamps " + args)
			assert.Zero(t, strings.Compare(text, result.Stdout), "%s: %s", args, result.Stderr)
		}
		assert.ElementsMatch(t, append(more, "nightly-29471-x7k2p", "report-29472-q4m8z"), namesIn(t, read("history -A -o json")))
		assert.Equal(t, []string{"report-29472"}, namesIn(t, read("history --runs -n batch -o json")))
		assert.Contains(t, read("explain -n batch job/report-29472").Stdout, "BackoffLimitExceeded")
	}

	archiver := r.start()
	t.Run("format 1 on a volume is moved", func(t *testing.T) {
		r.awaitImport(s)
		assertHistory(t)
		assert.NoDirExists(t, filepath.Join(r.Dir, "v1"))
	})

	t.Run("another place is copied, with the copy of a marked pod whose node no longer has its log", func(t *testing.T) {
		held := heldAndMarked(s, "held")
		archiver.Stop()
		before := filesIn(r.Dir)
		r.Logs.Misbehave(kubelet.Faults{Down: true})
		r.start("--bucket=file://"+t.TempDir(), "--import-from=file://"+r.Dir)
		r.awaitImport(s)
		assertHistory(t, held.Name)
		release(s, held)
		s.AwaitGone(held)
		assert.Equal(t, kubelet.UsualLog(held.Name, "main"), r.text(s, held))
		assert.Equal(t, before, filesIn(r.Dir))
	})
}
