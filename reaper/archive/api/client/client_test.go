package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive/api"
)

func TestAnArchiverThatIgnoresTraitsIsNotBelieved(t *testing.T) {
	earlier := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items":[]}`) }))
	defer earlier.Close()
	base, err := url.Parse(earlier.URL)
	require.NoError(t, err)
	client := newClient(base, earlier.Client().Transport)
	_, err = client.Search(t.Context(), api.Query{})
	require.NoError(t, err)
	_, err = client.Search(t.Context(), api.Query{Traits: api.Traits{Node: "worker-7"}})
	require.ErrorIs(t, err, errNoTraits)
}
