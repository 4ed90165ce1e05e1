package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/server/register"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestANamespaceIsRefusedWithEveryErrorAndItsFix(t *testing.T) {
	t.Parallel()
	err := shared.Apply(t.Context(), harness.Namespace("mistyped", "true", "stratgy=Never", "delay=300"))
	require.ErrorContains(t, err, "podlapse.io/stratgy is not a setting; did you mean podlapse.io/strategy?")
	require.ErrorContains(t, err, `podlapse.io/delay: "300" has no unit; write "300s"`)

	require.ErrorContains(t, shared.Apply(t.Context(), harness.Namespace("mistyped", "ture")), `write "true", "dry-run" or "false"`)
	require.ErrorContains(t, shared.Apply(t.Context(), harness.Namespace("mistyped", "true", "min-delay=2h", "max-delay=1h")), "is above")
}

func TestAPodWithABadSettingIsAdmittedWarnedAboutAndKept(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "delay=0")
	for name, c := range map[string]struct{ setting, warning string }{
		"value": {setting: "delay=48", warning: `"48" has no unit`},
		"key":   {setting: "dealy=48h", warning: "did you mean podlapse.io/delay?"},
		"hold":  {setting: "hold=2h", warning: `podlapse hold --for 2h`},
		"text":  {setting: "strategy=\x1b[2J\"}\n", warning: `"\x1b[2J\"}\n" is not a strategy`},
	} {
		pod := s.Pod(name, c.setting)
		assert.Contains(t, s.Warnings(), c.warning)
		s.Stay(s.Succeed(pod))
	}
}

func TestABadSettingBlocksAWorkloadOnlyIfItHasNoController(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	jobs := s.Client.BatchV1().Jobs(s.Name)
	job := harness.Job(s.Name, "bad", "keep-failed=some")
	job.Spec.Template.Annotations = harness.Settings("delay=1M")

	_, err := jobs.Create(t.Context(), job, metav1.CreateOptions{})
	require.ErrorContains(t, err, `"some" is not a count`)
	require.ErrorContains(t, err, `spec.template.metadata: podlapse.io/delay: "1M" could mean minutes or months`)

	cronJob := harness.CronJob(s.Name, "nightly")
	s.Apply(cronJob)
	_, err = jobs.Create(t.Context(), harness.OwnedBy(cronJob, job), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Contains(t, s.Warnings(), `"some" is not a count`)
	assert.Equal(t, "never", s.NewPodOf("bad").Labels[stamp.ReapLabel])
}

func TestABadPodUpdateIsRefusedButAnOldBadValueBlocksNothing(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	pod := s.Pod("typo", "failed-delay=48")
	s.Must(s.Annotate(pod, "succeeded-delay=1h"))
	_, err := s.Annotate(pod, "failed-delay=49")
	require.ErrorContains(t, err, `"49" has no unit`)
	_, err = s.Annotate(pod, "hold=tomorrow")
	require.ErrorContains(t, err, `"tomorrow" is not a hold`)
	assert.Empty(t, s.Stamp(s.Must(s.Annotate(pod, "failed-delay=48h"))).Invalid)
}

func TestEditsThatDoLessThanTheySeemToGetAWarning(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	require.NoError(t, s.Configure("delay=1h"))
	assert.Empty(t, s.Warnings(), "a first delay, in a namespace that has no pods")
	require.NoError(t, s.Configure("delay=2h"))
	assert.Empty(t, s.Warnings())
	require.NoError(t, s.Configure("delay=1h"))
	assert.Contains(t, s.Warnings(), "podlapse restamp -n "+s.Name)

	require.NoError(t, s.Configure("owners=RayCluster"))
	assert.Regexp(t, "RayCluster.*--owner-rules.*wait-for-owner=false", s.Warnings())

	require.NoError(t, s.Configure("owners=known", "enabled=false"))
	assert.Contains(t, s.Warnings(), "podlapse.io/enabled has no effect as an annotation")

	labelled := harness.Pod(s.Name, "labelled")
	labelled.Labels = harness.Settings("delay=5m")
	s.Create(labelled)
	assert.Contains(t, s.Warnings(), "podlapse.io/delay has no effect as a label")

	s.Apply(harness.CronJob(s.Name, "nightly"))
	warningsOn := func(setting string) string {
		_, err := s.Client.BatchV1().CronJobs(s.Name).Patch(t.Context(), "nightly", types.MergePatchType,
			harness.MetadataPatch("annotations", harness.Settings(setting)), metav1.PatchOptions{})
		require.NoError(t, err)
		return s.Warnings()
	}
	assert.Empty(t, warningsOn("delay=2h"))
	assert.Empty(t, warningsOn("delay=3h"))
	assert.Contains(t, warningsOn("delay=2h"), "existing pods take only what keeps them longer")
	require.NoError(t, s.Configure("max-delay=7d"))
	assert.Contains(t, s.Warnings(), "existing pods take only", "a first limit, in a namespace that has a pod")

	s.Enable("false")
	assert.NotContains(t, s.Warnings(), "restamp", "an opt-out needs no further step")
}

func TestKubeSystemAndOurOwnNamespaceCannotOptIn(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "")
	for _, name := range []string{metav1.NamespaceSystem, harness.InstallNamespace} {
		_, err := s.Client.CoreV1().Namespaces().Patch(t.Context(), name, types.MergePatchType,
			harness.MetadataPatch("labels", harness.Settings("enabled=true")), metav1.PatchOptions{})
		require.NoError(t, err)
		assert.Contains(t, s.Warnings(), "always leaves namespace "+name+" alone")

		pod := harness.Pod(name, "system")
		pod.Spec = register.ProbePod().Spec // passes our own namespace's Pod Security level
		pod = s.Must(s.Client.CoreV1().Pods(name).Create(t.Context(), pod, metav1.CreateOptions{}))
		assert.NotContains(t, pod.Annotations, stamp.PolicyAnnotation)
		pod = s.Must(s.Client.CoreV1().Pods(name).Patch(t.Context(), "system", types.MergePatchType, refreshPatch, metav1.PatchOptions{}))
		assert.NotContains(t, pod.Annotations, stamp.PolicyAnnotation)
		assert.NotContains(t, pod.Labels, stamp.ReapLabel)
	}
}

func TestEverySpellingOfTheOptInLabelStamps(t *testing.T) {
	t.Parallel()
	for enabled, dryRun := range map[string]bool{"TRUE": false, "yes": false, "eNaBlEd": false, "dry-run": true, "DryRun": true} {
		s := shared.Space(t, enabled)
		assert.Equal(t, dryRun, s.Stamp(s.Pod("one")).DryRun, enabled)
	}
}

func TestACopiedStampIsReplacedOrRemoved(t *testing.T) {
	t.Parallel()
	original := shared.Space(t, "true", "delay=0").Pod("original")
	copyTo := func(s *harness.Space) *corev1.Pod {
		pod := harness.Pod(s.Name, "copy")
		pod.Labels, pod.Annotations = original.Labels, original.Annotations
		return s.Create(pod)
	}
	in := shared.Space(t, "true", "delay=5h")
	assert.Equal(t, hours(5), in.Stamp(copyTo(in)).Delay.Succeeded)

	out := copyTo(shared.Space(t, ""))
	assert.Empty(t, out.Annotations)
	assert.Empty(t, out.Labels)
}

func TestAPodWithNoRoomForAStampIsStillCreatedAndFailsNoBackfill(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	pod := harness.Pod(s.Name, "full")
	pod.Annotations["notes"] = strings.Repeat("x", 256<<10-20)
	assert.NotContains(t, s.Create(pod).Annotations, stamp.PolicyAnnotation)
	assert.Contains(t, s.Warnings(), "no room for a stamp")

	assert.Contains(t, backfill(t, s).Stderr, "no room for a stamp")
	assert.Empty(t, s.List(stamp.ReapLabel))
}

func TestAStampIsCrowdedOutOnlyByTheSwitchToADryRun(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	pod := s.Pod("crowded")
	stamped := pod.Annotations[stamp.PolicyAnnotation]
	pod.Annotations = map[string]string{"notes": strings.Repeat("x", 256<<10-20)}
	_, err := s.Pods.Update(t.Context(), pod, metav1.UpdateOptions{})
	require.ErrorContains(t, err, "no room for a stamp")

	// The stamp fits to the byte, so it cannot gain the dry-run flag.
	room := 256<<10 - len("notes"+stamp.PolicyAnnotation+stamped)
	pod.Annotations = map[string]string{"notes": strings.Repeat("x", room), stamp.PolicyAnnotation: stamped}
	s.Must(s.Pods.Update(t.Context(), pod, metav1.UpdateOptions{}))
	s.Enable("dry-run")
	assert.Contains(t, backfill(t, s).Stdout, "the webhook gave it no stamp")
	assert.Empty(t, s.List(stamp.ReapLabel))
}

func TestAMirrorPodIsNeverStamped(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	pod := harness.Pod(s.Name, "static")
	pod.Annotations[corev1.MirrorPodAnnotationKey], pod.Spec.NodeName = "hash", "node-1"
	assert.NotContains(t, s.Create(pod).Annotations, stamp.PolicyAnnotation)
}

func TestTheSelectorJudgesPresentLabels(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true", "delay=0", "selector=logs in (shipped)")
	pod := s.Succeed(s.Pod("build"))
	s.Stay(pod)
	s.Must(s.Pods.Patch(t.Context(), pod.Name, types.MergePatchType, harness.MetadataPatch("labels", map[string]string{"logs": "shipped"}), metav1.PatchOptions{}))
	s.AwaitGone(pod)
}

func selectingOnOurLabel(namespace string) map[string]*appsv1.ReplicaSet {
	equal := harness.ReplicaSet(namespace, "equal")
	equal.Spec.Selector.MatchLabels[stamp.ReapLabel], equal.Spec.Template.Labels[stamp.ReapLabel] = "never", "never"
	absent := harness.ReplicaSet(namespace, "absent")
	absent.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: stamp.ReapLabel, Operator: metav1.LabelSelectorOpDoesNotExist}}
	return map[string]*appsv1.ReplicaSet{"equal": equal, "absent": absent}
}

func TestAReplicaSetThatSelectsOnOurLabelIsRefused(t *testing.T) {
	t.Parallel()
	for name, set := range selectingOnOurLabel(shared.Space(t, "true").Name) {
		require.ErrorContains(t, shared.Apply(t.Context(), set), "spec.selector: the label podlapse.io/reap is podlapse's to set", name)
	}
}
