// Package proxy stands between podlapse and a local API server, on loopback, to
// count its requests and to make them fail.
package proxy

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/standin"
)

// Request is one request that reached the proxy.
type Request struct {
	At           time.Time
	Method, Path string
	Query        url.Values
}

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" }

// Fault handles a request in the proxy's place. It may pass it on to next.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy passes requests on with the client's own credentials.
type Proxy struct {
	// Kubeconfig is the path of the client's kubeconfig, pointed at the proxy.
	Kubeconfig string

	server   *httptest.Server
	upstream http.Handler

	mu       sync.Mutex
	requests []Request
	fault    Fault
	// watches ends when the open watches are dropped.
	watches     context.Context
	dropWatches context.CancelFunc
	stalledTill time.Time
	// stalledPath ends the paths of the stalled watches.
	stalledPath string
}

// Start serves the cluster of a kubeconfig that has a token, and writes a copy
// of that file beside it.
func Start(kubeconfig string) (*Proxy, error) {
	upstream, err := reverseProxy(kubeconfig)
	if err != nil {
		return nil, err
	}
	p := &Proxy{upstream: upstream}
	p.watches, p.dropWatches = context.WithCancel(context.Background())
	p.server = httptest.NewUnstartedServer(p)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	p.server.StartTLS()
	if err := p.writeKubeconfig(kubeconfig); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func reverseProxy(kubeconfig string) (http.Handler, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	target, errURL := url.Parse(config.Host)
	transport, errTransport := rest.TransportFor(rest.AnonymousClientConfig(config))
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}, errors.Join(errURL, errTransport)
}

func (p *Proxy) writeKubeconfig(original string) error {
	config, err := clientcmd.LoadFromFile(original)
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = p.server.URL
		cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	}
	p.Kubeconfig = original + ".proxied"
	return clientcmd.WriteToFile(*config, p.Kubeconfig)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := Request{At: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	fault, watches := p.fault, p.watches
	p.mu.Unlock()
	if request.IsWatch() {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(watches, cancel)()
		w, r = stallingWriter{w, p, r.URL.Path, ctx.Done()}, r.WithContext(ctx)
	}
	if fault == nil {
		p.upstream.ServeHTTP(w, r)
		return
	}
	fault(w, r, p.upstream)
}

// Requests returns every request so far, in order.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Inject makes fault handle the requests from now on. nil ends it.
func (p *Proxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// DropWatches cuts every open watch.
func (p *Proxy) DropWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropWatches()
	p.watches, p.dropWatches = context.WithCancel(context.Background())
}

// StallWatches holds back the watches' events, so that the client's view is old.
func (p *Proxy) StallWatches(d time.Duration) { p.StallWatchesOf("", d) }

// StallWatchesOf is StallWatches for one resource, such as "pods".
func (p *Proxy) StallWatchesOf(resource string, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalledTill, p.stalledPath = time.Now().Add(d), resource
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.DropWatches()
	standin.Close(p.server)
}

type stallingWriter struct {
	http.ResponseWriter
	p     *Proxy
	path  string
	ended <-chan struct{}
}

func (w stallingWriter) Write(data []byte) (int, error) {
	w.p.mu.Lock()
	stall, stalled := time.Until(w.p.stalledTill), strings.HasSuffix(w.path, w.p.stalledPath)
	w.p.mu.Unlock()
	if stall > 0 && stalled {
		select {
		case <-time.After(stall):
		case <-w.ended:
		}
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush.
func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
