package diagnose

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// GroupOfPod is the Group of its record.
func GroupOfPod(pod metav1.Object) string {
	s, err := stamp.Read(stamp.Pod, pod)
	if err != nil {
		return ""
	}
	return groupBy(s.GroupBy, pod.GetLabels())
}

// group is the Group of its record. One with no stamp is where its pods are.
func (r Run) group() string {
	s, err := stamp.Read(r.Kind, r.Object)
	if err != nil {
		return cmp.Or(groupOfNewest(r.Pods), r.PodsGroup)
	}
	var ofPods map[string]string
	if r.Kind == owners.Job {
		// Its pods have only their template's labels.
		ofPods, _, _ = unstructured.NestedStringMap(r.Object.Object, "spec", "template", "metadata", "labels")
	}
	return cmp.Or(groupBy(s.GroupBy, ofPods), groupBy(s.GroupBy, r.Object.GetLabels()))
}

func groupBy(key string, labels map[string]string) string {
	if labels[key] == "" {
		return ""
	}
	return key + "=" + labels[key]
}

func groupOfNewest(pods []*archive.Record) string {
	if len(pods) == 0 {
		return ""
	}
	return slices.MaxFunc(pods, func(a, b *archive.Record) int { return a.FinishedAt.Compare(b.FinishedAt) }).Group
}
