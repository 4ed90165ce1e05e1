package edits

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

// failedJob has the Job controller make a pod, which then fails.
func (s *space) failedJob(job *batchv1.Job) *corev1.Pod {
	s.t.Helper()
	job.Spec.BackoffLimit = new(int32(0))
	s.Apply(job)
	pod := s.Fail(s.NewPodOf(job.Spec.Template.Labels["app"]))
	s.Await(func() error {
		found, err := s.Client.BatchV1().Jobs(s.Name).Get(s.t.Context(), job.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && slices.ContainsFunc(found.Status.Conditions, hasFailed) {
			return nil
		}
		return errors.Join(errors.New("the Job has not failed yet"), err)
	})
	return pod
}

func hasFailed(condition batchv1.JobCondition) bool { return condition.Type == batchv1.JobFailed }

func TestAHeldPodOutlivesEachDeleteOfItsJobAndGoesAfterItsRelease(t *testing.T) {
	t.Parallel()
	for _, how := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			s := spaceIn(t, shared, "delay=0")
			s.Pause("true")
			job := harness.Job(s.Name, "report")
			pod := s.failedJob(job)
			assert.Empty(t, s.cli("hold", pod.Name, "--for", "3d").Stderr)
			require.True(t, anchored(s.Get(pod)), "the command waits for that")
			s.Pause("false")
			s.remove(job, how)
			s.awaitPod(pod, orphaned)

			again := harness.Job(s.Name, "report")
			s.AwaitGone(s.failedJob(again))
			s.Stay(pod)
			assert.Regexp(t, `Why: +held until`, s.cli("explain", pod.Name).Stdout)
			s.cli("release", pod.Name)
			s.AwaitGone(pod)
		})
	}
}

func TestAHeldPodOutlivesAHistoryLimit(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	cronJob := harness.CronJob(s.Name, "nightly")
	cronJob.Spec.Schedule = "0 * * * *"
	cronJob.Spec.FailedJobsHistoryLimit = nil
	s.Apply(cronJob)
	first := harness.RunOf(cronJob, "nightly-1")
	pod := s.failedJob(first)
	assert.Contains(t, s.cli("plan").Stdout, "the history limit of CronJob/nightly may take it sooner, since it keeps 1 run that failed")
	s.cli("hold", pod.Name)
	assert.NotContains(t, s.cli("plan").Stdout, "history limit")
	time.Sleep(time.Second) // The controller orders Jobs by the second in which they started.
	s.failedJob(harness.RunOf(cronJob, "nightly-2"))
	s.awaitRemoved(first)
	s.Stay(s.awaitPod(pod, orphaned))
}

func TestAHoldInTheTemplateOutlivesATTLOfZeroButNotMaxDelay(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "max-delay=15s")
	job := harness.Job(s.Name, "report")
	job.Spec.TTLSecondsAfterFinished = new(int32(0))
	job.Spec.Template.Annotations = harness.Settings("hold=true")
	pod := s.failedJob(job)
	s.awaitRemoved(job)
	s.awaitPod(pod, orphaned)
	assert.GreaterOrEqual(t, s.AwaitGone(pod).Sub(harness.FinishedAt(pod)), 15*time.Second)
}

func TestPlanAndExplainNameATTLThatComesFirst(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=1d")
	job := harness.Job(s.Name, "report")
	job.Spec.TTLSecondsAfterFinished = new(int32(3600))
	pod := s.failedJob(job)
	workflow := harness.Workflow.New(s.Name, "etl")
	workflow.Object["spec"] = map[string]any{
		"ttlStrategy": map[string]any{"secondsAfterCompletion": int64(60), "secondsAfterFailure": int64(7200)},
		"podGC":       map[string]any{"strategy": "OnWorkflowSuccess"},
	}
	s.Apply(workflow)
	step := s.Fail(s.podOf(workflow, "step"))
	s.Apply(harness.WithStatus(workflow, map[string]any{"phase": "Failed", "finishedAt": time.Now().Format(time.RFC3339)}))
	time.Sleep(time.Second) // The time left is rounded to seconds, so at first it can read as a full hour.

	plan := s.cli("plan").Stdout
	assert.Regexp(t, pod.Name+` .* wait +in 59m .*but the ttlSecondsAfterFinished of Job/report takes it first`, plan)
	assert.Regexp(t, `step .* wait +in 119m .*but the ttlStrategy of Workflow/etl takes it first`, plan)
	assert.Regexp(t, `Deadline: .*in 59m.*, by the ttlSecondsAfterFinished of Job/report`, s.cli("explain", pod.Name).Stdout)
	assert.Contains(t, s.cli("hold", step.Name).Stderr, "Argo deletes it by the podGC of Workflow/etl")
	s.Must(s.Annotate(pod, "delay=10m"))
	assert.NotContains(t, s.cli("plan").Stdout, "Job/report takes it first")
	assert.Regexp(t, `step .* keep +in 119m +held.*but the ttlStrategy of Workflow/etl takes it first`, s.cli("plan").Stdout)
}

func TestDeletingAJobStillStopsItsHeldPod(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	job := harness.Job(s.Name, "endless")
	s.Apply(job)
	pod := s.Run(s.NewPodOf("endless"))
	assert.Empty(t, s.cli("hold", pod.Name).Stderr)
	s.Stay(pod)
	s.remove(job, metav1.DeletePropagationBackground)
	s.AwaitGone(pod)
}

func TestAnExpiredHoldLetsThePodGoWithItsJob(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	job := harness.UnmanagedJob(s.Name, "report")
	s.Apply(job)
	pod := s.Fail(s.podOf(job, "report"))
	s.cli("hold", pod.Name, "--for", "8s")
	require.True(t, anchored(s.Get(pod)))
	s.awaitPod(pod, func(pod *corev1.Pod) bool { return !anchored(pod) })
	s.remove(job, metav1.DeletePropagationBackground)
	s.AwaitGone(pod)
}

func TestThePodsOfAHeldRunStayHeldWhenItGoes(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=0")
	s.Pause("true")
	pipeline := harness.Generated(harness.PipelineRun.New(s.Name, "release"))
	workflow := harness.Generated(harness.Workflow.New(s.Name, "etl"))
	s.Apply(pipeline, workflow)
	task := harness.OwnedBy(pipeline, harness.TaskRun.New(s.Name, "release-task"))
	s.Apply(task)
	pods := []*corev1.Pod{s.Fail(s.podOf(task, "task")), s.Fail(s.podOf(workflow, "step"))}
	assert.Empty(t, s.cli("hold", "pipelinerun/release-x7k2p", "workflow/etl-x7k2p").Stderr)
	s.Pause("false")
	refused := s.cli("release", "task")
	assert.Equal(t, "pod/task is still held, by PipelineRun/release-x7k2p\n", refused.Stdout)
	assert.Contains(t, refused.Stderr, `run "podlapse release PipelineRun/release-x7k2p"`)
	assert.Contains(t, s.cli("release", "task", "-o", "json").Stdout, `"held": true`)
	assert.Equal(t, "true", s.Get(pods[0]).Annotations[stamp.RunHoldAnnotation])

	s.remove(pipeline, metav1.DeletePropagationForeground)
	s.remove(workflow, metav1.DeletePropagationBackground)
	require.NoError(t, s.Configure("delay=1s"))
	for _, pod := range pods {
		s.awaitPod(pod, orphaned)
		s.awaitSetting(pod, stamp.KeyFailedDelay, "1s")
	}
	s.Stay(pods...)
	assert.Equal(t, "pod/task released\npod/step released\n", s.cli("release", "task", "step").Stdout)
	for _, pod := range pods {
		s.AwaitGone(pod)
	}
}

func TestReleasingARunFreesTheCopiesOfItsHoldAndNoOther(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	pipeline := harness.Generated(harness.PipelineRun.New(s.Name, "release", "hold=true"))
	s.Apply(pipeline)
	task := harness.OwnedBy(pipeline, harness.TaskRun.New(s.Name, "release-task", "hold=true"))
	s.Apply(task)
	copied := s.awaitPod(s.Fail(s.podOf(task, "copied", "hold=true")), anchored)
	own := s.awaitPod(s.Fail(s.podOf(task, "own", "hold=2099-01-01T00:00:00Z")), anchored)
	same := s.Fail(s.podOf(task, "same"))
	s.cli("hold", same.Name)
	stranger := s.Fail(s.Pod("stranger", "hold=true"))

	released := s.cli("release", "pipelinerun/release-x7k2p")
	assert.Empty(t, released.Stderr)
	assert.Contains(t, released.Stdout, "Pod/copied released")
	assert.Equal(t, "true", s.Get(same).Annotations[stamp.HoldAnnotation])
	copied = s.awaitPod(copied, func(pod *corev1.Pod) bool { return !anchored(pod) })
	assert.NotContains(t, copied.Annotations, stamp.HoldAnnotation)
	assert.NotContains(t, copied.Annotations, stamp.RunHoldAnnotation)
	own = s.awaitPod(own, func(pod *corev1.Pod) bool { return pod.Annotations[stamp.RunHoldAnnotation] == "" })
	assert.True(t, anchored(own))
	assert.Equal(t, "true", s.Get(stranger).Annotations[stamp.HoldAnnotation])
}

func TestANewRunThatIsHeldGetsAWarning(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	_, err := s.Client.BatchV1().Jobs(s.Name).Create(t.Context(), harness.UnmanagedJob(s.Name, "rerun", "hold=true"), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Contains(t, s.Warnings(), "the new run is held")
}

func TestATenantWhoMayOnlyPatchGetsAHoldAndNoMore(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	name := metav1.ObjectMeta{Namespace: s.Name, Name: "tenant"}
	s.Apply(
		&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}}}},
		&rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "tenant"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "tenant"}}},
	)
	config := rest.CopyConfig(shared.Config)
	config.Impersonate.UserName = "tenant"
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(s.Name)
	job := harness.UnmanagedJob(s.Name, "report")
	s.Apply(job)
	pod := s.Fail(s.podOf(job, "report"))
	patch := func(body []byte) error {
		_, err := pods.Patch(t.Context(), pod.Name, types.MergePatchType, body, metav1.PatchOptions{})
		return err
	}
	s.Await(func() error { return patch(harness.MetadataPatch("annotations", harness.Settings("hold=true"))) })
	s.awaitPod(pod, anchored)
	assert.ErrorContains(t, patch([]byte(`{"metadata":{"ownerReferences":null}}`)), "cannot set an ownerRef on a resource you can't delete")

	require.NoError(t, s.Client.CoreV1().Namespaces().Delete(t.Context(), s.Name, metav1.DeleteOptions{}))
	s.Await(func() error {
		_, err := s.Client.CoreV1().Namespaces().Get(t.Context(), s.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("the namespace is still there"), err)
	})
}

func TestTheCopyFollowsTheHoldOfAJobThatHasLostItsCronJob(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	cronJob := harness.CronJob(s.Name, "nightly")
	s.Apply(cronJob)
	pod := s.failedJob(harness.RunOf(cronJob, "nightly-1"))
	s.remove(cronJob, metav1.DeletePropagationOrphan)
	s.cli("hold", "job/nightly-1", "--for", "1h")
	assert.Empty(t, s.cli("hold", "job/nightly-1").Stderr)
	assert.Equal(t, "true", s.Get(pod).Annotations[stamp.RunHoldAnnotation])
	s.cli("release", "job/nightly-1")
	s.awaitPod(pod, func(pod *corev1.Pod) bool { return !anchored(pod) })
}

func TestAfterAnOptOutOurOwnAnchorStillGoesWithItsHold(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	job := harness.UnmanagedJob(s.Name, "report")
	s.Apply(job)
	pod := s.awaitPod(s.Fail(s.podOf(job, "report", "hold=true")), anchored)
	anothers := harness.OwnedBy(job, harness.Pod(s.Name, "anothers"))
	anothers.OwnerReferences = pod.OwnerReferences
	anothers = s.Fail(s.Create(anothers))
	s.RemoveOptIn()
	require.True(t, anchored(s.awaitPod(pod, func(pod *corev1.Pod) bool { return pod.Labels[stamp.ReapLabel] == "" })))
	s.cli("release", pod.Name)
	s.awaitPod(pod, func(pod *corev1.Pod) bool { return !anchored(pod) })
	assert.True(t, anchored(s.Get(anothers)))
}
