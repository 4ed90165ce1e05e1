package archiver

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/reaper/owners"
)

func TestThePagesUseNoConnectionToTheAPITwice(t *testing.T) {
	var served atomic.Int32
	api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		assert.True(t, r.Close, "a late deadline would cancel the connection's later requests")
		fmt.Fprint(w, "{}")
	})
	pages := withPages(t.Context(), api, server.ArchiverOptions{Rules: owners.Builtin(), Log: slog.New(slog.DiscardHandler)})
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/ns/ci/pod/build", nil)
	request.Header.Set("Authorization", "Bearer token")
	pages.ServeHTTP(httptest.NewRecorder(), request)
	assert.Positive(t, served.Load())
}
