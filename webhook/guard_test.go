package webhook

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHostileRequestsAreRefusedWithinACapOnMemory(t *testing.T) {
	handler := newTestHandler(t, lookups{})
	aliases := "a: &a [x,x,x,x,x,x,x,x,x]\n"
	for _, name := range "bcdefghij" {
		aliases += strings.NewReplacer("N", string(name), "P", string(name-1)).Replace("N: &N [*P,*P,*P,*P,*P,*P,*P,*P,*P]\n")
	}
	for name, c := range map[string]struct {
		body, want    string
		unknownLength bool
	}{
		"oversized":                {body: "{" + strings.Repeat(" ", 4*maxRequestBytes), want: "larger than 7 MiB"},
		"oversized, and chunked":   {body: "{" + strings.Repeat(" ", 4*maxRequestBytes), want: "too large", unknownLength: true},
		"deeply nested":            {body: `{"request":{"object":` + strings.Repeat("[", 1<<20), want: "exceeded max depth"},
		"YAML that expands itself": {body: aliases, want: "not a JSON object"},
	} {
		request, reply := httptest.NewRequest(http.MethodPost, "/stamp", strings.NewReader(c.body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		if c.unknownLength {
			request.ContentLength = -1
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		handler.ServeHTTP(reply, request)
		runtime.ReadMemStats(&after)

		assert.Contains(t, reply.Body.String(), c.want, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(6*maxRequestBytes), name)
	}
}
