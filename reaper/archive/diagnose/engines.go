package diagnose

import (
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
)

// isTektonTask reports whether a pod with these labels is a TaskRun's.
func isTektonTask(labels map[string]string) bool { return labels["tekton.dev/taskRun"] != "" }

// hasSidecarName reports whether a container is named as Tekton names a sidecar.
func hasSidecarName(container string) bool { return strings.HasPrefix(container, "sidecar-") }

// Steps returns the containers that are a task's steps, in order, or nothing for a pod whose containers are not.
func Steps(labels map[string]string, containers []string) []string {
	steps := slices.Clone(containers)
	switch {
	case isTektonTask(labels):
		steps = slices.DeleteFunc(steps, func(name string) bool { return !strings.HasPrefix(name, "step-") })
	case labels["workflows.argoproj.io/workflow"] != "":
		steps = slices.DeleteFunc(steps, func(name string) bool { return name == "init" || name == "wait" })
	default:
		return nil
	}
	return steps
}

// WasStoppedByRestart is true of a sidecar that Tekton has stopped, which it does by swapping the image for one
// that prints nothing. The sidecar's own log and end are then those of the previous attempt.
func WasStoppedByRestart(r *archive.Record, container string) bool {
	isSidecar := isTektonTask(r.Labels) && hasSidecarName(container)
	last, _ := r.Log(container, false)
	_, hasPrevious := r.Log(container, true)
	return isSidecar && hasPrevious && last.Size == 0
}
