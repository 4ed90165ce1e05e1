package archiver

import (
	"cmp"
	"net/http"

	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/cmd/internal/ui"
	"podlapse.io/podlapse/reaper/archive/api"
	apiserver "podlapse.io/podlapse/reaper/archive/api/server"
)

// withPages serves the pages beside the API. They read as their caller and within its limits, so they have no rights of their own.
func withPages(routes *apiserver.API, o server.ArchiverOptions) http.Handler {
	pages := &ui.Pages{
		Rules: o.Rules, InstallNamespace: cmp.Or(o.Pod.Namespace, "NAMESPACE"),
		Archive: func(r *http.Request) (api.Reader, error) { return routes.ReaderFor(r), nil },
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", routes)
	mux.Handle("/", routes.Holding(pages.Handler()))
	return mux
}
