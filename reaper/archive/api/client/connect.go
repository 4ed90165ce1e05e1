// Package client reads the archive, through the archiver.
package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/kube"
)

// Location says where the archiver is.
type Location struct {
	// URL is empty to find the archiver in InstallNamespace, and forward a port to it.
	URL              *url.URL
	CAFile           string
	InstallNamespace string
	// Warn hears, once, that the archiver's answers may lack something. It may be nil.
	Warn func(text string)
}

// Connect sends the kubeconfig's credentials only to a server that a CA, or the
// API server's tunnel, vouches for. The tunnel lasts until ctx ends.
func Connect(ctx context.Context, cluster *kube.Client, at Location) (*Client, error) {
	config := cluster.Config()
	base := at.URL
	config.Timeout = 0
	config.Insecure = false
	config.ServerName = ""
	config.CAData = nil
	config.CAFile = at.CAFile
	if base == nil {
		t := &tunnel{open: func() (*forwarding, error) { return forward(ctx, cluster, at.InstallNamespace) }}
		if _, err := t.current(); err != nil {
			return nil, err
		}
		base = &url.URL{Scheme: "https", Host: "localhost"}
		config.Dial = t.dial
		config.Wrap(t.retrying)
		config.Insecure = true
		config.CAFile = ""
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	config.Host = base.String()
	config.DisableCompression = true
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("--archive-ca: %w", err)
	}
	client := newClient(base, transport)
	client.warn = at.Warn
	return client, nil
}

// Connector is Connect for a program that runs for long. It connects when first asked, and after a failure tries again.
func Connector(ctx context.Context, cluster *kube.Client, at Location) func() (api.Reader, error) {
	var mu sync.Mutex
	var client *Client
	return func() (api.Reader, error) {
		mu.Lock()
		defer mu.Unlock()
		if client != nil {
			return client, nil
		}
		connected, err := Connect(ctx, cluster, at)
		if err != nil {
			return nil, err
		}
		client = connected
		return client, nil
	}
}
