package archive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// refusing makes a namespace in which Pod Security admits none of the tests' pods.
func (r *rig) refusing(t *testing.T, enabled string, settings ...string) *harness.Space {
	s := r.Space(t, enabled, settings...)
	patch := harness.MetadataPatch("labels", map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	_, err := s.Client.CoreV1().Namespaces().Patch(t.Context(), s.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	s.Await(func() error {
		_, err := s.Pods.Create(t.Context(), harness.Pod(s.Name, "probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return errors.New("pods are still admitted")
		}
		return nil
	})
	return s
}

// timeOut returns once the Job controller has given up on some Jobs.
func timeOut(t *testing.T, s *harness.Space, jobs ...*batchv1.Job) {
	for _, job := range jobs {
		job.Spec.ActiveDeadlineSeconds = new(int64(2))
		s.Apply(job)
	}
	for _, job := range jobs {
		s.Await(func() error {
			live, err := s.Client.BatchV1().Jobs(s.Name).Get(t.Context(), job.Name, metav1.GetOptions{})
			if err == nil && !slices.ContainsFunc(live.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed }) {
				return fmt.Errorf("%s has not failed", job.Name)
			}
			return err
		})
	}
}

func TestARunThatNeverHadAPod(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).StartJobController)
	ci, optedOut, excluded := r.refusing(t, "true"), r.refusing(t, ""), r.refusing(t, "true")
	silent := r.refusing(t, "true", "archive=never")
	timeOut(t, ci, harness.Job(ci.Name, "before-the-start"))
	r.start("--default=archive=finished", "--exclude-namespace="+excluded.Name)
	r.awaitRuns(ci, 1)

	private := harness.CronJob(ci.Name, "private", "archive=never")
	ci.Apply(private)
	byTemplate := harness.Job(ci.Name, "private-template")
	byTemplate.Spec.Template.Annotations = harness.Settings("archive=never")
	timeOut(t, ci, harness.RunOf(private, "private-1"), byTemplate, harness.Job(ci.Name, "private-job", "archive=never"))
	stuck := harness.RunOf(private, "private-2")
	ci.Apply(stuck)
	require.NoError(t, ci.Client.BatchV1().CronJobs(ci.Name).Delete(t.Context(), private.Name, metav1.DeleteOptions{}))
	remove(t, ci, stuck)
	for _, s := range []*harness.Space{optedOut, excluded} {
		timeOut(t, s, harness.Job(s.Name, "unwanted"))
	}
	asking := harness.Job(silent.Name, "asking")
	asking.Spec.Template.Annotations = harness.Settings("archive=failed")
	timeOut(t, silent, harness.Job(silent.Name, "unwanted"), asking)

	nightly := harness.CronJob(ci.Name, "nightly")
	ci.Apply(nightly)
	last := harness.RunOf(nightly, "nightly-1")
	timeOut(t, ci, last)
	remove(t, ci, last)
	ci.Await(func() error {
		if story := r.typed(ci, "history --runs -o name").Stdout; !strings.Contains(story, last.Name) {
			return fmt.Errorf("the archive has only %s", story)
		}
		return nil
	})

	r.awaitRuns(silent, 1)

	const names = "history --runs --sort-by .name -o jsonpath={.items[*].name}"
	assert.Equal(t, "before-the-start nightly-1", r.typed(ci, names).Stdout)
	assert.Equal(t, "asking", r.typed(silent, names).Stdout)
	for _, s := range []*harness.Space{optedOut, excluded} {
		assert.Empty(t, r.typed(s, names).Stdout, s.Name)
	}
	assert.Regexp(t, `(?s)^Job/nightly-1 failed.*its pod cannot be created: violates PodSecurity`, r.typed(ci, "explain job/nightly-1").Stdout)
	assert.Regexp(t, `CronJob/nightly +1 +1 `, r.typed(ci, "report").Stdout)
}
