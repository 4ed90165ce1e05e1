package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

var refreshPatch = harness.MetadataPatch("labels", harness.Settings("reap=refresh"))

// backfill does in one namespace what the shared webhook is told to leave, under the shipped service account.
func backfill(t *testing.T, s *harness.Space) harness.Result {
	t.Helper()
	result := harness.Run(harness.Command(shared.WebhookConfig, "restamp", "-n", s.Name, "--stale", "--confirm"))
	require.Zero(t, result.Code, result.Stderr)
	return result
}

func TestAnnotatingAPodRestampsIt(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "strategy=Never")
	pod := s.Succeed(s.Pod("kept"))
	assert.Equal(t, "never", pod.Labels[stamp.ReapLabel])

	pod = s.Must(s.Annotate(pod, "strategy=OnPodCompletion", "delay=0"))
	assert.Zero(t, s.Stamp(pod).StampedAt, "it had a live stamp")
	s.AwaitGone(pod)
}

func TestAForgedStampIsOverwritten(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "delay=1h")
	pod := s.Succeed(s.Pod("target"))
	forged := s.Stamp(pod)
	forged.Delay.Succeeded = stamp.After(0)
	text, err := forged.Encode()
	require.NoError(t, err)

	for _, subresource := range [][]string{nil, {"status"}} {
		for _, patch := range [][]byte{
			harness.MetadataPatch("annotations", map[string]string{stamp.PolicyAnnotation: text}),
			harness.MetadataPatch("labels", harness.Settings("reap=never")),
			[]byte(`{"metadata":{"labels":null,"annotations":null}}`),
		} {
			after := s.Must(s.Pods.Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...))
			assert.Equal(t, pod.Annotations, after.Annotations, "%s through %v", patch, subresource)
			assert.Equal(t, pod.Labels, after.Labels, "%s through %v", patch, subresource)
		}
	}
	s.Stay(pod)
}

const podManifest = `apiVersion: v1
kind: Pod
metadata:
  name: applied
  labels: {app: applied}
  annotations: {podlapse.io/failed-delay: 2h}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/task:1"}]
`

func TestApplyingTheOriginalManifestAgainChangesNothing(t *testing.T) {
	t.Parallel()
	kubectl, err := controlplane.Tool("kubectl")
	require.NoError(t, err)
	manifest := filepath.Join(t.TempDir(), "pod.yaml")
	require.NoError(t, os.WriteFile(manifest, []byte(podManifest), 0o600))

	for _, side := range []string{"--server-side=false", "--server-side=true"} {
		s := shared.Space(t, "true", "succeeded-delay=1h")
		apply := func() *corev1.Pod {
			result := harness.Run(exec.Command(kubectl, "--kubeconfig", shared.Kubeconfig, "--cache-dir", t.TempDir(), "-n", s.Name, "apply", side, "-f", manifest))
			require.Zero(t, result.Code, result.Stderr)
			return s.Get(harness.Pod(s.Name, "applied"))
		}
		first := apply()
		require.NoError(t, s.Configure("succeeded-delay=9m"))
		first = s.AwaitShorter(first)
		assert.Equal(t, hours(1), s.Stamp(first).Delay.Succeeded)
		assert.Equal(t, first.ResourceVersion, apply().ResourceVersion, side)
	}
}

func TestOptingInDeletesOldPodsOnlyAfterTheirDelayFromTheBackfill(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "", "delay=3s")
	pods := []*corev1.Pod{s.Succeed(s.Pod("a")), s.Fail(s.Pod("b")), s.Succeed(s.Pod("c"))}
	running := s.Run(s.Pod("running"))
	time.Sleep(3 * time.Second)
	s.Enable("true")
	s.Stay(pods...)

	begun := time.Now()
	assert.Contains(t, backfill(t, s).Stderr, "4 pods changed")
	for _, pod := range pods {
		assert.GreaterOrEqual(t, s.AwaitGone(pod).Sub(begun), 3*time.Second)
	}
	assert.Contains(t, backfill(t, s).Stderr, "0 pods changed")
	stampedAt := s.Stamp(s.Get(running)).StampedAt
	assert.False(t, stampedAt.Before(begun))
	assert.Equal(t, stampedAt, s.Stamp(s.Must(s.Annotate(running, "delay=1h"))).StampedAt, "other restamps carry it over")
}

func TestOptingOutOrBackToDryRunStopsDeletionAtTheNextBackfill(t *testing.T) {
	t.Parallel()
	for _, enabled := range []string{"false", "dry-run"} {
		s := shared.Space(t, "true", "delay=0")
		owner := harness.ReplicaSet(s.Name, "web", "failed-delay=7h")
		owner.Spec.Replicas = new(int32(0))
		s.Apply(owner)
		orphan := harness.OwnedBy(owner, harness.Pod(s.Name, "orphan"))
		orphan.OwnerReferences[0].Controller = nil
		s.Create(orphan)
		s.Must(s.Pods.Patch(t.Context(), "orphan", types.MergePatchType, []byte(`{"metadata":{"ownerReferences":null}}`), metav1.PatchOptions{}))
		assert.Contains(t, backfill(t, s).Stderr, "1 left alone")
		plain := s.Pod("plain")

		s.Enable(enabled)
		backfill(t, s)
		s.Stay(s.Succeed(plain), s.Succeed(orphan))
		assert.Equal(t, hours(7), s.Stamp(s.Get(orphan)).Delay.Failed, "the lost owner's override survives")
		assert.True(t, s.Stamp(s.Get(orphan)).DryRun)
		if enabled == "false" {
			assert.NotContains(t, s.Get(plain).Labels, stamp.ReapLabel)
		}
	}
}

func TestADryRunLogsAndCountsAndLeavingItRestartsTheDelay(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "dry-run", "delay=2s")
	pod := s.Fail(s.Pod("rehearsed"))
	assert.Equal(t, "dry run: would delete pod", lineOn(t, shared.Reaper, pod).Msg)
	counted, err := shared.Reaper.Metric(`podlapse_dry_run_deletes_total{outcome="Failed",reason="Delay"}`)
	require.NoError(t, err)
	assert.Positive(t, counted)
	s.Stay(pod)

	s.Enable("true")
	begun := time.Now()
	backfill(t, s)
	assert.GreaterOrEqual(t, s.AwaitGone(pod).Sub(begun), 2*time.Second)
}

func TestRestampPreviewsAndActsOnlyWithConfirm(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "failed-delay=4h")
	picked := harness.Pod(s.Name, "picked")
	picked.Labels = map[string]string{"team": "a"}
	picked, other, own := s.Create(picked), s.Pod("other"), s.Pod("own", "failed-delay=3h")
	require.NoError(t, s.Configure("failed-delay=2h"))
	picked = s.AwaitShorter(picked)

	preview := shared.Podlapse("restamp", "-n", s.Name)
	assert.Regexp(t, `^NAMESPACE +NAME +RESULT +DETAIL\n\S+ +other +restamp +failed-delay 4h -> 2h\n\S+ +picked +restamp +failed-delay 4h -> 2h\n$`, preview.Stdout)
	assert.Equal(t, "2 pods would change, 1 unchanged; add --confirm to apply\n", preview.Stderr)
	assert.Equal(t, picked.ResourceVersion, s.Get(picked).ResourceVersion)
	assert.Contains(t, backfill(t, s).Stderr, "0 pods changed", "a live stamp is not stale")

	require.Zero(t, shared.Podlapse("restamp", "-n", s.Name, "-l", "team=a", "--confirm").Code)
	for pod, want := range map[*corev1.Pod]int{picked: 2, other: 4, own: 3} {
		assert.Equal(t, hours(want), s.Stamp(s.Get(pod)).Delay.Failed, pod.Name)
	}
}
