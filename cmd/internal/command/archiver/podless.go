package archiver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
)

// podlessRuns works out what the webhook would have stamped on the pods that a run never had.
type podlessRuns struct {
	client *kube.Client
	// stamper has no Lookup.
	stamper webhook.Stamper
}

// askingStamp returns the stamp of such a pod if all of them would ask for the archive, or else nil.
func (p podlessRuns) askingStamp(ctx context.Context, kind stamp.Kind, run *unstructured.Unstructured) (*stamp.Stamp, error) {
	source := evaluate.NewCluster(p.client, run.GetNamespace()).OneByOne()
	namespace, err := source.Namespace(ctx, run.GetNamespace(), true)
	switch {
	case kube.Classify(err) == kube.Absent:
		return nil, nil
	case err != nil:
		return nil, err
	case p.stamper.Mode(namespace) == stamp.ModeOff, hasLostItsOwner(ctx, source, run):
		return nil, nil
	}
	// The run may have gone.
	source.Learn(kind, run)
	stamper := p.stamper
	stamper.Lookup = source
	var first *stamp.Stamp
	for _, pod := range podsOf(run) {
		resolution, err := stamper.Resolve(ctx, stamp.Pod, pod, namespace)
		if err != nil || resolution.Stamp.Archive == "" {
			return nil, err
		}
		first = cmp.Or(first, resolution.Stamp)
	}
	return first, nil
}

// hasLostItsOwner is true of a run that goes with its CronJob, which may have said never.
func hasLostItsOwner(ctx context.Context, source webhook.Lookup, run metav1.Object) bool {
	owner := stamp.OwnerOf(run.GetOwnerReferences())
	if owner == nil {
		return false
	}
	_, err := source.Owner(ctx, run.GetNamespace(), owner)
	return errors.Is(err, webhook.ErrOwnerGone)
}

// podsOf makes up a pod for each value of archive in a run's templates, or one pod if they have none.
func podsOf(run *unstructured.Unstructured) (pods []*metav1.ObjectMeta) {
	// Argo and Tekton copy templates that a run refers to into its status.
	templates := []any{run.Object["spec"], run.Object["status"]}
	shared := map[string]string{}
	if groupBy := valuesIn(templates, stamp.KeyGroupBy); len(groupBy) > 0 {
		shared[stamp.KeyGroupBy.Annotation()] = groupBy[0]
	}
	plain := &metav1.ObjectMeta{
		Namespace: run.GetNamespace(), Annotations: shared,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(run, run.GroupVersionKind())},
	}
	for _, value := range valuesIn(templates, stamp.KeyArchive) {
		pod := plain.DeepCopy()
		pod.Annotations[stamp.KeyArchive.Annotation()] = value
		pods = append(pods, pod)
	}
	if len(pods) == 0 {
		pods = append(pods, plain)
	}
	return pods
}

// valuesIn finds those of one setting, wherever a kind keeps annotations.
func valuesIn(field any, key stamp.Key) (values []string) {
	switch typed := field.(type) {
	case []any:
		for _, item := range typed {
			values = append(values, valuesIn(item, key)...)
		}
	case map[string]any:
		value, isSet, _ := unstructured.NestedString(typed, "annotations", key.Annotation()) // Another shape has no settings.
		if isSet {
			values = append(values, value)
		}
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			values = append(values, valuesIn(typed[name], key)...)
		}
	}
	return values
}
