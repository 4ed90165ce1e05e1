package archiver

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/cmd/internal/server"
	apiserver "podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/owners"
)

// noRights knows a caller by any of the means that the API has, and allows nothing.
type noRights struct{}

func (noRights) AuthenticateRequest(r *http.Request) (*authenticator.Response, bool, error) {
	known := r.TLS != nil || r.Header.Get("Authorization") != "" || r.Header.Get("Sec-WebSocket-Protocol") != ""
	return &authenticator.Response{User: &user.DefaultInfo{Name: "ada"}}, known, nil
}

func (noRights) Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	return authorizer.DecisionNoOpinion, "", nil
}

func TestThePagesKnowACallerOnlyByTheAuthorizationHeader(t *testing.T) {
	handler := withPages(apiserver.Handler(&apiserver.Config{
		Access: apiserver.Access{Authenticator: noRights{}, Authorizer: noRights{}}, Rules: owners.Builtin(),
		Log:      slog.New(slog.DiscardHandler),
		Requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"code"}),
	}), server.ArchiverOptions{Rules: owners.Builtin()})
	const page = "/ns/ci/pod/build"
	for name, c := range map[string]struct {
		path   string
		header http.Header
		code   int
		text   string
	}{
		"the API takes a certificate": {path: "/v1/namespaces/ci/pods", code: 403, text: "ada may not list pods"},
		"a page does not":             {path: page, code: 401, text: "You are not signed in"},
		"nor another header":          {path: page, header: http.Header{"Sec-Websocket-Protocol": {"a"}}, code: 401, text: "not signed in"},
		"a page takes a token":        {path: page, header: http.Header{"Authorization": {"Bearer token"}}, code: 403, text: "ada may not"},
		"but not for another user": {
			path: page, header: http.Header{"Authorization": {"Bearer a"}, "Impersonate-User": {"bob"}}, code: 403, text: "leave out --as",
		},
	} {
		t.Run(name, func(t *testing.T) {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://archiver"+c.path, nil)
			request.Header = c.header
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			assert.Equal(t, c.code, response.Code)
			assert.Contains(t, response.Body.String(), c.text)
		})
	}
}
