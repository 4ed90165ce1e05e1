package lookup

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// selectingKinds are fetched whole, for their pod selectors. One that selects
// on the absence of our label would disown each pod that we label, and make another.
var selectingKinds = []stamp.Kind{owners.ReplicaSet, owners.DaemonSet, owners.Job, owners.StatefulSet, "ReplicationController"}

func formOf(kind stamp.Kind) kube.Form {
	if slices.Contains(selectingKinds, kind) {
		return kube.Whole
	}
	return kube.Metadata
}

// Namespace makes a live read.
func Namespace(ctx context.Context, client *kube.Client, name string) (*metav1.ObjectMeta, error) {
	object, err := client.Get(ctx, kube.Query{Kind: kube.Namespace}, name)
	if err != nil {
		return nil, err
	}
	return TrimNamespace(object), nil
}

// TrimNamespace keeps a namespace's name, its UID and podlapse's keys.
func TrimNamespace(meta metav1.Object) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{
		Name:        meta.GetName(),
		UID:         meta.GetUID(),
		Labels:      ours(meta.GetLabels()),
		Annotations: ours(meta.GetAnnotations()),
	}
}

// These stand for the many owners that have no settings and no parent.
var (
	plainOwner     = &webhook.Owner{}
	generatedOwner = &webhook.Owner{NameGenerated: true}
)

// TrimOwner keeps what resolution needs of an owner.
func TrimOwner(meta metav1.Object) *webhook.Owner {
	owner := &webhook.Owner{
		Annotations:    ours(meta.GetAnnotations()),
		Labels:         ours(meta.GetLabels()),
		SelectsOnLabel: selectsOnOurLabel(meta),
		NameGenerated:  nameIsGenerated(meta),
		AdoptsPods:     adoptsPods(meta),
		Pending:        pendingOf(meta),
	}
	if parent := stamp.OwnerOf(meta.GetOwnerReferences()); parent != nil {
		owner.Parent = &metav1.OwnerReference{APIVersion: parent.APIVersion, Kind: parent.Kind, Name: parent.Name, UID: parent.UID}
	}
	hasSettings := owner.Annotations != nil || owner.Labels != nil || owner.Pending != nil
	switch {
	case hasSettings, owner.Parent != nil, owner.SelectsOnLabel, owner.AdoptsPods:
		return owner
	case owner.NameGenerated:
		return generatedOwner
	}
	return plainOwner
}

// The API server cuts a generateName to this length, and adds so many characters.
const (
	maxNamePrefix = 58
	nameSuffix    = 5
)

// nameIsGenerated is false for an object that has a generateName, but was created with a name of its own.
func nameIsGenerated(meta metav1.Object) bool {
	prefix := meta.GetGenerateName()
	prefix = prefix[:min(len(prefix), maxNamePrefix)]
	suffix, hasPrefix := strings.CutPrefix(meta.GetName(), prefix)
	return prefix != "" && hasPrefix && len(suffix) == nameSuffix
}

// adoptsPods is true of a Job with a selector of its own. The next Job with that selector would count its pods.
func adoptsPods(object metav1.Object) bool {
	job, isJob := object.(*batchv1.Job)
	return isJob && ptr.Deref(job.Spec.ManualSelector, false)
}

func ours(all map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if policy.IsOurs(key) && !stamp.IsMark(key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func selectsOnOurLabel(object metav1.Object) bool {
	var selector *metav1.LabelSelector
	switch owner := object.(type) {
	case *appsv1.ReplicaSet:
		selector = owner.Spec.Selector
	case *appsv1.DaemonSet:
		selector = owner.Spec.Selector
	case *appsv1.StatefulSet:
		selector = owner.Spec.Selector
	case *batchv1.Job:
		selector = owner.Spec.Selector
	case *corev1.ReplicationController:
		selector = &metav1.LabelSelector{MatchLabels: owner.Spec.Selector}
	}
	if selector == nil {
		return false
	}
	_, matched := selector.MatchLabels[stamp.ReapLabel]
	return matched || slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		return e.Key == stamp.ReapLabel
	})
}
