package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"podlapse.io/podlapse/reaper/kube"
)

// forwarding is a loopback address that leads to one of the archiver's pods, until its context ends.
type forwarding struct {
	address  string
	lifetime context.Context
	end      context.CancelFunc
}

// forward takes the first pod that accepts a port-forward.
func forward(ctx context.Context, cluster *kube.Client, namespace string) (*forwarding, error) {
	pods, port, err := findArchiver(ctx, cluster, namespace)
	if err != nil {
		return nil, err
	}
	var first error
	for _, pod := range pods {
		f := &forwarding{}
		f.lifetime, f.end = context.WithCancel(ctx)
		err = f.start(cluster, namespace, pod, port)
		if err == nil {
			return f, nil
		}
		f.end()
		first = cmp.Or(first, err)
	}
	const advice = `an administrator's "podlapse status" says whether it runs; if so, ` + readersAdvice
	return nil, fmt.Errorf("forward a port to the archiver: %w; %s", first, advice)
}

func (f *forwarding) start(cluster *kube.Client, namespace, pod string, port int32) error {
	dialer, err := dialerFor(cluster, namespace, pod)
	if err != nil {
		return err
	}
	// The library logs each connection that is cut. A request that suffers from it gets an error of its own.
	quiet := logr.NewContext(f.lifetime, logr.Discard())
	ready, ended := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(
		quiet, dialer, []string{"127.0.0.1"}, []string{fmt.Sprint("0:", port)}, ready, io.Discard, io.Discard)
	if err != nil {
		return err
	}
	go func() {
		defer f.end()
		ended <- forwarder.ForwardPorts()
	}()
	select {
	case <-ready:
	case err := <-ended:
		return cmp.Or(err, f.lifetime.Err())
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return err
	}
	f.address = fmt.Sprint("127.0.0.1:", ports[0].Local)
	return nil
}

// dialerFor prefers a WebSocket, which more proxies let through, and falls back to SPDY.
func dialerFor(cluster *kube.Client, namespace, pod string) (httpstream.Dialer, error) {
	target := cluster.Core.Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreamingWithLogger(logr.Discard(), target, cluster.Config())
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config())
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(webSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}
