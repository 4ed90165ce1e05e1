package archiver

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const requestTimeout = 30 * time.Second

// cluster is every request that the archiver makes of the API server.
type cluster struct{ client *kube.Client }

// podRef names one pod, and no later one of the same name.
type podRef struct {
	namespace, name string
	uid             types.UID
}

// pod returns the one that now has the name, which may be another, or nil.
func (c cluster) pod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return get[*corev1.Pod](ctx, c.client, kube.Query{Kind: stamp.Pod, Form: kube.Whole, Namespace: namespace}, name)
}

// get returns nil for an object that is absent.
func get[T kube.Object](ctx context.Context, client *kube.Client, q kube.Query, name string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := client.Get(ctx, q, name)
	typed, _ := object.(T)
	if kube.Classify(err) == kube.Absent {
		return typed, nil
	}
	return typed, err
}

// HasPod implements store.Cluster.
func (c cluster) HasPod(ctx context.Context, namespace, name string, uid types.UID) (bool, error) {
	pod, err := c.pod(ctx, namespace, name)
	return pod != nil && pod.UID == uid, err
}

// HasRun implements store.Cluster.
func (c cluster) HasRun(ctx context.Context, namespace, shelfName string, uid types.UID) (bool, error) {
	name := path.Base(shelfName)
	for _, kind := range c.client.Rules().RunKinds() {
		if archive.RunName(kind, name) != shelfName {
			continue
		}
		run, err := get[kube.Object](ctx, c.client, kube.Query{Kind: kind, Namespace: namespace, Optional: true}, name)
		if run != nil && run.GetUID() == uid || err != nil && kube.Classify(err) != kube.NotServed {
			return err == nil, err
		}
	}
	return false, nil
}

// namespace returns nil for one that is gone.
func (c cluster) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return get[*corev1.Namespace](ctx, c.client, kube.Query{Kind: kube.Namespace, Form: kube.Whole}, name)
}

// HasNamespace implements store.Cluster.
func (c cluster) HasNamespace(ctx context.Context, name string, uid types.UID) (bool, error) {
	namespace, err := c.namespace(ctx, name)
	return namespace != nil && namespace.UID == uid, err
}

// nodeIsReady is false also if the node cannot be read.
func (c cluster) nodeIsReady(ctx context.Context, name string) (bool, error) {
	var node corev1.Node
	err := c.client.Core.Get().Resource("nodes").Name(name).Timeout(requestTimeout).Do(ctx).Into(&node)
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}), err
}

func (c cluster) openLog(ctx context.Context, pod podRef, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.client.Core.Get().Namespace(pod.namespace).Resource("pods").Name(pod.name).SubResource("log").
		VersionedParams(options, scheme.ParameterCodec).MaxRetries(0).Stream(ctx)
}

func (c cluster) eachStampedPod(ctx context.Context, visit func(*corev1.Pod)) error {
	q := kube.Query{Kind: stamp.Pod, Form: kube.Whole, LabelSelector: stamp.ReapLabel, PageSize: 250}
	return kube.Each(ctx, c.client, q, func(pod *corev1.Pod) error {
		visit(pod)
		return nil
	})
}

func (c cluster) mark(ctx context.Context, pod podRef) error {
	return c.patchMark(ctx, pod, fmt.Sprintf("%q", pod.uid))
}

func (c cluster) unmark(ctx context.Context, pod podRef) error { return c.patchMark(ctx, pod, "null") }

// patchMark names the UID, which is immutable, so it cannot land on a new pod of the same name.
func (c cluster) patchMark(ctx context.Context, pod podRef, value string) error {
	err := c.patch(ctx, pod.namespace, pod.name, markPatch(pod.uid, value))
	if err == nil || kube.Classify(err) == kube.Absent {
		return nil
	}
	if exists, readErr := c.HasPod(ctx, pod.namespace, pod.name, pod.uid); readErr == nil && !exists {
		return nil
	}
	return fmt.Errorf("write the pod's mark: %w", err)
}

func markPatch(uid types.UID, value string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, uid, stamp.ArchivedAnnotation, value)
}

func (c cluster) publishCA(ctx context.Context, pod types.NamespacedName, ca []byte) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, delivery.CAAnnotation, ca)
	return c.patch(ctx, pod.Namespace, pod.Name, patch)
}

func (c cluster) patch(ctx context.Context, namespace, name string, patch []byte) error {
	return c.client.Core.Patch(types.MergePatchType).Namespace(namespace).Resource("pods").Name(name).
		Param("fieldManager", "podlapse-archiver").Body(patch).Timeout(requestTimeout).Do(ctx).Error()
}
