package diagnose

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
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

func TestATimeoutIsBlamedOnWhatCouldNotStart(t *testing.T) {
	const pipeline = `{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: p, uid: p}, status: {
 conditions: [{type: Succeeded, status: "False", reason: PipelineRunTimeout}],
 childReferences: [{kind: TaskRun, name: a}, {kind: TaskRun, name: b}]}}`
	task := func(name, pod string) string {
		return fmt.Sprintf(`
---
{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: %[1]s, uid: %[1]s, labels: {tekton.dev/pipelineTask: %[1]s},
 ownerReferences: [{uid: p, controller: true}]}, status: {podName: %[2]q, conditions: [{type: Succeeded, status: "False",
 reason: TaskRunCancelled, message: the PipelineRun it belongs to has timed out}]}}`, name, pod)
	}
	pod := func(name, state string) *archive.Record {
		record := podIn(stamp.Ref{Kind: taskRunKind, Name: name}, name+" 0 9 "+state)
		record.Labels = map[string]string{taskRunLabel: name, pipelineTaskLabel: name}
		return record
	}
	s := parse(t, pipeline+task("a", "a")+task("b", "b"))
	assert.Equal(t, "task b: no secret (PipelineRunTimeout)", s.run([]*archive.Record{pod("a", "late"), pod("b", "waited")}).Cause)

	const refused = "\n---\n{apiVersion: v1, kind: Event, reason: ExceededResourceQuota, message: over quota, involvedObject: {uid: b}}"
	s = parse(t, pipeline+task("a", "a")+task("b", "")+refused)
	assert.Equal(t, "task b: its pod cannot be created: over quota (PipelineRunTimeout)", s.run([]*archive.Record{pod("a", "late")}).Cause)

	workflow := timedOutAt(t, flow(t, `[]`, "w.a Pod Failed w t", "w.b Pod Failed w t", "w DAG Failed - main"), "w.a", "w.b")
	step := podIn(stamp.Ref{Kind: workflowKind, Name: "w"}, "w-2 0 9 waited")
	step.Task = "w.b"
	step.Labels = map[string]string{workflowLabel: "w"}
	assert.Equal(t, "task b: no secret (the Workflow's deadline passed)", workflow.run([]*archive.Record{step}).Cause)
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
