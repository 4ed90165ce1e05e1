package stuck

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Owner is the little that counts of a scheduler, or of a run that has not finished.
type Owner struct {
	parent      stamp.Ref
	isScheduler bool
	// activePods is a Job's own count, which also covers the pods that files lack.
	activePods int64
	// waitsFor names the runs during which a scheduler starts no other.
	waitsFor []string
	// refusal is from its status.
	refusal string
}

// OwnerOf returns nil for one that is not meant to go on.
func OwnerOf(object kube.Object, isScheduler bool) *Owner {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	// A field of another type counts as absent, here and below.
	isSuspended, _, _ := unstructured.NestedBool(fields, "spec", "suspend")
	if err != nil || isSuspended || object.GetDeletionTimestamp() != nil {
		return nil
	}
	found := &Owner{parent: stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences())), isScheduler: isScheduler, refusal: refusedNode(fields)}
	found.activePods, _, _ = unstructured.NestedInt64(fields, "status", "active")
	if policy, _, _ := unstructured.NestedString(fields, "spec", "concurrencyPolicy"); policy == "Forbid" {
		found.waitsFor = activeRuns(fields)
	}
	return found
}

// activeRuns lacks a Job that was started by hand, for which a CronJob does not wait.
func activeRuns(scheduler map[string]any) (names []string) {
	field, _, _ := unstructured.NestedFieldNoCopy(scheduler, "status", "active")
	references, _ := field.([]any)
	for _, reference := range references {
		fields, _ := reference.(map[string]any)
		run, _ := fields["name"].(string)
		names = append(names, run)
	}
	return names
}

// refusedNode is for Argo, which writes no Event on a quota. It leaves the step Pending, with the API server's message.
func refusedNode(workflow map[string]any) string {
	field, _, _ := unstructured.NestedFieldNoCopy(workflow, "status", "nodes")
	nodes, _ := field.(map[string]any)
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		node, _ := nodes[id].(map[string]any)
		message, _ := node["message"].(string)
		if node["phase"] == "Pending" && strings.Contains(message, "is forbidden: exceeded quota") {
			return archive.Clip(message)
		}
	}
	return ""
}
