package edits

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestAHeldPodGoesWithARunWhoseNameCanComeBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.TaskRun, harness.Workflow} {
		s := spaceIn(t, shared, "delay=0", "wait-for-owner=false")
		s.Pause("true")
		run := kind.New(s.Name, "build")
		run.SetGenerateName("build-") // It is ignored beside a name.
		s.Apply(run)
		pod := s.Succeed(s.podOf(run, "build-pod"))
		assert.Contains(t, s.cli("hold", pod.Name).Stderr, "podlapse keeps it, but deleting "+kind.Name+"/build takes the pod")
		s.Pause("false")
		s.Stay(pod)
		assert.False(t, anchored(s.Get(pod)))
		assert.Contains(t, s.cli("explain", pod.Name).Stdout, "deleting "+kind.Name+"/build takes the pod")

		s.remove(run, metav1.DeletePropagationBackground)
		s.AwaitGone(pod)
	}
}

func TestAHeldPodOutlivesARunWhoseNameWasGenerated(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	run := harness.TaskRun.New(s.Name, "")
	run.SetGenerateName(strings.Repeat("long", 15))
	run, err := s.resource(run).Create(t.Context(), run, metav1.CreateOptions{})
	require.NoError(t, err)
	pod := s.Succeed(s.podOf(run, "build-pod"))
	assert.Empty(t, s.cli("hold", pod.Name).Stderr)
	s.remove(run, metav1.DeletePropagationBackground)
	s.Stay(s.awaitPod(pod, orphaned))
	assert.NotContains(t, s.cli("status").Stdout, "outlived-run")
}

// The Job controller adopts whatever its selector matches, and counts it.
func TestTheNextJobWithTheSameSelectorDoesNotFindAHeldPod(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	newJob := func() *batchv1.Job {
		job := harness.Job(s.Name, "report")
		job.Spec.ManualSelector = new(true)
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: job.Spec.Template.Labels}
		s.Apply(job)
		return job
	}
	job := newJob()
	pod := s.awaitPod(s.Succeed(s.NewPodOf("report")), func(pod *corev1.Pod) bool { return len(pod.Finalizers) == 0 })
	assert.Contains(t, s.cli("hold", pod.Name).Stderr, "deleting Job/report takes the pod")
	s.remove(job, metav1.DeletePropagationBackground)
	s.AwaitGone(pod)
	newJob()
	assert.NotEqual(t, pod.UID, s.NewPodOf("report").UID)
}

// anchorAsBefore gives a pod its second owner as the last release did, whatever its run's name.
func (s *space) anchorAsBefore(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	namespace, err := s.Client.CoreV1().Namespaces().Get(s.t.Context(), s.Name, metav1.GetOptions{})
	require.NoError(s.t, err)
	const format = `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":%q,"uid":%q}]}}`
	patch := fmt.Appendf(nil, format, s.Name, namespace.UID)
	options := metav1.PatchOptions{FieldManager: kube.FieldManager}
	return s.Must(s.Pods.Patch(s.t.Context(), pod.Name, types.StrategicMergePatchType, patch, options))
}

func TestWhatEarlierReleasesLeftOfAHold(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	require.NoError(t, c.InstallCRDs(t.Context(), harness.TaskRun.CRD()))
	process := must[*harness.Process](t)
	first := process(c.StartWebhook(t.Context()))
	s := spaceIn(t, c, "delay=1s")
	pods := map[string]*corev1.Pod{}
	for name, owner := range map[string]harness.Object{
		"fixed":     harness.TaskRun.New(s.Name, "fixed"),
		"generated": harness.Generated(harness.TaskRun.New(s.Name, "generated")),
		"run-gone":  harness.TaskRun.New(s.Name, "gone"),
		"job-gone":  harness.UnmanagedJob(s.Name, "gone"),
	} {
		s.Apply(owner)
		pods[name] = s.podOf(owner, name, "hold=true")
	}
	first.Kill()
	for name, pod := range pods {
		pod = s.anchorAsBefore(s.Succeed(pod))
		if strings.HasSuffix(name, "gone") { // As the garbage collector leaves it.
			pod.OwnerReferences = []metav1.OwnerReference{pod.OwnerReferences[slices.IndexFunc(pod.OwnerReferences, stamp.IsAnchor)]}
			s.Must(s.Pods.Update(t.Context(), pod, metav1.UpdateOptions{}))
		}
	}
	// After a rollback, the release before that stamped such a pod for its Namespace.
	rolledBack := harness.Pod(s.Name, "rolled-back", "hold=true")
	rolledBack.GenerateName = "rolled-"
	rolledBack.OwnerReferences = s.Get(pods["job-gone"]).OwnerReferences
	rolledBack.Labels = map[string]string{stamp.ReapLabel: "never"}
	rolledBack.Annotations[stamp.PolicyAnnotation] = fmt.Sprintf(`{"v":1,"namespace":%[1]q,"strategy":"OnPodCompletion",`+
		`"delay":{"succeeded":"1s","failed":"1s","disrupted":"1s"},"owner":{"kind":"Namespace","name":%[1]q,"uid":%[2]q,"eligible":false}}`,
		s.Name, rolledBack.OwnerReferences[0].UID)
	rolledBack = s.Succeed(s.Create(rolledBack))
	process(c.StartWebhook(t.Context()))
	process(c.StartReaper(t.Context()))

	s.awaitPod(pods["fixed"], func(pod *corev1.Pod) bool { return !anchored(pod) })
	vouchedFor := s.awaitPod(pods["generated"], func(pod *corev1.Pod) bool { return pod.Annotations[stamp.OutlivesAnnotation] != "" })
	assert.True(t, anchored(vouchedFor))
	s.awaitPod(rolledBack, func(pod *corev1.Pod) bool { return pod.Labels[stamp.ReapLabel] != "never" })
	status := c.Podlapse("status")
	assert.Equal(t, 1, status.Code)
	assert.Regexp(t, `outlived-run.* failed +1 pod left by a hold, .*: run-gone\n`, status.Stdout)
	assert.Contains(t, status.Stderr, `"kubectl delete pod -n `+s.Name+` run-gone"`)

	s.cli("release", rolledBack.Name)
	s.AwaitGone(rolledBack)
	s.RemoveOptIn()
	assert.Contains(t, c.Podlapse("status").Stdout, ": run-gone", "it misleads a later run also where podlapse is off")
}

func TestWhatCameFromAJobThatHasGoneOutlastsAnOptOut(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=0")
	before, during := harness.UnmanagedJob(s.Name, "before", "delay=30d"), harness.UnmanagedJob(s.Name, "during", "delay=30d")
	s.Apply(before, during)
	pods := []*corev1.Pod{s.Fail(s.podOf(before, "before", "hold=true")), s.Fail(s.podOf(during, "during", "hold=true"))}
	for _, pod := range pods {
		s.awaitPod(pod, anchored)
	}
	s.remove(before, metav1.DeletePropagationBackground)
	s.awaitPod(pods[0], orphaned)

	s.RemoveOptIn()
	for _, pod := range pods {
		s.awaitPod(pod, func(pod *corev1.Pod) bool { return s.Stamp(pod).DryRun })
	}
	s.remove(during, metav1.DeletePropagationBackground)
	s.awaitPod(pods[1], orphaned)
	optedInAt := time.Now()
	s.Enable("true")
	s.cli("release", "before", "during")
	for _, pod := range pods {
		restored := s.Stamp(s.awaitPod(pod, func(pod *corev1.Pod) bool { return !s.Stamp(pod).DryRun }))
		assert.Equal(t, "720h", restored.Value(stamp.KeyFailedDelay))
		assert.True(t, restored.StampedAt.After(optedInAt), "after an opt-in it gets its full delay")
	}
	s.Stay(pods...)

	require.NoError(t, s.Configure("max-delay=1d"))
	s.AwaitShorter(pods[0])
	assert.NotContains(t, s.cli("plan").Stdout, "restamp", "a restamp leaves them alone")
	assert.NotContains(t, s.cli("explain", "before").Stdout, "--confirm")
}
