// Package kube is the API client: it finds kinds, sorts errors, mirrors watches and sends
// deletes. It reads objects one at a time, so that no list is ever in memory whole.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// The kinds that are no owners.
const (
	Namespace            = stamp.Namespace
	Node      stamp.Kind = "Node"
	Event     stamp.Kind = "Event"
	ConfigMap stamp.Kind = "ConfigMap"
	Lease     stamp.Kind = "Lease.coordination.k8s.io"
)

// Client is a connection to one API server.
type Client struct {
	// Core is a protobuf client for core/v1.
	Core rest.Interface
	// Progress, if set, hears how far each list has come.
	Progress Progress

	given, config *rest.Config
	http          *http.Client
	rules         *owners.Table
	install       Install
	dynamic       dynamic.Interface
	metadata      metadata.Interface
	clock         serverClock
	discovery     sharedDiscovery

	mu        sync.Mutex
	locations map[stamp.Kind]location
	typed     map[schema.GroupVersion]rest.Interface
}

// New makes no request. The client has no rate limit of its own: callers bound
// their requests, and the API server's fairness does the rest.
func New(config *rest.Config, rules *owners.Table) (*Client, error) {
	given := config
	config = rest.CopyConfig(config)
	config.QPS = -1
	c := &Client{
		given:     given,
		config:    config,
		rules:     rules,
		locations: map[stamp.Kind]location{},
		typed:     map[schema.GroupVersion]rest.Interface{},
	}
	c.clock.origin = time.Now()
	c.discovery.turn = make(chan struct{}, 1)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, &c.clock} })
	var err error
	c.http, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the connection: %w", err)
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	c.metadata, err = metadata.NewForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	c.Core, err = c.REST(schema.GroupVersion{Version: "v1"})
	return c, err
}

// Config returns a copy of the configuration that c was made from.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.given) }

// Rules returns the owner table by which the client finds and reads kinds.
func (c *Client) Rules() *owners.Table { return c.rules }

// REST returns a protobuf client for a built-in API group.
func (c *Client) REST(version schema.GroupVersion) (rest.Interface, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client, ok := c.typed[version]; ok {
		return client, nil
	}
	config := rest.CopyConfig(c.config)
	config.GroupVersion = &version
	config.APIPath = "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := rest.RESTClientForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	c.typed[version] = client
	return client, nil
}

// Progress shows how far a step has come, until it is cleared.
type Progress interface {
	Show(step string, done, total int)
	Clear()
}

// DrainTime is how long the writes in flight get after an interrupt. One that is
// cut off has no known result, and can leave a pod terminating.
const DrainTime = 3 * time.Second

// Draining returns a context for such writes, which ends DrainTime after ctx.
func Draining(ctx context.Context) (context.Context, context.CancelFunc) {
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(DrainTime, cancel) })
	return draining, cancel
}
