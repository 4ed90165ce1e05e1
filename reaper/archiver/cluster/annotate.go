package cluster

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// Mark tells the reaper that a pod is saved, and in which copy. It does not fail for one that has gone.
func (c Cluster) Mark(ctx context.Context, pod PodRef, copyID string) error {
	return c.setPodMark(ctx, pod, string(pod.UID), copyID)
}

// Unmark takes that back.
func (c Cluster) Unmark(ctx context.Context, pod PodRef) error { return c.setPodMark(ctx, pod, "", "") }

func (c Cluster) setPodMark(ctx context.Context, pod PodRef, mark, copyID string) error {
	err := c.patchPod(ctx, pod.Namespace, pod.Name, markPatch(pod.UID, mark, copyID))
	if err == nil || kube.Classify(err) == kube.Absent {
		return nil
	}
	exists, readErr := c.hasPod(ctx, pod.Namespace, pod.Name, pod.UID)
	if readErr == nil && !exists {
		return nil
	}
	return fmt.Errorf("write the pod's mark: %w", err)
}

// Announce says on a pod what has become of its node. It fails if the pod has changed, since it may then have ended.
func (c Cluster) Announce(ctx context.Context, pod *corev1.Pod, node stamp.NodeState) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":%q,"annotations":{%q:%q}}}`,
		pod.UID, pod.ResourceVersion, stamp.InterimAnnotation, node.Of(pod.UID))
	return c.patchPod(ctx, pod.Namespace, pod.Name, patch)
}

// SetRunMark removes a run's mark if the new one is empty.
func (c Cluster) SetRunMark(ctx context.Context, namespace string, run stamp.Ref, mark, copyID string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.Client.PatchMetadata(ctx, namespace, stamp.Ref{Kind: run.Kind, Name: run.Name}, markPatch(run.UID, mark, copyID))
	if err != nil && kube.Classify(err) != kube.Absent {
		return fmt.Errorf("write the run's mark: %w", err)
	}
	return nil
}

// markPatch names the UID, which is immutable, so it cannot land on a new object of the same name.
func markPatch(uid types.UID, mark, copyID string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s,%q:%s}}}`,
		uid, stamp.ArchivedAnnotation, quotedOrNull(mark), stamp.CopyAnnotation, quotedOrNull(copyID))
}

func quotedOrNull(value string) string {
	if value == "" {
		return "null"
	}
	return strconv.Quote(value)
}

// PublishCA writes the CA on the archiver's own pod, where the agents read it.
func (c Cluster) PublishCA(ctx context.Context, pod types.NamespacedName, ca []byte) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, delivery.CAAnnotation, ca)
	return c.patchPod(ctx, pod.Namespace, pod.Name, patch)
}

func (c Cluster) patchPod(ctx context.Context, namespace, name string, patch []byte) error {
	return c.Client.Core.Patch(types.MergePatchType).Namespace(namespace).Resource("pods").Name(name).
		Param("fieldManager", "podlapse-archiver").Body(patch).Timeout(requestTimeout).Do(ctx).Error()
}
