package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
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
	"podlapse.io/podlapse/cmd/internal/testenv/standin"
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

	t.Run("an agent delivers late what was read from its kubelet and erased", func(t *testing.T) {
		const secret = "ghp_Late"
		k := r.keeper(t)
		require.NoError(t, errors.Join(second.Delete(t.Context()), first.Delete(t.Context())))
		pod := k.leak(archiving.AgentPod(k.Name, "late", "delay=1h"), secret)
		spool := filepath.Join(r.SpoolOf(agent.Pod), "podlapse-agent", string(pod.UID))
		require.Eventually(t, func() bool { return len(filesWith(spool, `"closed":true`)) > 0 }, patience, tick)
		require.NoError(t, agent.Crash(t.Context()))
		replica, err := r.NewReplica(t.Context(), "", "--agent-wait=1s")
		require.NoError(t, err)
		require.NoError(t, replica.Start(t.Context()))
		k.awaitOnly(pod.Name)
		forceDelete(t, k.Space, pod.Name)
		assert.Equal(t, []string{pod.Name}, k.selects("--confirm --grep "+secret))
		require.NotEmpty(t, filesWith(spool, secret))

		require.NoError(t, agent.Start(t.Context()))
		require.Eventually(t, func() bool { return len(filesIn(spool)) == 0 }, patience, tick)
		assert.Regexp(t, `did not save a pod again.*"late"`, replica.Log())
		assert.Empty(t, filesWith(r.Dir, secret))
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
	stalls atomic.Pointer[stall]
}

// stall holds up the requests that it matches, until it ends.
type stall struct {
	matches      func(*http.Request) bool
	begin        func()
	begun, ended chan struct{}
}

func (f *s3Front) stall(matches func(*http.Request) bool) *stall {
	s := &stall{matches: matches, begun: make(chan struct{}), ended: make(chan struct{})}
	s.begin = sync.OnceFunc(func() { close(s.begun) })
	f.stalls.Store(s)
	return s
}

func startS3Front(t *testing.T) *s3Front {
	server, stopS3, err := archiving.StartS3(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stopS3()) })
	f := &s3Front{bucket: server.String() + "/logs"}
	s3 := httputil.NewSingleHostReverseProxy(server)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := f.stalls.Load(); s != nil && s.matches(r) {
			// Else the server does not notice that the client has gone.
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.begin()
			select {
			case <-s.ended:
			case <-r.Context().Done():
				return
			}
		}
		s3.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { standin.Close(f.Server) })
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
	const enabled = `<VersioningConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">` +
		`<Status>Enabled</Status></VersioningConfiguration>`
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

	t.Run("an erasure races an import, and another import brings nothing back", func(t *testing.T) {
		const secret = "ghp_Imported"
		const line = "archive erase --confirm --grep " + secret
		k := r.keeper(t)
		k.leakMany(8, secret)
		require.Zero(t, archiver.Stop())
		place := t.TempDir()
		importFrom := func(source string) *harness.Process {
			return r.start("--bucket=file://"+place, "--import-from="+strings.TrimPrefix(source, "--bucket="))
		}
		slow := s3.stall(func(r *http.Request) bool {
			return strings.Contains(r.URL.Path, k.Name) && strings.Contains(r.URL.Path, "leak-3")
		})
		archiver = importFrom(flag)
		k.assertFails(1, "the import from .* is under way", line)
		close(slow.ended)
		k.await(func() error {
			result := k.try(line)
			if result.Code != 0 {
				return errors.New(result.Stderr)
			}
			assert.Contains(t, result.Stderr, "from which the archive imports, is not changed")
			return nil
		})
		assert.Empty(t, filesWith(place, secret))

		// Under another URL the source is imported from its start.
		require.Zero(t, archiver.Stop())
		archiver = importFrom(archiving.S3Flag(strings.TrimSuffix(s3.bucket, "/logs"), ""))
		r.awaitImport(k.Space)
		assert.Empty(t, filesWith(place, secret))
		assert.Len(t, k.copies(), 8)
		require.Zero(t, archiver.Stop())
	})

	t.Run("a versioned bucket is named, also once nothing is left to find", func(t *testing.T) {
		s3.enableVersioning(t)
		r.start(flag)
		k := r.keeper(t)
		k.leakMany(2, "ghp_Versioned")
		k.assertFails(1, "stopped at its limit of 1\n1 copy erased", "archive erase --grep ghp_Versioned --limit 1 --confirm")
		for _, flags := range []string{"", "--limit 1 --confirm", ""} {
			assert.Contains(t, k.do("archive erase --grep ghp_Versioned "+flags).Stderr, "warning: the bucket is versioned")
		}
	})
}

// killDuring kills the archiver at the first request that stalls.
func (f *s3Front) killDuring(archiver *harness.Process, stalls func(*http.Request) bool, command func() harness.Result) harness.Result {
	s := f.stall(stalls)
	defer f.stalls.Store(nil)
	ended := make(chan harness.Result, 1)
	go func() { ended <- command() }()
	select {
	case <-s.begun:
		archiver.Kill()
		return <-ended
	case result := <-ended:
		return result
	}
}
