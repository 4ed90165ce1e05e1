package server

import (
	"net/http"

	"podlapse.io/podlapse/reaper/kube"
)

const maxQueryBytes = 8 << 10

const impersonateHeader = "Impersonate-User"

const unknownCredentials = "the API server does not know these credentials. If kubectl works with them, then a proxy such as " +
	"Rancher or Teleport signs you in, and only it knows them; use a kubeconfig that reaches the API server directly"

// admit finds out who has made a request, and returns their service.
func (a *API) admit(r *http.Request) (*service, error) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return nil, refuse(http.StatusRequestURITooLong, "the query is over the limit of 8 KiB")
	}
	caller, known, err := a.config.Authenticator.AuthenticateRequest(r)
	switch {
	case !known && kube.ReviewFailed(err):
		a.config.Log.Warn("could not have a reader's token reviewed", "error", err)
		return nil, refuse(http.StatusServiceUnavailable, "the archiver could not ask the API server who you are; its log says why")
	case !known:
		return nil, refuse(http.StatusUnauthorized, unknownCredentials)
	case r.Header.Get(impersonateHeader) != "":
		return nil, refuse(http.StatusForbidden, "the archive cannot be read as another user; leave out --as")
	}
	return &service{config: a.config, limits: a.limits, user: caller.User, path: r.URL.Path, held: holdingsOf(r.Context())}, nil
}
