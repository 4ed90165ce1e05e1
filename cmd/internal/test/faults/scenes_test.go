package faults

import (
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

// TestArchiveFaults has the faults that need a certain order of events, which a random workload would seldom bring.
func TestArchiveFaults(t *testing.T) {
	t.Parallel()
	own := newSite(t)
	for _, c := range []struct {
		name string
		play func(*scene)
	}{
		{"kill-before-the-index", killBetweenCopyAndIndex},
		{"expiry-races-a-save", raceExpiryWithSaves},
		{"clock-ahead", func(s *scene) { runWithWrongClock(s, -48*time.Hour) }},
		{"clock-behind", func(s *scene) { runWithWrongClock(s, 48*time.Hour) }},
		{"second-cluster", shareBucketWithSecondCluster},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := own.scene(t, c.name, t.TempDir())
			c.play(s)
			// The next scene's archiver would save these again.
			s.archiver.Kill()
			require.NoError(t, s.Client.BatchV1().Jobs(s.namespace).DeleteCollection(t.Context(), inBackground, metav1.ListOptions{}))
			require.NoError(t, s.Client.CoreV1().Pods(s.namespace).DeleteCollection(t.Context(), inBackground, metav1.ListOptions{}))
		})
	}
}

var inBackground = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}

func killBetweenCopyAndIndex(s *scene) {
	s.start()
	first := s.save("first")
	s.archiver.Kill()
	mend := blockJournal(s.t, s.bucket)
	s.start()
	waits, goes, job := s.finish("waits"), s.finish("goes"), s.finishJob("job")
	s.awaitEach("copied", s.hasCopy, podSubject(waits), podSubject(goes), job)
	s.archiver.Kill()
	s.remove(goes)

	// The next archiver finds the copies, and still cannot index them.
	s.start()
	s.awaitEach("tried twice", func(of subject) bool {
		return s.isMarked(of) || strings.Count(s.archiver.Log(), of.name+`"`) >= 2
	}, podSubject(waits), job)
	assert.False(s.t, s.isMarked(podSubject(waits)), "a pod that the index lacks was marked")
	assert.False(s.t, s.isMarked(job), "a run that the index lacks was marked")
	s.archiver.Kill()

	mend()
	require.Error(s.t, checkIndex(s.bucket, podSubject(goes)))
	s.start()
	s.awaitEach("marked", s.isMarked, podSubject(waits), job)
	s.await(func() error { return checkIndex(s.bucket, job) })
	s.assertHasOnly(first, waits, goes)
}

// holdList keeps back the replies to lists of a namespace's pods, so that they are old when they arrive.
func holdList(namespace string, under proxy.Fault, isHeld *atomic.Bool, released <-chan struct{}) proxy.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet || r.URL.Path != "/api/v1/namespaces/"+namespace+"/pods" {
			under(w, r, next)
			return
		}
		reply := httptest.NewRecorder()
		under(reply, r, next)
		isHeld.Store(true)
		<-released
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // The archiver may have been killed.
	}
}

func raceExpiryWithSaves(s *scene) {
	s.start()
	old, stays, again := s.remove(s.save("build")), s.save("stays"), s.save("again")

	var isHeld atomic.Bool
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	s.restartUnder(holdList(s.namespace, serverAhead(2*retention), &isHeld, released))
	s.awaitEach("being judged", func(subject) bool { return isHeld.Load() }, podSubject(old))

	// Expiry has read its rows, and is about to hear of a namespace that lacks the first two of these. One has the old pod's folder.
	successor, brief := s.save("build"), s.remove(s.save("brief"))
	unmark := []byte(`{"metadata":{"annotations":{"podlapse.io/archived":null}}}`)
	pods := s.Client.CoreV1().Pods(s.namespace)
	require.NoError(s.t, errorOf(pods.Patch(s.t.Context(), again.Name, types.MergePatchType, unmark, metav1.PatchOptions{})))
	s.awaitEach("marked again", s.isMarked, podSubject(again))
	s.remove(again)
	require.True(s.t, s.hasCopy(podSubject(old)))
	release()
	s.awaitExpiry(old)
	s.assertHasOnly(stays, again, successor, brief)

	// A pod that was there when its retention ended gets another from when it has gone.
	s.remove(stays)
	s.restartUnder(serverAhead(4 * retention))
	s.awaitExpiry(brief)
	assert.True(s.t, s.hasCopy(podSubject(stays)))
	s.restartUnder(serverAhead(6 * retention))
	s.awaitExpiry(stays)
	s.assertHasOnly(successor)
}

// runWithWrongClock takes how far the API server's clock is ahead of that of the archiver, and so of its volume.
func runWithWrongClock(s *scene, ahead time.Duration) {
	s.restartUnder(serverAhead(ahead - 2*retention))
	old := s.remove(s.save("old"))
	s.proxy.Inject(serverAhead(ahead))
	young := s.remove(s.save("young"))
	s.archiver.Kill()
	copies := readCopies(s.bucket, podSubject(young))
	require.Len(s.t, copies, 1)
	assert.WithinDuration(s.t, copies[0].writtenAt.Add(ahead), copies[0].SavedAt, time.Minute)

	// One archiver was killed before an index. Another has written a large log, and not yet the copy that names it.
	mend := blockJournal(s.t, s.bucket)
	s.start()
	orphan := s.finish("unindexed")
	s.awaitEach("copied", s.hasCopy, podSubject(orphan))
	s.archiver.Kill()
	s.remove(orphan)
	mend()
	start := strings.TrimSuffix(copies[0].path, copies[0].id+".zip")
	inFlight, leftover := start+"0000000000000001.log.gz", start+"0000000000000002.log.gz"
	writeFile(s.t, inFlight, nil)
	writeFile(s.t, leftover, nil)
	require.NoError(s.t, os.Chtimes(leftover, time.Time{}, time.Now().Add(-30*24*time.Hour)))

	s.start()
	// The sweep, which indexes the orphan, comes after the expiry.
	s.assertHasOnly(orphan, young)
	assert.False(s.t, s.hasCopy(podSubject(old)))
	assert.NoFileExists(s.t, leftover)
	assert.FileExists(s.t, inFlight)
}

func shareBucketWithSecondCluster(s *scene) {
	other := newSite(s.t).scene(s.t, s.namespace, s.bucket)
	s.start()
	other.start()
	ours, theirs := s.remove(s.save("build")), other.remove(other.save("build"))
	s.assertHasOnly(ours)
	other.assertHasOnly(theirs)
	assert.Equal(s.t, []types.UID{theirs.UID}, other.history("-A"))
	logs := other.Read(other.Kubeconfig, "logs", "-n", s.namespace, ours.Name, "--uid", string(ours.UID))
	assert.NotZero(s.t, logs.Code)
	assert.Empty(s.t, logs.Stdout)

	system, err := s.Client.CoreV1().Namespaces().Get(s.t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	require.NoError(s.t, err)
	s.archiver.Kill()
	before := filesUnder(s.t, filepath.Join(s.bucket, "v2", string(system.UID)))
	require.NotEmpty(s.t, before)
	other.restartUnder(serverAhead(2 * retention))
	other.awaitExpiry(theirs)
	other.assertHasOnly()
	assert.Equal(s.t, before, filesUnder(s.t, filepath.Join(s.bucket, "v2", string(system.UID))))

	// The first cluster is no more, and the second takes its archive over.
	other.restartUnder(nil, "--cluster-id="+string(system.UID))
	later := other.save("later")
	assert.ElementsMatch(s.t, []types.UID{ours.UID, later.UID}, other.history("-A"))
	logs = other.Read(other.Kubeconfig, "logs", "-n", s.namespace, ours.Name, "--uid", string(ours.UID), "--timestamps")
	assert.Equal(s.t, s.written[ours.UID], logs.Stdout, logs.Stderr)
}

func filesUnder(t *testing.T, dir string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
