package archiver

import (
	"context"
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

// askingStamp returns the stamp of such a pod if that would ask for the archive, or else nil.
func (p podlessRuns) askingStamp(ctx context.Context, kind stamp.Kind, run *unstructured.Unstructured) (*stamp.Stamp, error) {
	source := evaluate.NewCluster(p.client, run.GetNamespace()).OneByOne()
	namespace, err := source.Namespace(ctx, run.GetNamespace(), true)
	switch {
	case kube.Classify(err) == kube.Absent:
		return nil, nil
	case err != nil:
		return nil, err
	case p.stamper.Mode(namespace) == stamp.ModeOff:
		return nil, nil
	}
	// The run may have gone.
	source.Learn(kind, run)
	stamper := p.stamper
	stamper.Lookup = source
	for _, pod := range podsOf(run) {
		resolution, err := stamper.Resolve(ctx, stamp.Pod, pod, namespace)
		if err != nil {
			return nil, err
		}
		if resolution.Stamp.Archive != "" {
			return resolution.Stamp, nil
		}
	}
	return nil, nil
}

// podsOf makes up a pod for each of a run's templates that has settings, or a plain one if none has.
func podsOf(run *unstructured.Unstructured) (pods []*metav1.ObjectMeta) {
	// Argo and Tekton copy the templates that a run refers to into its status.
	templates := settingsIn([]any{run.Object["spec"], run.Object["status"]})
	if len(templates) == 0 {
		templates = append(templates, nil)
	}
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(run, run.GroupVersionKind())}
	for _, annotations := range templates {
		pods = append(pods, &metav1.ObjectMeta{Namespace: run.GetNamespace(), Annotations: annotations, OwnerReferences: owners})
	}
	return pods
}

// settingsIn finds the annotations that say whether to archive, or how to group, wherever a kind keeps its templates.
func settingsIn(value any) (found []map[string]string) {
	switch typed := value.(type) {
	case []any:
		for _, item := range typed {
			found = append(found, settingsIn(item)...)
		}
	case map[string]any:
		annotations, _, _ := unstructured.NestedStringMap(typed, "annotations") // Another shape has no settings.
		if annotations[stamp.KeyArchive.Annotation()] != "" || annotations[stamp.KeyGroupBy.Annotation()] != "" {
			found = append(found, annotations)
		}
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			found = append(found, settingsIn(typed[key])...)
		}
	}
	return found
}
