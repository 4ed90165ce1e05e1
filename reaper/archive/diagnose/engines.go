package diagnose

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// engine knows what the fields of one controller's runs and pods mean.
type engine interface {
	// taskOf says what a pod is in its run.
	taskOf(pod *archive.Record) task
	// stepOf is empty for a container that is not one of several steps.
	stepOf(container string) string
	// failedContainer takes the last attempts, in the order of the spec.
	failedContainer(attempts []archive.Log) (failed archive.Log, found bool)
	// deletion is the zero Cause unless the pod's owner shows that it deleted the pod.
	deletion(pod Pod) Cause
	// read adds to what any run's status says.
	read(run Run, status *runStatus)
	// podKey is the part of a pod's name that its run's status is sure to have right.
	podKey(name string) string
	// neverHadAPod is false where the run's status cannot tell.
	neverHadAPod(run *unstructured.Unstructured) bool
}

// task is a pod's place in its run.
type task struct {
	// key is the same for a pod and its retries, and try counts those.
	key string
	try int
	// isExact says that only retries share the key, and no pods that run side by side.
	isExact bool
	// isHandler is for a finally task or an exit handler.
	isHandler        bool
	name, leg, index string
}

func engineOfKind(kind stamp.Kind) engine {
	switch kind {
	case owners.Job:
		return job{}
	case taskRunKind, pipelineRunKind:
		return tekton{}
	case workflowKind:
		return argo{}
	}
	return unknown{}
}

func isKnownEngine(kind stamp.Kind) bool { return engineOfKind(kind) != unknown{} }

// engineOfPod takes the pod's owners, nearest first.
func engineOfPod(labels map[string]string, chain []stamp.Ref) engine {
	switch {
	case isTektonTask(labels):
		return tekton{}
	case isArgoStep(labels):
		return argo{}
	case len(chain) > 0:
		return engineOfKind(chain[0].Kind)
	}
	return unknown{}
}

// unknown is the engine of which nothing is assumed. Another may embed it for what it does not change.
type unknown struct{}

func (unknown) taskOf(pod *archive.Record) task { return task{key: Stem(pod.Name)} }

func (unknown) stepOf(string) string { return "" }

func (unknown) failedContainer(attempts []archive.Log) (archive.Log, bool) {
	return firstFailure(attempts)
}

func (unknown) deletion(Pod) Cause { return Cause{} }

func (unknown) read(Run, *runStatus) {}

func (unknown) podKey(name string) string { return name }

func (unknown) neverHadAPod(*unstructured.Unstructured) bool { return false }

// NeverHadAPod reports whether the status of a run that has ended shows that.
func NeverHadAPod(kind stamp.Kind, run *unstructured.Unstructured) bool {
	return engineOfKind(kind).neverHadAPod(run)
}

// Steps returns the containers that are a task's steps, in order, or nothing for a pod whose containers are not.
func Steps(labels map[string]string, containers []string) []string {
	switch {
	case isTektonTask(labels):
		return slices.DeleteFunc(slices.Clone(containers), func(name string) bool { return !hasStepName(name) })
	case isArgoStep(labels):
		return slices.DeleteFunc(slices.Clone(containers), isArgosOwn)
	}
	return nil
}

// decode fills a struct that has some of an object's fields. A field of another shape stays empty.
func decode[T any](object *unstructured.Unstructured) (fields T) {
	if object == nil {
		return fields
	}
	text, _ := json.Marshal(object.Object) // It came from JSON.
	_ = json.Unmarshal(text, &fields)
	return fields
}
