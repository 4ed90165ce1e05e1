package verdict

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/owners"
)

// OwnerStatus reads an owner, typed or unstructured, for Facts. An owner that
// is itself a pod must be typed.
func OwnerStatus(rule *owners.Rule, owner runtime.Object) owners.Status {
	pod, isPod := owner.(*corev1.Pod)
	if !rule.CanFinish() || isPod && outcomeOf(pod) == Unfinished {
		return owners.Status{State: owners.Active}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(owner)
	if err != nil {
		return owners.Status{State: owners.Unreadable}
	}
	status := rule.Read(&unstructured.Unstructured{Object: fields})
	if isPod && status.State.Finished() {
		status.FinishedAt, _ = finishTime(pod)
	}
	return status
}
