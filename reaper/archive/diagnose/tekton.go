package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	taskRunKind     stamp.Kind = "TaskRun.tekton.dev"
	pipelineRunKind stamp.Kind = "PipelineRun.tekton.dev"

	taskRunLabel      = "tekton.dev/taskRun"
	pipelineRunLabel  = "tekton.dev/pipelineRun"
	pipelineTaskLabel = "tekton.dev/pipelineTask"
)

// tekton reads a TaskRun's pod here, and the runs in tektonruns.go.
type tekton struct{ unknown }

func isTektonTask(labels map[string]string) bool { return labels[taskRunLabel] != "" }

func isFinally(labels map[string]string) bool { return labels["tekton.dev/memberOf"] == "finally" }

func isToleratedTask(annotations map[string]string) bool {
	return annotations["pipeline.tekton.dev/pipeline-task-on-error"] == "continue"
}

func hasStepName(container string) bool { return strings.HasPrefix(container, "step-") }

func hasSidecarName(container string) bool { return strings.HasPrefix(container, "sidecar-") }

// OwnersOf is podstate.Owners, with the PipelineRun that only the labels name if the pod has no stamp.
func OwnersOf(pod *corev1.Pod) []stamp.Ref {
	chain := podstate.Owners(pod)
	name := pod.Labels[pipelineRunLabel]
	if len(chain) != 1 || chain[0].Kind != taskRunKind || name == "" {
		return chain
	}
	return append(chain, stamp.Ref{Kind: pipelineRunKind, Name: name, UID: types.UID(pod.Labels["tekton.dev/pipelineRunUID"])})
}

func (tekton) taskOf(pod *archive.Record) task {
	taskRun := pod.Labels[taskRunLabel]
	t := task{
		key: cmp.Or(taskRun, Stem(pod.Name)), try: numberAfter(pod.Name, "-retry"), isExact: true,
		isHandler: isFinally(pod.Labels), name: pod.Labels[pipelineTaskLabel],
	}
	// Only its TaskRun has a leg's parameters.
	if number, isLeg := strings.CutPrefix(taskRun, pod.Labels[pipelineRunLabel]+"-"+t.name+"-"); isLeg {
		t.leg = "leg " + number
	}
	return t
}

// numberAfter is zero unless a text ends in the separator and a number.
func numberAfter(text, separator string) int {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return 0
	}
	number, _ := strconv.Atoi(text[i+len(separator):])
	return number
}

func (tekton) stepOf(container string) string {
	if !hasStepName(container) {
		return ""
	}
	return strings.TrimPrefix(container, "step-")
}

// failedContainer goes by the order of the steps. Their ends often tie, and a step that waits can die before the one that runs.
func (tekton) failedContainer(attempts []archive.Log) (failed archive.Log, found bool) {
	var stepsEnd time.Time
	for _, attempt := range attempts {
		if found || hasSidecarName(attempt.Container) {
			continue
		}
		stepsEnd = attempt.FinishedAt
		if HasFailed(attempt) && stepReason(attempt.Message) != "Skipped" {
			failed = attempt
			found = true
		}
	}
	// A sidecar that was stopped has been restarted, or has outlived the steps.
	crashed := slices.DeleteFunc(slices.Clone(attempts), func(attempt archive.Log) bool {
		return !hasSidecarName(attempt.Container) || attempt.Attempt > 1 || !attempt.FinishedAt.Before(stepsEnd)
	})
	if sidecar, hasCrashed := firstFailure(crashed); hasCrashed {
		return sidecar, true
	}
	return failed, found
}

var reasonEntry = regexp.MustCompile(`"key":\s*"Reason",\s*"value":\s*"(\w+)"`)

// stepReason reads a step's termination message, which may have been cut short.
func stepReason(message string) string {
	match := reasonEntry.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	return match[1]
}

func hasTimedOut(step archive.Log) bool { return stepReason(step.Message) == "TimeoutExceeded" }

// wasCancelled is for an install that keeps the pod of a TaskRun which it ends.
func wasCancelled(step archive.Log) bool { return stepReason(step.Message) == "Cancelled" }

// hasOnlyStoppedSidecars is true of a pod that is Failed although its task has passed.
func hasOnlyStoppedSidecars(labels map[string]string, attempts []archive.Log) bool {
	if !isTektonTask(labels) {
		return false
	}
	_, hasFailed := tekton{}.failedContainer(attempts)
	return !hasFailed && slices.ContainsFunc(attempts, func(a archive.Log) bool { return hasSidecarName(a.Container) && exitedBadly(a) })
}

// WasStoppedByRestart is true of a sidecar that Tekton has stopped, which it does by swapping the image for one
// that prints nothing. The sidecar's own log and end are then those of the previous attempt.
func WasStoppedByRestart(r *archive.Record, container string) bool {
	isSidecar := isTektonTask(r.Labels) && hasSidecarName(container)
	last, _ := r.Log(container, false)
	_, hasPrevious := r.Log(container, true)
	return isSidecar && hasPrevious && last.Size == 0
}

// deletion also asks the TaskRun's Events, which outlast it.
func (tekton) deletion(p Pod) Cause {
	run := decode[taskRun](p.Owner.Object)
	words := run.words() + lastEvent(p.Owner.Events, "Failed").Message
	switch {
	case saysTimeout(words):
		return Cause{Text: "its task " + describeTimeout(words), By: archive.ByDeadline}
	case run.Spec.Status == "TaskRunCancelled" || strings.Contains(words, "was cancelled"):
		return Cause{Text: "its TaskRun was cancelled", By: archive.ByOwner, isCancelled: true}
	case run.condition().Reason == "TaskRunImagePullFailed":
		return Cause{Text: "its TaskRun deleted it, since an image could not be pulled", By: archive.ByOwner}
	}
	return Cause{}
}

// saysTimeout goes by the words, since a pipeline's timeout cancels its TaskRuns.
func saysTimeout(words string) bool {
	return strings.Contains(words, "failed to finish within") || strings.Contains(words, "it belongs to has timed out")
}

var timeLimit = regexp.MustCompile(`failed to finish within "([^"]+)"`)

func describeTimeout(words string) string {
	if match := timeLimit.FindStringSubmatch(words); match != nil {
		return "timed out after " + match[1]
	}
	return "had not finished when the pipeline timed out"
}
