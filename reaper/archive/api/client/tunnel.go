package client

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// tunnel is a port-forward that is made again when it has ended, as it does when the archiver is replaced.
// Its old port is never dialled, since another user may listen there by now.
type tunnel struct {
	open func() (*forwarding, error)

	mu     sync.Mutex
	latest *forwarding
}

func (t *tunnel) current() (*forwarding, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest != nil && t.latest.lifetime.Err() == nil {
		return t.latest, nil
	}
	var err error
	t.latest, err = t.open()
	return t.latest, err
}

func (t *tunnel) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	f, err := t.current()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, f.address)
}

// retrying sends a request again through a new port-forward, since a dead one may show only when it is used.
// A request that is repeated changes nothing more.
func (t *tunnel) retrying(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		used, err := t.current()
		if err != nil {
			return nil, err
		}
		response, err := next.RoundTrip(request)
		if err == nil || request.Context().Err() != nil {
			return response, err
		}
		used.end()
		again := request.Clone(request.Context())
		if request.GetBody != nil {
			again.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(again)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
