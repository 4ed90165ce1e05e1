package diagnose

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// groupOfPod is the Group of its record.
func groupOfPod(pod metav1.Object) string {
	s, err := stamp.Read(stamp.Pod, pod)
	if err != nil {
		return ""
	}
	return groupBy(s.GroupBy, pod.GetLabels())
}

// group is the Group of its record. It goes by the run's labels, since those of its pods may differ from task to task.
func (r Run) group() string {
	key := r.groupKey()
	var ofPods map[string]string
	if r.Kind == owners.Job {
		// Its pods have only their template's labels.
		ofPods, _, _ = unstructured.NestedStringMap(r.Object.Object, "spec", "template", "metadata", "labels")
	}
	return cmp.Or(groupBy(key, ofPods), groupBy(key, r.Object.GetLabels()))
}

// groupKey is the setting group-by. A run with no stamp has that of its pods.
func (r Run) groupKey() string {
	s, err := stamp.Read(r.Kind, r.Object)
	if err == nil {
		return s.GroupBy
	}
	key, _, _ := strings.Cut(groupOfNewest(r.Pods), "=")
	return cmp.Or(key, r.PodsGroupBy)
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
