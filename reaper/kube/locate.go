package kube

import (
	"context"
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/reaper/stamp"
)

// location is where a kind is served.
type location struct {
	schema.GroupVersionResource
	clusterScoped bool
}

// root is the path of the kind's group and version.
func (l location) root() string {
	if l.Group == "" {
		return "/api/" + l.Version
	}
	return "/apis/" + l.Group + "/" + l.Version
}

// stableGroups have served their kinds at v1 in every supported Kubernetes.
var stableGroups = []string{"", "apps", "batch"}

// locate finds a kind, and remembers it until forget. That it is not served comes from a discovery that began after the call.
func (c *Client) locate(ctx context.Context, kind stamp.Kind) (location, error) {
	return c.locateWithin(ctx, kind, 0)
}

func (c *Client) locateWithin(ctx context.Context, kind stamp.Kind, maxAge time.Duration) (location, error) {
	if at, ok := c.located(kind); ok {
		return at, nil
	}
	at, err := c.discover(ctx, kind, maxAge)
	if err != nil {
		return location{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.locations[kind] = at
	return at, nil
}

// Resource returns the name under which a kind is served.
func (c *Client) Resource(ctx context.Context, kind stamp.Kind) (schema.GroupResource, error) {
	at, err := c.locateWithin(ctx, kind, discoveryLife)
	return at.GroupResource(), err
}

// explain404 asks discovery whether a kind's 404 means that it is not served. A proxy's does not.
func (c *Client) explain404(ctx context.Context, q Query, notFound error) error {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout)
	defer cancel()
	c.forget(q.Kind)
	_, err := c.locate(ctx, q.Kind)
	if Classify(err) == NotServed {
		return errors.Join(errNotServed, notFound)
	}
	return notFound
}

func (c *Client) located(kind stamp.Kind) (location, bool) {
	switch kind {
	case Namespace:
		return location{schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, true}, true
	case Event:
		return location{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "events"}}, true
	case ConfigMap:
		return location{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps")}, true
	case Lease:
		return location{GroupVersionResource: coordinationv1.SchemeGroupVersion.WithResource("leases")}, true
	case Node:
		return location{schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, true}, true
	}
	if rule := c.rules.Rule(kind); rule != nil && slices.Contains(stableGroups, rule.Resource().Group) {
		return location{GroupVersionResource: rule.Resource().WithVersion("v1")}, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at, ok := c.locations[kind]
	return at, ok
}

// forget is for a kind whose CRD was removed, or serves other versions now.
func (c *Client) forget(kind stamp.Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.locations, kind)
}
