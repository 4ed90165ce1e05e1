package imports

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

// writeAsGolden stores a pod in format 1, with the logs of the golden one.
func writeAsGolden(t *testing.T, dir string, namespace types.UID, pod *corev1.Pod) {
	rename := strings.NewReplacer(
		"/ci/", "/"+pod.Namespace+"/", `"ci"`, `"`+pod.Namespace+`"`, "7f0c2d4e-1b3a-4c5d-8e9f-0a1b2c3d4e5f", string(namespace),
		"nightly-29471-x7k2p", pod.Name, "3d9b6f1a-52c7-4e08-b1a4-9c8d7e6f5a40", string(pod.UID))
	writtenAt := time.Now().Add(-time.Hour)
	for key, data := range golden(t, "9aca99d") {
		file := filepath.Join(dir, rename.Replace(key))
		if !strings.HasSuffix(key, ".gz") {
			data = rename.Replace(data)
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o777))
		require.NoError(t, os.WriteFile(file, []byte(data), 0o666))
		require.NoError(t, os.Chtimes(file, writtenAt, writtenAt))
	}
}

func TestAnUpgradeKeepsEveryPodAndItsMark(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	r, err := archiving.New(ctx, cluster, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(r.Logs.Close)
	_, err = cluster.StartWebhook(ctx)
	require.NoError(t, err)
	s := r.Space(t, "true", "archive=finished")
	namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, s.Name, metav1.GetOptions{})
	require.NoError(t, err)

	marked := s.Fail(s.Create(archiving.Pod(s.Name, "marked")))
	mark := harness.MetadataPatch("annotations", map[string]string{stamp.ArchivedAnnotation: string(marked.UID)})
	s.Must(s.Pods.Patch(ctx, marked.Name, types.MergePatchType, mark, metav1.PatchOptions{}))
	gone := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "gone", UID: "3d9b6f1a-0000-4e08-b1a4-9c8d7e6f5a40"}}
	writeAsGolden(t, r.Dir, namespace.UID, marked)
	writeAsGolden(t, r.Dir, namespace.UID, gone)

	earlier, err := r.NewReplica(ctx, "")
	require.NoError(t, err)
	ownPods := r.Client.CoreV1().Pods(earlier.Pod.Namespace)
	revision := harness.MetadataPatch("labels", map[string]string{appsv1.StatefulSetRevisionLabel: "earlier"})
	s.Must(ownPods.Patch(ctx, earlier.Pod.Name, types.MergePatchType, revision, metav1.PatchOptions{}))
	upgraded, err := r.NewReplica(ctx, "")
	require.NoError(t, err)
	require.NoError(t, upgraded.Start(ctx))
	history := func() harness.Result { return r.Read(r.Kubeconfig, "history", "-n", s.Name) }
	awaitInHistory := func(pod *corev1.Pod) {
		s.Await(func() error {
			if result := history(); !strings.Contains(result.Stdout, pod.Name) {
				return fmt.Errorf("the history lacks %s: %+v", pod.Name, result)
			}
			return nil
		})
	}

	awaitInHistory(marked)
	assert.NotContains(t, history().Stdout, gone.Name)
	assert.Contains(t, history().Stderr, "the archive is importing")
	assert.DirExists(t, filepath.Join(r.Dir, "v1"))

	require.NoError(t, ownPods.Delete(ctx, earlier.Pod.Name, *metav1.NewDeleteOptions(0)))
	awaitInHistory(gone)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(r.Dir, "v1"))
		return os.IsNotExist(err)
	}, harness.Patience, 50*time.Millisecond)
	assert.NotContains(t, history().Stderr, "importing")
	assert.NotContains(t, upgraded.Log(), "saving it again")
	assert.Equal(t, string(marked.UID), s.Get(marked).Annotations[stamp.ArchivedAnnotation])
	logOf := func(pod *corev1.Pod) string {
		return r.Read(r.Kubeconfig, "logs", pod.Name, "--uid", string(pod.UID), "--timestamps", "-n", s.Name).Stdout
	}
	assert.Len(t, logOf(gone), 86)
	assert.Equal(t, logOf(gone), logOf(marked))
}
