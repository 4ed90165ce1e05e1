package archive

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

// bulkyLog does not compress to less than half of about 2n bytes.
func bulkyLog(n int) string {
	var text strings.Builder
	for line := make([]byte, 500); text.Len() < 2*n; text.WriteString(hex.EncodeToString(line) + "\n") {
		_, _ = rand.Read(line) // It never fails.
	}
	return kubelet.Timestamped(text.String())
}

func filesIn(dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // Files may go meanwhile.
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func TestAFolderAsTheBucket(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s, log := r.Space(t, "true", "delay=0", "archive=all"), bulkyLog(1<<20)

	t.Run("a save that was killed halfway is never served, and is done again", func(t *testing.T) {
		first := r.start()
		killed := make(chan struct{})
		r.answer("halfway", func(w http.ResponseWriter, r kubelet.LogRequest, try int32) {
			if r.Answer(w, log); try == 1 && !r.Tail {
				flush(w)
				<-killed
			}
		})
		pod := s.Fail(s.Create(archiving.Pod(s.Name, "halfway")))
		awaitMetric(s, first, "podlapse_archive_spool_bytes", 1<<20)
		assert.Empty(t, namesIn(t, r.admin(s, "history", "halfway", "-o", "json")))
		first.Kill()
		close(killed)
		s.Stay(pod)
		defer r.start().Stop()
		s.AwaitGone(pod)
		assert.Equal(t, log, r.admin(s, "logs", "halfway", "--timestamps").Stdout)
	})

	t.Run("with no room to write the pod waits", func(t *testing.T) {
		r.answer("no-room", func(w http.ResponseWriter, r kubelet.LogRequest, _ int32) { r.Answer(w, log) })
		// A limit on the size of files fails a write in the middle, as a full disk does, and needs no root.
		cmd := r.Command("--retry-for=1ms")
		cmd.Args = append([]string{"bash", "-c", `ulimit -f 256; exec -a podlapse-archiver "$0" "$@"`, cmd.Path}, cmd.Args[1:]...)
		cmd.Path = "/bin/bash"
		cramped, err := r.StartCommand(t.Context(), cmd)
		require.NoError(t, err)
		pod := s.Fail(s.Create(archiving.Pod(s.Name, "no-room")))
		kept := r.record(s, pod).Logs[0]
		assert.Equal(t, archive.Partial, kept.State)
		assert.Contains(t, kept.Cause, "write to the scratch space")
		s.Stay(pod)
		cramped.Stop()
		defer r.start().Stop()
		s.AwaitGone(pod)
		assert.Equal(t, log, r.admin(s, "logs", "no-room", "--timestamps").Stdout)
	})

	t.Run("retention takes old pods and what a kill left, and only the ledger stays", func(t *testing.T) {
		usual := r.start()
		halfway := records(t, r.admin(s, "history", "halfway", "-o", "json"))[0]
		usual.Stop()
		file := string(r.zipOf(t, halfway))
		r.backdate(t, halfway)
		old := time.Now().Add(-31 * 24 * time.Hour)
		unnamedLog := filepath.Join(r.Root(), halfway.Object().Prefix()+"0123456789abcdef.log.gz")
		for _, leftover := range []string{file + ".17f3a2.tmp", unnamedLog, r.Root() + "/journal/20260101T000000Z_1.tsv.gz.17f3a2.tmp"} {
			require.NoError(t, errors.Join(os.WriteFile(leftover, nil, 0o600), os.Chtimes(leftover, old, old)))
		}
		usual = r.start()
		s.Await(func() error {
			if left := strings.Join(filesIn(r.Dir), " "); strings.Contains(left, "halfway") || strings.Contains(left, ".tmp") {
				return fmt.Errorf("%s are left", left)
			}
			return nil
		})
		r.awaitHistory(t, s, "no-room")
		assert.Equal(t, log, r.admin(s, "logs", "no-room", "--timestamps").Stdout)
		usual.Stop()
		r.start("--retention=1s")
		require.NoError(t, r.ConfirmRetentions())
		s.Await(func() error {
			if left, err := os.ReadDir(r.Root()); len(left) != 1 || left[0].Name() != "ledger" {
				return errors.Join(fmt.Errorf("%s are left", filesIn(r.Dir)), err)
			}
			return nil
		})
	})
}
