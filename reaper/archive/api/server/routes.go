package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/api"
)

// API is the archive's routes. ReaderFor reads within the same limits, and needs no connection.
type API struct {
	config *Config
	limits *limits
	routes http.Handler
}

// Handler serves the archive. Each one has limits of its own, so a process makes one.
func Handler(config *Config) *API {
	a := &API{config: config, limits: newLimits()}
	mux := http.NewServeMux()
	route := func(pattern string, c class, serve endpoint) {
		mux.Handle("GET "+pattern, a.handle(turnWait+c.timeout, serve))
	}
	const (
		namespace = "/v1/namespaces/{namespace}"
		pod       = namespace + "/pods/{name}"
		run       = namespace + "/runs/{kind}/{name}"
	)
	route("/v1/health", a.limits.lookup, serveHealth)
	route("/v1/retentions", a.limits.tending, serveRetentions)
	mux.Handle("POST "+namespace+"/hold", a.handle(turnWait+a.limits.owned.timeout, serveHold))
	for _, scope := range []string{"/v1", namespace} {
		route(scope+"/pods", a.limits.listing, asJSON((*service).list))
		route(scope+"/runs", a.limits.listing, asJSON((*service).SearchRuns))
		route(scope+"/grep", a.limits.scan, serveGrep)
		route(scope+"/report", a.limits.summary, asJSON((*service).Report))
		route(scope+"/precedent", a.limits.summary, asJSON((*service).Precedent))
		route(scope+"/usage", a.limits.tending, asJSON((*service).Usage))
		mux.Handle("POST "+scope+"/erase", a.handle(turnWait+a.limits.erasing.timeout, serveErase))
	}
	route(pod, a.limits.lookup, asJSON((*service).searchByName))
	route(pod+"/{uid}/logs/{container}", a.limits.download, serveLog)
	route(pod+"/{uid}/logs/{container}/lines", a.limits.part, serveExcerpt)
	route(pod+"/{uid}/logs/{container}/failure", a.limits.wholeLog, serveFailure)
	route(pod+"/{uid}/since/{earlier}/{earlierUID}", a.limits.part, serveComparison)
	for _, object := range []string{pod, run} {
		route(object+"/{uid}/manifest", a.limits.part, serveManifest)
		route(object+"/{uid}/events", a.limits.part, asJSON((*service).events))
	}
	a.routes = promhttp.InstrumentHandlerCounter(config.Requests, a.Holding(mux))
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.routes.ServeHTTP(w, r) }

// endpoint makes one call of the service, and sends its answer.
type endpoint func(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error

func (a *API) handle(timeout time.Duration, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + time.Second)) // Else the server's own applies.
		err := a.serve(w, r.WithContext(ctx), serve)
		a.config.fail(w, r, err)
	}
}

func (a *API) serve(w http.ResponseWriter, r *http.Request, serve endpoint) error {
	s, err := a.admit(r)
	if err != nil {
		return err
	}
	q, err := queryOf(r)
	if err != nil {
		return err
	}
	a.warnOfImports(w)
	if q.HasTraits() {
		w.Header().Set(api.TraitsHeader, "heeded")
	}
	return serve(w, r, s, q)
}

// warnOfImports uses the header in which an API server warns.
func (a *API) warnOfImports(w http.ResponseWriter) {
	if a.config.Imports == nil {
		return
	}
	if text := api.ImportWarning(a.config.Imports()); text != "" {
		w.Header().Set("Warning", fmt.Sprintf("299 - %q", text))
	}
}

// queryOf prefers the names in the path to those in the parameters.
func queryOf(r *http.Request) (api.Query, error) {
	q, err := api.ParseQuery(r.URL.Query())
	if err != nil {
		return q, err
	}
	isPodsPath := r.PathValue("name") != "" && r.PathValue("kind") == ""
	if isPodsPath && q.Kind != "" {
		return q, api.Invalid("a name")
	}
	q.Namespace = r.PathValue("namespace")
	q.Kind = cmp.Or(r.PathValue("kind"), q.Kind)
	q.Name = cmp.Or(r.PathValue("name"), q.Name)
	q.UID = cmp.Or(types.UID(r.PathValue("uid")), q.UID)
	return q, nil
}

func attemptOf(r *http.Request) api.Attempt {
	return api.ParseAttempt(r.PathValue("container"), r.URL.Query())
}

// asJSON serves a call that takes only a query.
func asJSON[T any](call func(*service, context.Context, api.Query) (T, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
		answer, err := call(s, r.Context(), q)
		if err != nil {
			return err
		}
		sendJSON(w, answer)
		return nil
	}
}

func serveHealth(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	// Every route refuses a bad query, also this one that has no use for a good one.
	if _, err := q.ForPods(); err != nil {
		return err
	}
	health, err := s.Health(r.Context())
	if err != nil {
		return err
	}
	sendJSON(w, health)
	return nil
}

func serveRetentions(w http.ResponseWriter, r *http.Request, s *service, _ api.Query) error {
	retentions, err := s.Retentions(r.Context())
	if err != nil {
		return err
	}
	sendJSON(w, retentions)
	return nil
}

func serveExcerpt(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	excerpt, err := s.excerpt(r.Context(), q, attemptOf(r), api.ParseRange(r.URL.Query()))
	if err != nil {
		return err
	}
	sendJSON(w, excerpt)
	return nil
}

func serveManifest(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	manifest, err := s.openManifest(r.Context(), q)
	if err != nil {
		return err
	}
	send(w, manifest, "application/json")
	return nil
}

func serveLog(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	gzipped, err := s.openLog(r.Context(), q, attemptOf(r))
	if err != nil {
		return err
	}
	send(w, gzipped, "application/gzip")
	return nil
}

func serveGrep(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	g, err := api.ParseGrep(r.URL.Query())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	end, err := s.Grep(r.Context(), q, g, func(reply api.GrepReply) error {
		_ = encode(w, reply) // A client that has left, or has been cut off, ends the context.
		if reply.Searched > 0 {
			_ = http.NewResponseController(w).Flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	_ = encode(w, api.GrepReply{End: end}) // The client misses the last line.
	return nil
}

func sendJSON(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	_ = encode(w, answer) // A part may have been sent, so it is too late to refuse. The client sees that the JSON has no end.
}

func send(w http.ResponseWriter, body *download, contentType string) {
	defer body.Close()
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(body.object.Size, 10))
	_, _ = io.Copy(w, body) // The client sees a short body by its length.
}
