package archive

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/cmd/internal/testenv/standin"
	"podlapse.io/podlapse/reaper/archive"
)

// ask makes a request of the S3 server, as its anonymous administrator.
func ask(t *testing.T, method, address string) string {
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

func TestS3AsTheBucket(t *testing.T) {
	t.Parallel()
	server, stopS3, err := archiving.StartS3(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stopS3()) })
	var down, inParts atomic.Bool
	s3 := httputil.NewSingleHostReverseProxy(server)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		if r.Method == http.MethodPost && r.URL.Query().Has("uploads") {
			inParts.Store(true)
		}
		s3.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { standin.Close(front) })
	bucket := server.String() + "/logs"
	keys := func(prefix string) string { return ask(t, http.MethodGet, bucket+"?list-type=2&prefix="+prefix) }
	r := newRig(t)
	archiver := r.start(archiving.S3Flag(front.URL, ""))
	second := r.start(archiving.S3Flag(front.URL, ""), "--listen=")
	s := r.Space(t, "true", "delay=0", "archive=failed")
	large := bulkyLog(20 << 20)

	t.Run("a large log goes in one request, which leaves no parts behind", func(t *testing.T) {
		r.answer("large", func(w http.ResponseWriter, r kubelet.LogRequest, _ int32) { r.Answer(w, large) })
		for _, name := range []string{"small", "large"} {
			s.AwaitGone(s.Fail(s.Create(archiving.Pod(s.Name, name))))
		}
		assert.Equal(t, kubelet.UsualLog("small", "main"), r.admin(s, "logs", "small", "--timestamps").Stdout)
		assert.Zero(t, strings.Compare(large, r.admin(s, "logs", "large", "--timestamps").Stdout))
		assert.False(t, inParts.Load())
		assert.ElementsMatch(t, []string{"small", "large"}, namesIn(t, r.admin(s, "history", "-o", "json")), "one record each")
		second.Stop()
	})

	t.Run("while it is down a pod waits, and one that cannot wait is still read", func(t *testing.T) {
		down.Store(true)
		pod := s.Fail(s.Create(archiving.Pod(s.Name, "waits")))
		leaving, log := r.running(s, "leaving")
		terminate(t, s, leaving)
		awaitServed(s, log.Print("goodbye\n"), 1)
		stop(t, s, leaving, log)
		awaitMetric(s, archiver, bucketErrors, 2)
		s.AwaitGone(s.Succeed(s.Create(archiving.Pod(s.Name, "fine"))))
		assert.Regexp(t, "waits .*the archiver has not saved", r.Podlapse("plan", "-n", s.Name).Stdout)
		down.Store(false)
		s.AwaitGone(pod)
		assert.Equal(t, archive.Saved, r.record(s, pod).Logs[0].State)
		assert.Equal(t, archive.Unverified, r.record(s, leaving).Logs[0].State)
		assert.Equal(t, log.Written(), r.text(s, leaving))
	})

	t.Run("a path is a prefix, which leaves the root alone", func(t *testing.T) {
		archiver.Stop()
		archiver = r.start(archiving.S3Flag(front.URL, "/cluster-a"))
		s.AwaitGone(s.Fail(s.Create(archiving.Pod(s.Name, "under-the-path"))))
		assert.Contains(t, keys("cluster-a/v2/"+r.Identity+"/"), "under-the-path")
		assert.NotContains(t, keys("v2/"), "under-the-path")
		assert.Equal(t, []string{"under-the-path"}, namesIn(t, r.admin(s, "history", "-o", "json")))
		assert.Equal(t, 1, r.admin(s, "logs", "small").Code)
	})

	t.Run("what was written at the root is read again once it is imported", func(t *testing.T) {
		archiver.Stop()
		root := strings.TrimPrefix(archiving.S3Flag(front.URL, ""), "--bucket=")
		archiver = r.start(archiving.S3Flag(front.URL, "/cluster-a"), "--import-from="+root)
		r.awaitImport(s)
		all := []string{"small", "large", "waits", "leaving", "under-the-path"}
		assert.ElementsMatch(t, all, namesIn(t, r.admin(s, "history", "-o", "json")))
		assert.Equal(t, kubelet.UsualLog("small", "main"), r.admin(s, "logs", "small", "--timestamps").Stdout)
		assert.Zero(t, strings.Compare(large, r.admin(s, "logs", "large", "--timestamps").Stdout))
	})

	const uid = "7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f"
	former := "v1/" + s.Name + "/" + uid + "/pods/theirs/" + uid + "/main.log.gz"
	another := "v2/" + uid + "/" + s.Name + "_" + uid + "/copies/00/pod_theirs_" + uid + "_20200101T000000Z_0123456789abcdef.zip"
	t.Run("expiry takes only what is ours", func(t *testing.T) {
		foreign := []string{
			"v1/models/weights.bin", "cluster-a/v1/models/weights.bin", "cluster-a/v2/models/weights.bin",
			former, "cluster-a/" + former, "cluster-b/" + former, another, "cluster-a/" + another, "cluster-b/" + another,
		}
		for _, key := range foreign {
			ask(t, http.MethodPut, bucket+"/"+key)
		}
		archiver.Stop()
		atTheRoot := strings.Count(keys("v2/"+r.Identity+"/"), "<Key>")
		require.NotZero(t, atTheRoot)
		archiver = r.start(archiving.S3Flag(front.URL, "/cluster-a"), "--retention=1s")
		require.NoError(t, r.ConfirmRetentions())
		besideLedgers := func(prefix string) int {
			return strings.Count(keys(prefix), "<Key>") - strings.Count(keys(prefix), "/ledger/")
		}
		require.Eventually(t, func() bool { return besideLedgers("cluster-a/v2/"+r.Identity+"/") == 0 }, patience, tick)
		assert.Equal(t, atTheRoot, strings.Count(keys("v2/"+r.Identity+"/"), "<Key>"))

		archiver.Stop()
		r.start(archiving.S3Flag(front.URL, ""), "--retention=1s")
		require.NoError(t, r.ConfirmRetentions())
		require.Eventually(t, func() bool { return besideLedgers("") <= len(foreign) }, patience, tick)
		for _, key := range foreign {
			assert.Contains(t, keys(""), "<Key>"+key+"</Key>")
		}
	})
}
