// Package cluster is every request that the archiver makes of the API server, apart from its watches.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	requestTimeout = 30 * time.Second
	listTimeout    = 5 * time.Minute
)

// Cluster takes a client that has no timeout.
type Cluster struct{ Client *kube.Client }

// PodRef names one pod, and no later one of the same name.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

// RefOf names a pod.
func RefOf(pod *corev1.Pod) PodRef {
	return PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Object names the pod in a namespace of that UID.
func (p PodRef) Object(namespace types.UID) archive.Object {
	return archive.Object{Namespace: p.Namespace, NamespaceUID: namespace, Name: p.Name, UID: p.UID}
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

// Pod returns the one that now has the name, which may be another, or nil.
func (c Cluster) Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return get[*corev1.Pod](ctx, c.Client, kube.Query{Kind: stamp.Pod, Form: kube.Whole, Namespace: namespace}, name)
}

// Run is Pod for a run.
func (c Cluster) Run(ctx context.Context, namespace string, run stamp.Ref) (kube.Object, error) {
	return get[kube.Object](ctx, c.Client, kube.Query{Kind: run.Kind, Form: kube.Whole, Namespace: namespace}, run.Name)
}

// Object is Pod for a pod or a run. A kind that the cluster no longer has, has none.
func (c Cluster) Object(ctx context.Context, namespace string, object stamp.Ref) (kube.Object, error) {
	if object.Kind != stamp.Pod && !c.Client.Rules().Rule(object.Kind).IsRun() {
		return nil, nil
	}
	live, err := c.Run(ctx, namespace, object)
	if kube.Classify(err) == kube.NotServed {
		return nil, nil
	}
	return live, err
}

// Namespace returns nil for one that is gone.
func (c Cluster) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return get[*corev1.Namespace](ctx, c.Client, kube.Query{Kind: kube.Namespace, Form: kube.Whole}, name)
}

func (c Cluster) hasPod(ctx context.Context, namespace, name string, uid types.UID) (bool, error) {
	pod, err := c.Pod(ctx, namespace, name)
	return pod != nil && pod.UID == uid, err
}

// UIDs implements store.Cluster.
func (c Cluster) UIDs(ctx context.Context, namespace string, kind stamp.Kind) (sets.Set[types.UID], error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	uids := sets.New[types.UID]()
	if kind != "" && !c.Client.Rules().Rule(kind).IsRun() {
		// The kind is no longer one that podlapse knows, and so none that it deletes.
		return uids, nil
	}
	q := kube.Query{Kind: cmp.Or(kind, stamp.Pod), Namespace: namespace, Optional: kind != ""}
	err := c.Client.List(ctx, q, func(object kube.Object) error {
		uids.Insert(object.GetUID())
		return nil
	})
	if kind != "" && kube.Classify(err) == kube.NotServed {
		return uids, nil
	}
	return uids, err
}

// Identity is the UID of kube-system, which lasts for as long as the cluster does.
func (c Cluster) Identity(ctx context.Context) (string, error) {
	namespace, err := c.Namespace(ctx, metav1.NamespaceSystem)
	if namespace == nil {
		return "", cmp.Or(err, errors.New("there is no namespace kube-system"))
	}
	return string(namespace.UID), nil
}

// Now implements store.Cluster. It makes a request, whose reply has the API server's time.
func (c Cluster) Now(ctx context.Context) (time.Time, error) {
	_, err := c.Namespace(ctx, metav1.NamespaceSystem)
	return c.ServerTime(), err
}

// ServerTime is the API server's, by its replies so far.
func (c Cluster) ServerTime() time.Time { return time.Now().Add(-c.Client.ClockOffset()) }

// NodeIsReady is false also if the node cannot be read.
func (c Cluster) NodeIsReady(ctx context.Context, name string) (bool, error) {
	var node corev1.Node
	err := c.Client.Core.Get().Resource("nodes").Name(name).Timeout(requestTimeout).Do(ctx).Into(&node)
	return readinessOf(&node) == corev1.ConditionTrue, err
}

// OpenLog asks pods/log once.
func (c Cluster) OpenLog(ctx context.Context, pod PodRef, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.Client.Core.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log").
		VersionedParams(options, scheme.ParameterCodec).MaxRetries(0).Stream(ctx)
}

// EachStampedPod lists them in pages.
func (c Cluster) EachStampedPod(ctx context.Context, visit func(*corev1.Pod)) error {
	q := kube.Query{Kind: stamp.Pod, Form: kube.Whole, LabelSelector: stamp.ReapLabel, PageSize: 250}
	return kube.Each(ctx, c.Client, q, func(pod *corev1.Pod) error {
		visit(pod)
		return nil
	})
}
