package diagnose

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// taskRun has the fields that say how one ended.
type taskRun struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Status, StatusMessage string
		Params                []param
	}
	Status struct {
		Conditions      []metav1.Condition
		PodName         string
		Steps, Sidecars []stepState
	}
}

type param struct {
	Name  string
	Value json.RawMessage
}

type stepState struct {
	corev1.ContainerState
	Container, TerminationReason string
}

func (t taskRun) condition() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(t.Status.Conditions, "Succeeded"), metav1.Condition{})
}

func (t taskRun) words() string { return t.condition().Message + " " + t.Spec.StatusMessage }

func (tekton) neverHadAPod(run *unstructured.Unstructured) bool {
	podName, _, _ := unstructured.NestedString(run.Object, "status", "podName")
	_, hasChildren, _ := unstructured.NestedFieldNoCopy(run.Object, "status", "childReferences")
	return podName == "" && !hasChildren
}

// taskRunsOf returns those of a PipelineRun that has not succeeded.
func taskRunsOf(run Run) (children []stamp.Ref) {
	hasSucceeded := func(c archive.Condition) bool { return c.Type == "Succeeded" && c.Status == "True" }
	if run.Kind != pipelineRunKind || slices.ContainsFunc(conditionsOf(run.Object), hasSucceeded) {
		return nil
	}
	type reference struct{ Kind, Name string }
	type pipelineRun struct {
		Status struct{ ChildReferences []reference }
	}
	for _, child := range decode[pipelineRun](run.Object).Status.ChildReferences {
		if child.Kind == "TaskRun" {
			children = append(children, stamp.Ref{Kind: taskRunKind, Name: child.Name})
		}
	}
	return children
}

func (tekton) read(run Run, status *runStatus) {
	if run.Kind == pipelineRunKind {
		readPipelineRun(run, status)
	} else {
		readTaskRun(run, status)
	}
}

func readTaskRun(run Run, status *runStatus) {
	t := decode[taskRun](run.Object)
	if saysTimeout(t.words()) {
		status.TimedOut = true
		status.isCancelled = false
	}
	if status.Reason == "TaskRunCancelled" && status.TimedOut {
		status.Reason = ""
	}
	if t.Status.PodName == "" {
		status.refusal = t.refusal(run.Events)
		return
	}
	if t.condition().Status == metav1.ConditionFalse {
		status.Culprit, status.Failure = t.failure()
	}
}

// refusal is why a TaskRun has no pod. Its condition says so only until it times out.
func (t taskRun) refusal(events []archive.Event) string {
	if t.condition().Reason == overQuota {
		return PodRefused(t.condition().Message)
	}
	if event := lastEvent(events, overQuota); event.Message != "" {
		return PodRefused(event.Message)
	}
	return ""
}

// failure is for a TaskRun that has failed, or that ran when its pipeline timed out.
func (t taskRun) failure() (archive.Culprit, string) {
	states := t.Status.Steps
	if t.condition().Reason == "SidecarFailed" {
		states = t.Status.Sidecars
	}
	var step stepState
	if i := slices.IndexFunc(states, stepState.hasNotPassed); i >= 0 {
		step = states[i]
	}
	culprit := archive.Culprit{
		Pod: t.Status.PodName, Container: step.Container, Task: t.Metadata.Labels[pipelineTaskLabel], Step: tekton{}.stepOf(step.Container),
	}
	subject := subjectOf(step.Container)
	endedItself := step.Terminated != nil && slices.Contains([]string{"Error", "Completed"}, step.Terminated.Reason)
	switch {
	case step.Waiting != nil && step.Waiting.Message != "":
		return culprit, step.Waiting.Message
	case saysTimeout(t.words()) || t.condition().Status != metav1.ConditionFalse:
		return culprit, subject + " " + describeTimeout(t.words())
	case step.TerminationReason == "TimeoutExceeded":
		return culprit, subject + " " + ranPastTimeout
	case step.Terminated != nil && step.Terminated.Reason == oomKilled:
		return culprit, subject + " " + ranOutOfMemory
	case endedItself:
		return culprit, fmt.Sprintf("%s exited with %d", subject, step.Terminated.ExitCode)
	}
	return culprit, cmp.Or(t.condition().Message, t.condition().Reason)
}

func (s stepState) hasNotPassed() bool {
	hasPassed := s.Terminated != nil && s.Terminated.ExitCode == 0
	return !hasPassed && s.TerminationReason != "Continued" && s.TerminationReason != "Skipped"
}

// readPipelineRun leaves the choice to the pods unless it has every TaskRun, since the PipelineRun itself only counts them.
func readPipelineRun(run Run, status *runStatus) {
	if len(run.Children) == 0 || len(run.Children) != len(taskRunsOf(run)) {
		return
	}
	status.Decisive = true
	var tasks []taskRun
	for _, child := range run.Children {
		tasks = append(tasks, decode[taskRun](child.Object))
	}
	var failures []namedFailure
	for i, t := range tasks {
		refusal := ""
		if t.Status.PodName == "" {
			refusal = t.refusal(run.Children[i].Events)
		}
		isWaiting := t.condition().Status == metav1.ConditionUnknown
		if refusal != "" && isWaiting && !status.hasEnded {
			status.refusal = "task " + t.Metadata.Labels[pipelineTaskLabel] + ": " + refusal
		}
		wasCutShort := status.TimedOut && (isWaiting || saysTimeout(t.words()))
		if !wasCutShort && !t.failsItsPipeline() {
			continue
		}
		failure := namedFailure{at: t.condition().LastTransitionTime.Time, isHandler: isFinally(t.Metadata.Labels), wasCutShort: wasCutShort}
		failure.culprit, failure.text = t.failure()
		failure.culprit.Leg = t.legAmong(tasks)
		failure.text = cmp.Or(refusal, failure.text)
		failure.wasRefused = wasCutShort && refusal != ""
		failures = append(failures, failure)
	}
	status.blameFirst(failures)
}

func (t taskRun) failsItsPipeline() bool {
	isTolerated := t.condition().Reason == "FailureIgnored" || isToleratedTask(t.Metadata.Annotations)
	wasCancelled := t.condition().Reason == "TaskRunCancelled" && !saysTimeout(t.words())
	return t.condition().Status == metav1.ConditionFalse && !isTolerated && !wasCancelled
}

// legAmong names the parameters in which the TaskRuns of one task differ.
func (t taskRun) legAmong(all []taskRun) string {
	var differing []string
	for _, own := range t.Spec.Params {
		isSame := func(p param) bool { return p.Name == own.Name && bytes.Equal(p.Value, own.Value) }
		differs := slices.ContainsFunc(all, func(other taskRun) bool {
			isLeg := other.Metadata.Labels[pipelineTaskLabel] == t.Metadata.Labels[pipelineTaskLabel]
			return isLeg && !slices.ContainsFunc(other.Spec.Params, isSame)
		})
		if differs {
			differing = append(differing, own.Name+"="+strings.Trim(string(own.Value), `"`))
		}
	}
	return archive.Shorten(strings.Join(differing, ", "), maxName)
}
