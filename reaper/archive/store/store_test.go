package store

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"

	"podlapse.io/podlapse/reaper/archive"
)

func TestASearchDoesNotFailWhilePodsAreSavedAndExpired(t *testing.T) {
	s := openDir(t, t.TempDir())
	var done atomic.Bool
	var others sync.WaitGroup
	others.Go(func() {
		for !done.Load() {
			found, err := search(t.Context(), s, "ci")
			if assert.NoError(t, err) {
				assert.Zero(t, found.Unreadable)
			}
		}
	})
	others.Go(func() {
		for !done.Load() {
			_, err := s.Expire(t.Context(), time.Now().Add(-time.Second/2), pods{})
			assert.NoError(t, err)
		}
	})
	defer others.Wait()
	defer done.Store(true)
	for n := range 150 {
		save(t, s, "ci", n, 10)
	}
}

// sized is a volume whose space the test sets.
type sized struct {
	bucket
	room *space
}

func (s sized) space() (*space, error) { return s.room, nil }

func TestOnACrowdedVolumeOnlyTheNamespacesOverTheirShareWait(t *testing.T) {
	const size = 10 << 20
	s := openDir(t, t.TempDir())
	room := &space{size: size, free: size}
	s.bucket = sized{s.bucket, room}
	fill := func(namespace string, n, bytes int) {
		save(t, s, namespace, n, bytes)
		room.free -= int64(bytes) + 4*blockSize
		require.NoError(t, s.Measure(t.Context()))
	}
	fill("small", 1, 100<<10)
	fill("hog", 2, 7<<20)
	assert.True(t, s.HasRoomFor("hog", false))

	fill("hog", 3, 1<<20)
	assert.False(t, s.HasRoomFor("hog", false))
	assert.True(t, s.HasRoomFor("hog", true), "a pod that cannot wait")
	assert.True(t, s.HasRoomFor("small", false))
	assert.True(t, s.HasRoomFor("new", false))
	volume, err := s.Volume()
	require.NoError(t, err)
	assert.Equal(t, []string{"hog"}, volume.OverShare)

	fill("hog", 4, 1<<20)
	assert.False(t, s.HasRoomFor("hog", true))

	room.free += size
	assert.True(t, s.HasRoomFor("hog", false), "the volume has been enlarged")
}

func TestOthersFilesOnTheVolumeCountAgainstNoNamespace(t *testing.T) {
	s := openDir(t, t.TempDir())
	s.bucket = sized{s.bucket, &space{size: 100 << 20, free: 10 << 20}}
	save(t, s, "ci", 1, 1<<20)
	require.NoError(t, s.Measure(t.Context()))
	assert.True(t, s.HasRoomFor("ci", false))
}

// openS3 has static keys, and asks no metadata address.
func openS3(t *testing.T, path, options string, serve http.HandlerFunc) *Store {
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	s, err := Open(t.Context(), "s3://logs"+path+"?region=us-east-1&use_path_style=true&disable_https=true&endpoint="+server.URL+options)
	require.NoError(t, err)
	return s
}

func TestAWriteThatGetsNoAnswerFailsAsTheBucketsFault(t *testing.T) {
	s := openS3(t, "", "", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	impatient, _ := s.bucket.(cloud)
	impatient.patience = 100 * time.Millisecond
	s.bucket = impatient
	err := s.Add(t.Context(), recordOf("ci", 1), nil, nil)
	assert.ErrorIs(t, err, ErrBucket)
	assert.ErrorIs(t, err, errNoAnswer)
}

func TestTheURLsPathPrefixAndEncryptionApplyToAWrite(t *testing.T) {
	requests := make(chan *http.Request, 1)
	const options = "&prefix=x/&ssetype=AWS:KMS&kmskeyid=key-1"
	s := openS3(t, "/cluster-a/", options, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	require.NoError(t, s.putBytes(t.Context(), "v1/key", []byte("text")))
	request := <-requests
	assert.Equal(t, "/logs/cluster-a/x/v1/key", request.URL.Path)
	assert.Equal(t, "aws:kms", request.Header.Get("X-Amz-Server-Side-Encryption"))
	assert.Equal(t, "key-1", request.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
}

func TestCredentialsThatCoverOnlyThePathAreEnough(t *testing.T) {
	s := openS3(t, "/cluster-a", "", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("prefix") != "cluster-a/v1/" {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		fmt.Fprint(w, "<ListBucketResult><CommonPrefixes><Prefix>cluster-a/v1/ci/</Prefix></CommonPrefixes></ListBucketResult>")
	})
	found, err := s.Folders(t.Context(), archive.Root)
	require.NoError(t, err)
	assert.Equal(t, []string{"v1/ci/"}, found)
}

func TestTheSDKWritesNothingBetweenTheLinesOfOurLog(t *testing.T) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	own := os.Stderr
	os.Stderr = stderr
	defer func() { os.Stderr = own }()
	// The answer has no checksum, as those of most other servers.
	s := openS3(t, "", "", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "text") })
	_, err = s.readSmall(t.Context(), "v1/key")
	require.NoError(t, errors.Join(err, stderr.Close()))
	written, err := os.ReadFile(stderr.Name())
	require.NoError(t, err)
	assert.Empty(t, string(written))
}

func TestGooglesAndAzuresRefusalsAreSeenAsSuch(t *testing.T) {
	azure := &azcore.ResponseError{StatusCode: http.StatusForbidden, ErrorCode: "AuthorizationPermissionMismatch"}
	assert.ErrorIs(t, sortError(fmt.Errorf("read: %w", azure)), errDenied)
	assert.ErrorIs(t, sortError(fmt.Errorf("read: %w", &googleapi.Error{Code: http.StatusForbidden})), errDenied)
}
