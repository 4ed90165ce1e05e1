package archiver

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"google.golang.org/grpc/test/bufconn"

	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/cmd/internal/ui"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
)

// withPages serves the pages beside the API. They read through it, within this process, so they have no rights of their own.
func withPages(ctx context.Context, routes http.Handler, o server.ArchiverOptions) http.Handler {
	inner := bufconn.Listen(64 << 10)
	context.AfterFunc(ctx, server.ServePlain(inner, routes, o.Log))
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return inner.DialContext(ctx) },
		DisableCompression: true,
		// The server ends each request by a deadline in the past, which bufconn may apply only after it has been
		// lifted again. The server then cancels every later request of that connection.
		DisableKeepAlives: true,
	}
	pages := &ui.Pages{Rules: o.Rules, InstallNamespace: cmp.Or(o.Pod.Namespace, "NAMESPACE"),
		Archive: func(r *http.Request) (api.Reader, error) {
			return client.Through(onBehalfOf{r.Header, transport}), nil
		}}
	mux := http.NewServeMux()
	mux.Handle("/v1/", routes)
	mux.Handle("/", pages.Handler())
	return mux
}

// onBehalfOf passes on the headers by which the API judges a caller.
type onBehalfOf struct {
	caller http.Header
	next   http.RoundTripper
}

func (o onBehalfOf) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for _, name := range []string{"Authorization", "Impersonate-User"} {
		request.Header[name] = o.caller[name]
	}
	return o.next.RoundTrip(request)
}
