package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Object is a typed or unstructured object, or its metadata.
type Object interface {
	metav1.Object
	runtime.Object
}

// Form is how much of each object to fetch.
type Form uint8

// The forms.
const (
	// Metadata gives *metav1.PartialObjectMetadata.
	Metadata Form = iota
	// Whole gives a built-in kind's Go type, and any other kind unstructured.
	Whole
)

// StatusForm returns the least of a kind from which its status can be read.
func StatusForm(rules *owners.Table, kind stamp.Kind) Form {
	if kind == owners.Pod || rules.Rule(kind).CanFinish() {
		return Whole
	}
	return Metadata
}

// FinishedPhases is the field selector for pods that have finished. A selector has no "or".
const FinishedPhases = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"

// UnfinishedPhases is the field selector for all other pods.
const UnfinishedPhases = "status.phase!=Succeeded,status.phase!=Failed"

// Query selects objects. An empty Namespace is all of them.
type Query struct {
	Kind          stamp.Kind
	Form          Form
	Namespace     string
	LabelSelector string
	FieldSelector string
	// Optional is for one of many kinds, most of which the cluster will not have.
	Optional bool
	// InBackground is for a list that runs beside another, and so shows no progress.
	InBackground bool
	// PageSize is pageSize if zero.
	PageSize int64
}

// Named returns the query for a watch on one object.
func (q Query) Named(name string) Query {
	q.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	return q
}

func (q Query) options() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: q.LabelSelector, FieldSelector: q.FieldSelector, Limit: q.PageSize}
}

// resource hides the differences between client-go's three sorts of client.
type resource struct {
	get   func(ctx context.Context, name string) (runtime.Object, error)
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func (c *Client) open(at location, q Query) (resource, error) {
	if at.clusterScoped {
		q.Namespace = ""
	}
	switch {
	case q.Form == Metadata:
		return adapt(c.metadata.Resource(at.GroupVersionResource).Namespace(q.Namespace)), nil
	case !scheme.Scheme.Recognizes(at.GroupVersion().WithKind(q.Kind.GroupKind().Kind)):
		return adapt(c.dynamic.Resource(at.GroupVersionResource).Namespace(q.Namespace)), nil
	}
	client, err := c.REST(at.GroupVersion())
	request := func(options metav1.ListOptions) *rest.Request {
		return client.Get().
			NamespaceIfScoped(q.Namespace, q.Namespace != "").
			Resource(at.Resource).
			VersionedParams(&options, scheme.ParameterCodec)
	}
	return resource{
		get: func(ctx context.Context, name string) (runtime.Object, error) {
			return request(metav1.ListOptions{}).Name(name).Do(ctx).Get()
		},
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return request(o).Do(ctx).Get()
		},
		watch: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return request(o).Param("watch", "true").Watch(ctx)
		},
	}, err
}

func adapt[O, L runtime.Object](c interface {
	Get(context.Context, string, metav1.GetOptions, ...string) (O, error)
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}) resource {
	return resource{
		get: func(ctx context.Context, name string) (runtime.Object, error) {
			return c.Get(ctx, name, metav1.GetOptions{})
		},
		list:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return c.List(ctx, o) },
		watch: c.Watch,
	}
}

func (c *Client) find(ctx context.Context, q Query) (resource, error) {
	var maxAge time.Duration
	if q.Optional {
		maxAge = discoveryLife
	}
	at, err := c.locateWithin(ctx, q.Kind, maxAge)
	if err != nil {
		return resource{}, err
	}
	return c.open(at, q)
}
