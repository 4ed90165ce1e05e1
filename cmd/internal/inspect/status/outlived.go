package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// checkOutlived finds the held pods that have outlived a run whose name can come back. That
// harms a namespace also after it has opted out, so it looks at them all.
func (i *Inspector) checkOutlived(ctx context.Context) (checks []Check) {
	left := map[string][]string{}
	q := kube.Query{Kind: owners.Pod, Namespace: i.Namespace, FieldSelector: kube.FinishedPhases, PageSize: metadataPage}
	err := kube.Each(ctx, i.Client, q, func(pod *metav1.PartialObjectMetadata) error {
		if mayMisleadALaterRun(pod, i.Client.Rules()) {
			left[pod.Namespace] = append(left[pod.Namespace], pod.Name)
		}
		return nil
	})
	if err != nil {
		return []Check{couldNotCheck("outlived-run", err)}
	}
	outlived := subject{noun: "pod", what: "left by a hold, which a new run of the same name would take for its own"}
	for _, namespace := range slices.Sorted(maps.Keys(left)) {
		fix := fmt.Sprintf(`save what you need, then run "kubectl delete pod -n %s %s"`, namespace, strings.Join(left[namespace], " "))
		checks = append(checks, finding("outlived-run", namespace, Failed, outlived, left[namespace], fix))
	}
	return checks
}

const metadataPage = 500

// mayMisleadALaterRun is true of a pod that only its anchor keeps, unless its name is known not to come back.
func mayMisleadALaterRun(pod *metav1.PartialObjectMetadata, rules *owners.Table) bool {
	if !stamp.Anchored(pod) || stamp.OwnerOf(pod.OwnerReferences) != nil || pod.DeletionTimestamp != nil {
		return false
	}
	if metav1.HasAnnotation(pod.ObjectMeta, stamp.OutlivesAnnotation) {
		return false
	}
	if s, err := stamp.Read(owners.Pod, pod); err == nil && s.Owner.Exists() {
		return rules.Rule(s.Owner.Kind).PodNames() != owners.NamesGenerated
	}
	hold, _ := stamp.HoldOf(pod) // An unreadable hold is indefinite.
	return hold != stamp.Hold{} && pod.GenerateName == ""
}
