package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/stamp"
)

// ErrNoSuchKind means that the API server does not serve a kind.
var ErrNoSuchKind = errors.New("the API server does not serve this kind")

// location is where a kind is served.
type location struct {
	schema.GroupVersionResource
	clusterScoped bool
}

// stableGroups have served their kinds at v1 in every supported Kubernetes.
var stableGroups = []string{"", "apps", "batch"}

// locate finds a kind, and remembers it until forget.
func (c *Client) locate(ctx context.Context, kind stamp.Kind) (location, error) {
	if at, ok := c.located(kind); ok {
		return at, nil
	}
	at, err := c.discover(ctx, kind.GroupKind())
	if err == nil {
		c.remember(kind, at)
	}
	return at, err
}

func (c *Client) located(kind stamp.Kind) (location, bool) {
	if kind == Namespace {
		return location{schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, true}, true
	}
	if rule := c.rules.Rule(kind); rule != nil && slices.Contains(stableGroups, rule.Resource().Group) {
		return location{GroupVersionResource: rule.Resource().WithVersion("v1")}, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at, ok := c.locations[kind]
	return at, ok
}

func (c *Client) remember(kind stamp.Kind, at location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.locations[kind] = at
}

// forget is for a kind whose CRD was removed, or serves other versions now.
func (c *Client) forget(kind stamp.Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.locations, kind)
}

// discover reads the documents of one API group only, preferred version first.
func (c *Client) discover(ctx context.Context, kind schema.GroupKind) (location, error) {
	root, versions := "/api", []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	if kind.Group != "" {
		if len(validation.IsDNS1123Subdomain(kind.Group)) > 0 {
			return location{}, ErrNoSuchKind
		}
		root = path.Join("/apis", kind.Group)
		group, err := readDocument[metav1.APIGroup](ctx, c, root)
		if err != nil {
			return location{}, err
		}
		versions = slices.Compact(append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...))
	}
	for _, version := range versions {
		list, err := readDocument[metav1.APIResourceList](ctx, c, path.Join(root, version.Version))
		if err != nil {
			return location{}, err
		}
		for _, served := range list.APIResources {
			if served.Kind == kind.Kind && !strings.Contains(served.Name, "/") {
				at := schema.GroupVersionResource{Group: kind.Group, Version: version.Version, Resource: served.Name}
				return location{at, !served.Namespaced}, nil
			}
		}
	}
	return location{}, ErrNoSuchKind
}

func readDocument[T any](ctx context.Context, c *Client, path string) (*T, error) {
	body, err := c.Core.Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, ErrNoSuchKind
	} else if err != nil {
		return nil, fmt.Errorf("discover %s: %w", path, err)
	}
	document := new(T)
	return document, json.Unmarshal(body, document)
}
