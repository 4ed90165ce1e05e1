// Package ui shows in a browser what the commands know. It decides nothing, and changes nothing.
package ui

import (
	"context"
	"embed"
	"net/http"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/webhook"
)

// Pages reads with the rights of whoever asks for a page.
type Pages struct {
	Rules            *owners.Table
	InstallNamespace string
	// Archive connects for the user of a request.
	Archive func(*http.Request) (api.Reader, error)
	// Cluster is nil in the archiver, which shows nothing that is live.
	Cluster *Cluster
}

// Cluster is the live half of the pages.
type Cluster struct {
	Client *kube.Client
	// Stamper tells which namespaces have opted in.
	Stamper *webhook.Stamper
	// Namespace is shown to a user who may not list them all.
	Namespace string
	// Name tells the user which cluster this is.
	Name string
	// Command starts each command that is shown, and Flags end it. One that reads the archive also gets ArchiveFlags.
	Command             string
	Flags, ArchiveFlags []string
}

//go:embed static
var static embed.FS

// How long a page may take. The archiver gives up on a search before that.
const (
	pageTime     = 170 * time.Second
	sendTime     = 30 * time.Second
	downloadTime = 10 * time.Minute
	// nodeTime is how long a node may keep silent.
	nodeTime = 10 * time.Second
)

// pagesAtOnce bounds the memory of the pages that read the cluster. The archiver's are within its readers' budget.
const pagesAtOnce = 6

// Handler answers only GET and HEAD.
func (p *Pages) Handler() http.Handler {
	templates := parseTemplates(p.Rules)
	turns := make(chan struct{}, pagesAtOnce)
	page := func(build func(*visit) (view, error)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), pageTime)
			defer cancel()
			allow(w, pageTime+sendTime)
			if p.Cluster != nil {
				select {
				case turns <- struct{}{}:
					defer func() { <-turns }()
				case <-ctx.Done():
					http.Error(w, "too many pages at once; try again", http.StatusServiceUnavailable)
					return
				}
			}
			p.newVisit(r.WithContext(ctx), templates).serve(w, build)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	mux.Handle("GET /{$}", page((*visit).home))
	mux.HandleFunc("GET /ns", toNamespace)
	mux.Handle("GET /ns/{namespace}", page((*visit).namespacePage))
	mux.Handle("GET /ns/{namespace}/search", page((*visit).search))
	mux.Handle("GET /ns/{namespace}/{kind}/{name}", page((*visit).object))
	mux.HandleFunc("GET /ns/{namespace}/pod/{name}/log", func(w http.ResponseWriter, r *http.Request) {
		allow(w, downloadTime)
		p.newVisit(r, templates).download(w)
	})
	mux.HandleFunc("GET /ns/{namespace}/pod/{name}/follow", func(w http.ResponseWriter, r *http.Request) {
		p.newVisit(r, templates).follow(w)
	})
	mux.Handle("GET /ns/{namespace}/new", page((*visit).novelty))
	mux.Handle("GET /", page(func(*visit) (view, error) { return nil, errNoSuchPage }))
	return guarded(mux)
}

// Locked answers a browser that has not shown the secret.
func Locked() http.Handler {
	pages := &Pages{Rules: owners.Builtin(), Cluster: &Cluster{}}
	templates := parseTemplates(pages.Rules)
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		v := &visit{Pages: pages, templates: templates, warnings: &warnings{}}
		v.serve(w, func(*visit) (view, error) { return locked, nil })
	})
	return guarded(mux)
}

// allow replaces the server's own deadlines, which apply if it fails.
func allow(w http.ResponseWriter, length time.Duration) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(length))
	_ = connection.SetWriteDeadline(time.Now().Add(length))
}

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guarded tells the browser to load nothing from elsewhere, to keep nothing, and to show nothing to another site.
func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
