package harness

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
)

// FinishedJob gives a Job the status that its controller would, with no pod ever made.
// A Job that is to get one must have spec.managedBy, or that controller must be off.
func FinishedJob(job *batchv1.Job, succeeded bool, at time.Time) *batchv1.Job {
	job, when := job.DeepCopy(), metav1.NewTime(at)
	job.Status = batchv1.JobStatus{StartTime: &when}
	if succeeded {
		job.Status.CompletionTime = &when
		job.Status.Succeeded = 1
	}
	for _, step := range finalConditions(succeeded) {
		condition := batchv1.JobCondition{Type: step, Status: corev1.ConditionTrue, LastTransitionTime: when}
		job.Status.Conditions = append(job.Status.Conditions, condition)
	}
	return job
}

// finalConditions are those that the API server demands of a finished Job, and takes.
func finalConditions(succeeded bool) []batchv1.JobConditionType {
	switch {
	case !succeeded:
		return []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	case controlplane.OlderThan(31):
		return []batchv1.JobConditionType{batchv1.JobComplete}
	}
	return []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
}

// UnmanagedJob is a Job that Kubernetes' controller leaves alone.
func UnmanagedJob(namespace, name string, settings ...string) *batchv1.Job {
	job := Job(namespace, name, settings...)
	job.Spec.ManagedBy = new("example.com/test")
	return job
}

// Jobs is the kind of a Job, for the dynamic client.
var Jobs = Kind{"batch", "v1", "Job", "jobs"}

// InstallEngines defines the kinds of Argo and Tekton, with no controller.
func (c *Cluster) InstallEngines(ctx context.Context) error {
	return c.InstallCRDs(ctx, Workflow.CRD(), PipelineRun.CRD(), TaskRun.CRD())
}

// StartJobController starts that of Kubernetes, and no other.
func (c *Cluster) StartJobController(ctx context.Context) error {
	_, err := c.StartControllerManager(ctx, "--controllers=job-controller")
	return err
}
