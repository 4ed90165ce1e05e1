package finder

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Live is what exists: a Cluster, or a Dump of one. The methods with no comment are as in a kube.Client.
type Live interface {
	kube.Lister
	Rules() *owners.Table
	Get(ctx context.Context, q kube.Query, name string) (kube.Object, error)
	EachRun(ctx context.Context, q kube.Query, visit func(stamp.Kind, kube.Object) error) (unread map[stamp.Kind]error, err error)
	// Events returns those of one object, in any order.
	Events(ctx context.Context, namespace string, uid types.UID) ([]corev1.Event, error)
	// Log opens a container's log on its node.
	Log(ctx context.Context, namespace, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error)
}

// Cluster is a Live that asks an API server.
type Cluster struct{ *kube.Client }

// Events implements Live.
func (c Cluster) Events(ctx context.Context, namespace string, uid types.UID) ([]corev1.Event, error) {
	var list corev1.EventList
	selector := fields.OneTermEqualSelector("involvedObject.uid", string(uid)).String()
	err := c.Core.Get().Namespace(namespace).Resource("events").Param("fieldSelector", selector).Do(ctx).Into(&list)
	return list.Items, err
}

// Log implements Live. A log that is followed has no timeout.
func (c Cluster) Log(ctx context.Context, namespace, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	client := c.Client
	if options.Follow {
		config := client.Config()
		config.Timeout = 0
		patient, err := kube.New(config, client.Rules())
		if err != nil {
			return nil, err
		}
		client = patient
	}
	request := client.Core.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log")
	return request.VersionedParams(options, scheme.ParameterCodec).Stream(ctx)
}
