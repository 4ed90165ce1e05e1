package bucket

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"
)

// openS3 has static keys, and asks no metadata address.
func openS3(t *testing.T, path, options string, serve http.HandlerFunc) Bucket {
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	b, err := Open(t.Context(), "s3://logs"+path+"?region=us-east-1&use_path_style=true&disable_https=true&endpoint="+server.URL+options)
	require.NoError(t, err)
	return b
}

func TestAWriteThatGetsNoAnswerFailsAsTheBucketsFault(t *testing.T) {
	b := openS3(t, "", "", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	opened, _ := b.(under)
	impatient, _ := opened.whole.(cloud)
	impatient.patience = 100 * time.Millisecond
	err := PutBytes(t.Context(), Under(impatient, ""), "key", []byte("text"))
	assert.ErrorIs(t, err, ErrFailed)
	assert.ErrorIs(t, err, errNoAnswer)
}

func TestTheURLsPathPrefixAndEncryptionApplyToAWrite(t *testing.T) {
	requests := make(chan *http.Request, 1)
	const options = "&prefix=x/&ssetype=AWS:KMS&kmskeyid=key-1"
	b := openS3(t, "/cluster-a/", options, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	require.NoError(t, PutBytes(t.Context(), b, "v2/key", []byte("text")))
	request := <-requests
	assert.Equal(t, "/logs/cluster-a/x/v2/key", request.URL.Path)
	assert.Equal(t, "aws:kms", request.Header.Get("X-Amz-Server-Side-Encryption"))
	assert.Equal(t, "key-1", request.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
}

func TestCredentialsThatCoverOnlyThePathAreEnough(t *testing.T) {
	b := openS3(t, "/cluster-a", "", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("prefix") != "cluster-a/v2/" {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		fmt.Fprint(w, "<ListBucketResult><CommonPrefixes><Prefix>cluster-a/v2/ci/</Prefix></CommonPrefixes></ListBucketResult>")
	})
	assert.Equal(t, []string{"v2/ci/"}, childrenOf(t, b, "v2/"))
}

func TestTheSDKWritesNothingBetweenTheLinesOfOurLog(t *testing.T) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	own := os.Stderr
	os.Stderr = stderr
	defer func() { os.Stderr = own }()
	// The answer has no checksum, as those of most other servers.
	b := openS3(t, "", "", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "text") })
	_, _, err = ReadBytes(t.Context(), b, "v2/key", 0, 4)
	require.NoError(t, errors.Join(err, stderr.Close()))
	written, err := os.ReadFile(stderr.Name())
	require.NoError(t, err)
	assert.Empty(t, string(written))
}

func TestGooglesAndAzuresRefusalsAreSeenAsSuch(t *testing.T) {
	azure := &azcore.ResponseError{StatusCode: http.StatusForbidden, ErrorCode: "AuthorizationPermissionMismatch"}
	assert.ErrorIs(t, sortError(fmt.Errorf("read: %w", azure)), ErrDenied)
	assert.ErrorIs(t, sortError(fmt.Errorf("read: %w", &googleapi.Error{Code: http.StatusForbidden})), ErrDenied)
}

func TestAnEmptyObjectCanBeReadThoughItHasNoRange(t *testing.T) {
	b := openS3(t, "", "", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			http.Error(w, "<Error><Code>InvalidRange</Code></Error>", http.StatusRequestedRangeNotSatisfiable)
		}
	})
	data, size, err := ReadBytes(t.Context(), b, "key", 0, 4)
	require.NoError(t, err)
	assert.Empty(t, data)
	assert.Zero(t, size)
}

func TestARemovalFromS3IsOneRequest(t *testing.T) {
	for code, isGone := range map[string]bool{"": true, "NoSuchKey": true, "NoSuchBucket": false} {
		methods := make(chan string, 4)
		b := openS3(t, "", "", func(w http.ResponseWriter, r *http.Request) {
			methods <- r.Method
			if code != "" {
				http.Error(w, "<Error><Code>"+code+"</Code></Error>", http.StatusNotFound)
			}
		})
		err := b.Remove(t.Context(), "key")
		assert.Equal(t, isGone, err == nil, "%s: %v", code, err)
		assert.Equal(t, http.MethodDelete, <-methods)
		assert.Empty(t, methods)
	}
}
