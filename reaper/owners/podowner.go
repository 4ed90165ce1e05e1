package owners

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// podOwner is a sort of pod that owns other pods. Kubernetes would delete those along with it.
type podOwner struct {
	name     string
	selector labels.Selector
}

// podOwnerRow is a podOwner as written in a file.
type podOwnerRow struct {
	Name     string `yaml:"name"`
	Selector string `yaml:"selector"`
}

func newPodOwner(row podOwnerRow) (owner podOwner, faults []string) {
	if row.Name == "" {
		faults = append(faults, "it needs a name")
	}
	selector, err := labels.Parse(row.Selector)
	if err != nil || selector.Empty() {
		faults = append(faults, `selector must be as for kubectl -l, such as "role=driver"`)
	}
	return podOwner{name: row.Name, selector: selector}, faults
}

// MayOwnPods reports whether a pod is of a sort that owns other pods.
func (t *Table) MayOwnPods(pod *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(t.podOwners, func(owner podOwner) bool { return owner.selector.Matches(labels.Set(pod.Labels)) })
}
