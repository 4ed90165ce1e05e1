package diagnose

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
)

func setCondition(t *testing.T, run *unstructured.Unstructured, status, reason, message string) {
	condition := map[string]any{"type": "Succeeded", "status": status, "reason": reason, "message": message}
	require.NoError(t, unstructured.SetNestedSlice(run.Object, []any{condition}, "status", "conditions"))
}

func TestAPipelinesTimeoutIsNoCancel(t *testing.T) {
	s := load(t, "tekton-cancelled.yaml").without("Event")
	task := s.find(taskRunKind, "cancelled-e2e")
	const why = "TaskRun cancelled as the PipelineRun it belongs to has timed out."
	setCondition(t, s[0], "False", "PipelineRunTimeout", `PipelineRun "cancelled" failed to finish within "1m0s"`)
	setCondition(t, task, "False", "TaskRunCancelled", `TaskRun "cancelled-e2e" was cancelled. `+why)
	require.NoError(t, unstructured.SetNestedField(task.Object, why, "spec", "statusMessage"))

	run := s.diagnose()
	assert.False(t, run.Cancelled)
	assert.Equal(t, "task e2e, step long: had not finished when the pipeline timed out (PipelineRunTimeout)", run.Cause)
	assert.Equal(t, "step-long", run.Culprit.Container)
	assert.Equal(t, archive.ByDeadline, s.pods()[0].EndedBy)
	assert.Equal(t, "step-long", s.without("TaskRun").diagnose().Culprit.Container)
}

func TestAPodThatTektonDeletedSaysWhy(t *testing.T) {
	for name, want := range map[string]string{
		"tekton-cancelled.yaml":    "its TaskRun was cancelled",
		"tekton-task-timeout.yaml": "its task timed out after 40s",
	} {
		s := load(t, name)
		assert.Equal(t, want, s.without("Event").pods()[0].Cause)
		s[0] = s[len(s)-1]
		assert.Equal(t, want, s.without("TaskRun").pods()[0].Cause, "by the Events alone")
	}
}

func TestAStepThatTektonStoppedInPlaceIsNoCulprit(t *testing.T) {
	pod := PodRecord(ended(137, "Error", `[{"key":"Reason","value":"Cancelled","type":3}]`))
	assert.Equal(t, "container main was stopped by Tekton", pod.Cause)
	assert.Nil(t, CulpritOf(pod))
}

func TestAStoppedSidecarIsNoCulprit(t *testing.T) {
	pod := load(t, "tekton-sidecar-pass.yaml").pods()[0]
	assert.Nil(t, CulpritOf(pod))
	assert.Contains(t, pod.Cause, "its steps passed")
}

func TestAFinallyTaskIsToBlameIfNothingElseFailed(t *testing.T) {
	s := load(t, "tekton-finally.yaml")
	setCondition(t, s.find(taskRunKind, "finally-test"), "True", "Succeeded", "")
	assert.Equal(t, "task notify, step post: exited with 7", s.diagnose().Cause)
}

func TestATaskThatAQuotaRefusesIsNamed(t *testing.T) {
	s := load(t, "tekton-cancelled.yaml").without("Pod").without("Event")
	task := s.find(taskRunKind, "cancelled-e2e")
	task.Object["spec"] = map[string]any{}
	task.Object["status"] = map[string]any{}
	setCondition(t, s[0], "Unknown", "Running", "")
	setCondition(t, task, "Unknown", "ExceededResourceQuota", "exceeded quota: compute")
	assert.Equal(t, "task e2e: its pod cannot be created: exceeded quota: compute", s.diagnose().Cause)

	setCondition(t, s[0], "False", "Failed", "Tasks Completed: 1")
	setCondition(t, task, "False", "TaskRunTimeout", `TaskRun "cancelled-e2e" failed to finish within "1m0s"`)
	event := `{apiVersion: v1, kind: Event, reason: ExceededResourceQuota, message: "exceeded quota: compute", ` +
		`involvedObject: {uid: ` + string(task.GetUID()) + `}}`
	s = slices.Concat(s, parse(t, event))
	run := s.diagnose()
	assert.Equal(t, "task e2e: its pod cannot be created: exceeded quota: compute", run.Cause)
	assert.Equal(t, &archive.Culprit{Task: "e2e"}, run.Culprit)

	alone := s[1:].diagnose()
	assert.Regexp(t, "^TaskRunTimeout: .*; its pod cannot be created: exceeded quota: compute$", alone.Cause)
	assert.Nil(t, alone.Culprit)
}
