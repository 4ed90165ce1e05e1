// Package server serves the archive to those whom Kubernetes would show the pods.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
)

// Access is how Kubernetes says who a caller is, and what they may read.
type Access struct {
	Authenticator authenticator.Request
	Authorizer    authorizer.UnconditionalAuthorizer
}

// Config is what Handler needs.
type Config struct {
	Access
	Store *store.Store
	Rules *owners.Table
	// ReadNamespace returns nil for one that is gone.
	ReadNamespace func(ctx context.Context, name string) (*corev1.Namespace, error)
	IsRunning     func(run types.UID) bool
	Health        func(context.Context) api.Health
	Log           *slog.Logger
	Requests      *prometheus.CounterVec
	BucketErrors  prometheus.Counter
}

// class is a kind of request, with its bounds.
type class struct {
	timeout time.Duration
	slots   *slots
}

// httpError is a refusal whose text the caller may see.
type httpError struct {
	code int
	text string
}

func (e httpError) Error() string { return e.text }

// Handler serves the archive.
func Handler(config *Config) http.Handler {
	// A search takes memory. A download takes little, and lasts for as long as its reader likes,
	// so downloads have slots of their own. Together they stay below the server's limit.
	search := class{timeout: 30 * time.Second, slots: newSlots(16, 8)}
	download := class{timeout: 10 * time.Minute, slots: newSlots(192, 48)}
	// A scan takes the processor. A report also takes about 1 KiB for each pod.
	scan := class{timeout: grepTime + 10*time.Second, slots: newSlots(2, 2)}
	summary := class{timeout: scan.timeout, slots: newSlots(1, 1)}
	mux := http.NewServeMux()
	route := func(pattern string, c class, serve func(*request, http.ResponseWriter) error) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), c.timeout)
			defer cancel()
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(c.timeout + time.Second)) // Else the server's own applies.
			req := &request{Config: config, Request: r.WithContext(ctx)}
			req.fail(w, req.serve(w, c, serve))
		})
	}
	const (
		namespace = "/v1/namespaces/{namespace}"
		pod       = namespace + "/pods/{name}"
		run       = namespace + "/runs/{kind}/{name}"
	)
	route("/v1/health", search, (*request).health)
	for _, scope := range []string{"/v1", namespace} {
		route(scope+"/pods", search, (*request).list)
		route(scope+"/runs", search, (*request).listRuns)
		route(scope+"/grep", scan, (*request).grep)
		route(scope+"/report", summary, (*request).report)
	}
	route(pod, search, (*request).list)
	route(pod+"/{uid}/logs/{container}", download, (*request).log)
	route(pod+"/{uid}/logs/{container}/lines", search, (*request).lines)
	for _, object := range []string{pod, run} {
		route(object+"/{uid}/manifest", search, (*request).manifest)
		route(object+"/{uid}/events", search, (*request).events)
	}
	return promhttp.InstrumentHandlerCounter(config.Requests, mux)
}

func (r *request) serve(w http.ResponseWriter, c class, serve func(*request, http.ResponseWriter) error) error {
	if err := r.accept(); err != nil {
		return err
	}
	if !c.slots.take(r.Context(), r.user.GetName()) {
		return httpError{http.StatusServiceUnavailable, "too many requests at once; try again"}
	}
	defer c.slots.release(r.user.GetName())
	return serve(r, w)
}

func (r *request) fail(w http.ResponseWriter, err error) {
	if err == nil {
		return
	}
	if refusal, ok := errors.AsType[httpError](err); ok {
		http.Error(w, refusal.text, refusal.code)
		return
	}
	if errors.Is(err, store.ErrBucket) {
		r.BucketErrors.Inc()
	}
	r.Log.Warn("could not serve a request", "path", r.URL.Path, "error", err)
	http.Error(w, "the archive cannot be read now; the archiver's log says why", http.StatusServiceUnavailable)
}
