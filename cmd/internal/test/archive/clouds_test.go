//go:build clouds

package archive

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// emulator returns the port of a server on loopback.
func emulator(t *testing.T, name, dir string, env []string, args func(port string) []string) string {
	port, err := archiving.FreePort()
	require.NoError(t, err)
	stop, err := archiving.StartTool(name, dir, env, args(port)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stop()) })
	require.NoError(t, harness.Await(t.Context(), func() error {
		response, err := http.Get("http://127.0.0.1:" + port)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}))
	return port
}

// startGoogle sets STORAGE_EMULATOR_HOST, with which the SDK looks for no credentials.
func startGoogle(t *testing.T) (bucket, options string) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "logs"), 0o700))
	port := emulator(t, "fake-gcs-server", dir, nil, func(port string) []string {
		return []string{
			"-scheme=http", "-host=127.0.0.1", "-port=" + port, "-public-host=127.0.0.1:" + port, "-backend=memory", "-data=" + dir,
		}
	})
	t.Setenv("STORAGE_EMULATOR_HOST", "127.0.0.1:"+port)
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:"+port)
	return "gs://logs", ""
}

// startAzure sets a shared key, with which the SDK looks for no other credentials.
func startAzure(t *testing.T) (bucket, options string) {
	const account = "podlapse"
	key := base64.StdEncoding.EncodeToString([]byte("test"))
	port := emulator(t, "azurite-blob", t.TempDir(), []string{"AZURITE_ACCOUNTS=" + account + ":" + key}, func(port string) []string {
		return []string{
			"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck",
		}
	})
	t.Setenv("AZURE_STORAGE_ACCOUNT", account)
	t.Setenv("AZURE_STORAGE_KEY", key)
	credential, err := azblob.NewSharedKeyCredential(account, key)
	require.NoError(t, err)
	client, err := azblob.NewClientWithSharedKeyCredential("http://127.0.0.1:"+port+"/"+account, credential, nil)
	require.NoError(t, err)
	_, err = client.CreateContainer(t.Context(), "logs", nil)
	require.NoError(t, err)
	return "azblob://logs", "?protocol=http&localemu=true&domain=127.0.0.1:" + port
}

func TestClouds(t *testing.T) {
	r := newRig(t)
	large := bulkyLog(6 << 20)
	r.answer("large", func(w http.ResponseWriter, r kubelet.LogRequest, _ int32) { r.Answer(w, large) })
	for name, start := range map[string]func(*testing.T) (string, string){"gs": startGoogle, "azblob": startAzure} {
		t.Run(name, func(t *testing.T) {
			bucket, options := start(t)
			root, err := blob.OpenBucket(t.Context(), bucket+options)
			require.NoError(t, err)
			const foreign = "cluster-a/v2/models/weights.bin"
			require.NoError(t, root.WriteAll(t.Context(), foreign, []byte("theirs"), nil))
			keys := func() (all []string) {
				page, _, err := root.ListPage(t.Context(), blob.FirstPageToken, 100, nil)
				assert.NoError(t, err)
				for _, object := range page {
					all = append(all, object.Key)
				}
				return all
			}

			flag := "--bucket=" + bucket + "/cluster-a" + options
			archiver := r.start(flag)
			s := r.Space(t, "true", "delay=0", "archive=finished")
			for _, name := range []string{"small", "large"} {
				s.AwaitGone(s.Fail(s.Create(archiving.Pod(s.Name, name))))
			}
			held := s.Fail(s.Create(archiving.Pod(s.Name, "held", "hold=true")))
			r.record(s, held)
			assert.Equal(t, kubelet.UsualLog("small", "main"), r.admin(s, "logs", "small", "--timestamps").Stdout)
			assert.Zero(t, strings.Compare(large, r.admin(s, "logs", "large", "--timestamps").Stdout))
			assert.ElementsMatch(t, []string{"small", "large", "held"}, namesIn(t, r.admin(s, "history", "-o", "json")))
			assert.Regexp(t, "archiver +ok", r.admin(s, "status").Stdout)
			for _, key := range keys() {
				assert.True(t, key == foreign || strings.HasPrefix(key, "cluster-a/v2/"+r.Identity+"/"), key)
			}

			archiver.Stop()
			defer r.start(flag, "--retention=1s").Stop()
			require.NoError(t, r.ConfirmRetentions())
			r.awaitHistory(t, s, "held")
			assert.Equal(t, kubelet.UsualLog("held", "main"), r.text(s, held))
			s.AwaitGone(s.Must(s.Annotate(held, "hold=false")))
			besideLedger := func() []string {
				return slices.DeleteFunc(keys(), func(key string) bool { return strings.Contains(key, "/ledger/") })
			}
			require.Eventually(t, func() bool { return len(besideLedger()) == 1 }, patience, tick)
			assert.Equal(t, []string{foreign}, besideLedger())
		})
	}
}
