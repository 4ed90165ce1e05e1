package archive

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

// awaitPods returns them once there are n that fit.
func awaitPods(s *harness.Space, n int, fits func(corev1.Pod) bool) (pods []corev1.Pod) {
	s.Await(func() error {
		pods = slices.DeleteFunc(s.List(""), func(pod corev1.Pod) bool { return !fits(pod) })
		if len(pods) != n {
			return fmt.Errorf("%d pods fit, and not %d", len(pods), n)
		}
		return nil
	})
	return pods
}

func TestThePodsThatARealJobDeletes(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).StartJobController)
	r.start()
	start := func(s *harness.Space, job *batchv1.Job, n int) []corev1.Pod {
		job.Spec.Parallelism = new(int32(n))
		job.Spec.Template.Spec.NodeName = kubelet.LogNode
		s.Apply(job)
		pods := awaitPods(s, n, func(corev1.Pod) bool { return true })
		for i := range pods {
			pods[i] = *s.Run(&pods[i])
			r.Logs.Start(&pods[i], "main").Print("working\n").Exit()
		}
		return pods
	}
	// stopDeleted acts as the kubelet, and returns the Job's record.
	stopDeleted := func(t *testing.T, s *harness.Space, n int) (run *archive.Record, pods []*archive.Record) {
		deleted := awaitPods(s, n, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		for _, pod := range deleted {
			s.Must(kubelet.Fail(t.Context(), s.Client, &pod, 143, time.Now()))
		}
		s.Await(func() error {
			pods = records(t, r.typed(s, "history -o json"))
			if len(pods) < n {
				return fmt.Errorf("%d pods are saved", len(pods))
			}
			return nil
		})
		r.awaitRuns(s, 1)
		return records(t, r.typed(s, "history --runs -o json"))[0], pods
	}

	t.Run("more than its Events name", func(t *testing.T) {
		s := r.Space(t, "true", "delay=1d", "archive=finished")
		first := start(s, harness.Job(s.Name, "wide"), 30)[7]
		r.record(s, s.Must(kubelet.Fail(t.Context(), s.Client, &first, 3, time.Now())))
		run, pods := stopDeleted(t, s, 29)
		assert.Equal(t, "container main exited with 3 (BackoffLimitExceeded)", run.Cause)
		assert.Equal(t, first.UID, run.Culprit.UID)
		for _, pod := range pods {
			if pod.UID != first.UID {
				assert.Equal(t, "Job/wide deleted it: Job has reached the specified backoff limit", pod.Cause)
			}
		}
	})

	t.Run("one that kept crashing", func(t *testing.T) {
		s := r.Space(t, "true", "delay=1d", "archive=finished")
		job := harness.Job(s.Name, "crashloop")
		job.Spec.BackoffLimit = new(int32(4))
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		pod := start(s, job, 1)[0]
		for range 4 {
			s.Must(kubelet.Restart(t.Context(), s.Client, &pod, 7, time.Now()))
		}
		run, _ := stopDeleted(t, s, 1)
		assert.Equal(t, "container main exited with 7, in a crash loop (BackoffLimitExceeded)", run.Cause)
		assert.EqualValues(t, 4, run.Culprit.Attempt)
	})
}
