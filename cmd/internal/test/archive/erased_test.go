package archive

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

// leak fails a pod that has a secret in its log, and in the message that the index quotes.
func (k keeper) leak(pod *corev1.Pod, secret string) *corev1.Pod {
	pod = k.Run(k.Create(pod))
	k.r.Logs.Start(pod, "main").Print("token " + secret + "\n").Exit()
	return k.endWith(pod, "refused "+secret)
}

// leakMany returns once they have gone.
func (k keeper) leakMany(n int, secret string) {
	var pods []*corev1.Pod
	for i := range n {
		pods = append(pods, k.leak(archiving.Pod(k.Name, fmt.Sprintf("leak-%d", i)), secret))
	}
	for _, pod := range pods {
		k.AwaitGone(pod)
	}
}

func TestErasedMeansGone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.AddAgentNode(t.Context()))
	agent, err := r.NewAgent(t.Context(), "")
	require.NoError(t, err)
	first, err := r.NewReplica(t.Context(), "")
	require.NoError(t, err)
	second, err := r.NewReplica(t.Context(), "", "--listen=")
	require.NoError(t, err)
	for _, m := range []*archiving.Member{agent, first, second} {
		require.NoError(t, m.Start(t.Context()))
	}

	t.Run("pods that still exist are offered again, during the erasure and after it", func(t *testing.T) {
		const secret = "ghp_StillThere"
		k := r.keeper(t)
		k.leakMany(10, secret)
		var live []*corev1.Pod
		for _, pod := range []*corev1.Pod{archiving.Pod(k.Name, "by-kubelet"), archiving.AgentPod(k.Name, "by-agent")} {
			pod.Annotations = harness.Settings("delay=1h")
			live = append(live, k.leak(pod, secret))
		}
		unmark := func() {
			for _, pod := range live {
				k.awaitMark(pod)
				k.Must(k.Annotate(pod, "archived="))
			}
		}
		unmark()

		erased := make(chan harness.Result, 1)
		go func() { erased <- k.try("archive erase --confirm --grep " + secret) }()
		// Each of these saves has the journal folded, and the others offered again.
		for i := 0; len(erased) == 0; i++ {
			unmark()
			k.succeeded(fmt.Sprintf("bystander-%d", i))
		}
		result := <-erased
		assert.Empty(t, filesWith(r.Dir, secret))
		assert.Zero(t, result.Code)
		assert.Regexp(t, "still exist.*node.*: .*by-agent", result.Stderr)
		assert.Regexp(t, "still exist.*node.*: .*by-kubelet", result.Stderr)
		assert.Contains(t, result.Stderr, "12 copies erased")
		assert.NotContains(t, result.Stderr, "version")

		require.NoError(t, agent.Delete(t.Context()))
		unmark()
		agent, err = r.NewAgent(t.Context(), "")
		require.NoError(t, err)
		require.NoError(t, agent.Start(t.Context()))
		for _, pod := range live {
			k.awaitMark(pod)
			k.AwaitGone(k.Must(k.Annotate(pod, "delay=0")))
			assert.NotNil(t, k.copies()[pod.Name].Erased)
		}
		assert.Empty(t, filesWith(r.Dir, secret))
	})

	require.NoError(t, errors.Join(second.Delete(t.Context()), agent.Delete(t.Context())))
	k := r.keeper(t)
	const secret = "ghp_Imported"
	k.leakMany(20, secret)
	require.NoError(t, first.Delete(t.Context()))

	t.Run("an import brings nothing back", func(t *testing.T) {
		k := k.in(t)
		place := t.TempDir()
		flags := []string{"--bucket=file://" + place, "--import-from=file://" + r.Dir}
		archiver := r.start(flags...)
		// An erasure that may have missed what was still to come says so.
		var result harness.Result
		k.await(func() error {
			result = k.try("archive erase --confirm --grep " + secret)
			if result.Code != 0 {
				assert.Contains(t, result.Stderr, "is under way")
				return errors.New(result.Stderr)
			}
			return nil
		})
		assert.Empty(t, filesWith(place, secret))
		assert.Contains(t, result.Stderr, "from which the archive imports, is not changed")
		require.Zero(t, archiver.Stop())

		// What the archive knows of its imports is lost, so that this one starts again.
		source := t.TempDir()
		require.NoError(t, os.CopyFS(source, os.DirFS(r.Dir)))
		defer r.start(flags[0], "--import-from=file://"+source).Stop()
		r.awaitImport(k.Space)
		assert.Empty(t, filesWith(place, secret))
		assert.Len(t, k.copies(), 20)
	})
}

func (k keeper) awaitMark(pod *corev1.Pod) {
	k.Await(func() error {
		if k.Get(pod).Annotations[stamp.ArchivedAnnotation] == "" {
			return fmt.Errorf("pod %s has no mark", pod.Name)
		}
		return nil
	})
}

// s3Front stands before the S3 server, and can stall some requests.
type s3Front struct {
	*httptest.Server
	bucket string
	stalls atomic.Pointer[func(*http.Request) bool]
}

func startS3Front(t *testing.T) *s3Front {
	server, stopS3, err := archiving.StartS3(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stopS3()) })
	f := &s3Front{bucket: server.String() + "/logs"}
	s3 := httputil.NewSingleHostReverseProxy(server)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalls := f.stalls.Load(); stalls == nil || !(*stalls)(r) {
			s3.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // Else the server does not notice that the client has gone.
		<-r.Context().Done()
	}))
	t.Cleanup(f.Close)
	return f
}

// keysWith searches the bucket with no help from podlapse.
func (f *s3Front) keysWith(t *testing.T, secret string) (keys []string) {
	for _, match := range regexp.MustCompile("<Key>(.*?)</Key>").FindAllStringSubmatch(ask(t, http.MethodGet, f.bucket+"?list-type=2"), -1) {
		object := fetch(t, http.DefaultClient, http.MethodGet, f.bucket+"/"+match[1])
		if strings.Contains(string(unpacked([]byte(object.body))), secret) {
			keys = append(keys, match[1])
		}
	}
	return keys
}

func (f *s3Front) enableVersioning(t *testing.T) {
	const enabled = `<VersioningConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Status>Enabled</Status></VersioningConfiguration>`
	answer := fetch(t, http.DefaultClient, http.MethodPut, f.bucket+"?versioning", func(r *http.Request) {
		r.Body = io.NopCloser(strings.NewReader(enabled))
		r.ContentLength = int64(len(enabled))
	})
	require.Equal(t, http.StatusOK, answer.code, answer.body)
}

// afterSome is true of the requests to a folder, once that many have passed.
func afterSome(passing int32, method, folder string) func(*http.Request) bool {
	var seen atomic.Int32
	return func(r *http.Request) bool {
		return r.Method == method && strings.Contains(r.URL.Path, folder) && seen.Add(1) > passing
	}
}

func TestAnErasureOnS3(t *testing.T) {
	t.Parallel()
	s3 := startS3Front(t)
	r := newRig(t)
	flag := archiving.S3Flag(s3.URL, "")
	archiver := r.start(flag)

	isRemoval := func(r *http.Request) bool { return r.Method == http.MethodDelete || r.URL.Query().Has("delete") }
	for name, stalls := range map[string]func(*http.Request) bool{
		"among its tombstones": afterSome(3, http.MethodPut, "/copies/"),
		"before it removes":    isRemoval,
	} {
		t.Run("one that is killed "+name+" is finished by the next", func(t *testing.T) {
			k := r.keeper(t)
			secret := "ghp_Killed" + k.Name
			k.leakMany(8, secret)
			require.NotEmpty(t, s3.keysWith(t, secret))
			line := "archive erase --confirm -o json --grep " + secret
			result := s3.killDuring(archiver, stalls, func() harness.Result { return k.try(line) })
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stderr, "run it again")
			assert.Empty(t, itemsIn[api.EraseItem](t, result), "none is erased yet")
			require.NotEmpty(t, s3.keysWith(t, secret))

			archiver = r.start(flag)
			assert.NotContains(t, k.do(line).Stderr, "version")
			assert.Empty(t, s3.keysWith(t, secret))
			copies := slices.Collect(maps.Values(k.copies()))
			assert.Len(t, copies, 8)
			assert.False(t, slices.ContainsFunc(copies, func(r *archive.Record) bool { return r.Erased == nil }))
		})
	}

	t.Run("a versioned bucket is named, also once nothing is left to find", func(t *testing.T) {
		s3.enableVersioning(t)
		k := r.keeper(t)
		k.leakMany(1, "ghp_Versioned")
		for _, flags := range []string{"", "--confirm", ""} {
			assert.Contains(t, k.do("archive erase --grep ghp_Versioned "+flags).Stderr, "warning: the bucket is versioned")
		}
	})
}

// killDuring kills the archiver at the first request that stalls.
func (f *s3Front) killDuring(archiver *harness.Process, stalls func(*http.Request) bool, command func() harness.Result) harness.Result {
	stalled := make(chan struct{})
	notify := sync.OnceFunc(func() { close(stalled) })
	f.stalls.Store(new(func(r *http.Request) bool {
		isStalled := stalls(r)
		if isStalled {
			notify()
		}
		return isStalled
	}))
	defer f.stalls.Store(nil)
	ended := make(chan harness.Result, 1)
	go func() { ended <- command() }()
	select {
	case <-stalled:
		archiver.Kill()
		return <-ended
	case result := <-ended:
		return result
	}
}
