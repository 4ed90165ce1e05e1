package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive/api"
)

func TestABadParameterIsNamedInItsRefusal(t *testing.T) {
	r := newRig(t)
	const (
		badName  = "a name is not valid"
		badLimit = "limit, which may be 1 to 5000, is not valid"
	)
	pod := "/pods/build-b/" + string(r.failed.UID)
	for target, want := range map[string]string{
		"/pods?name=..":                     badName,
		"/pods?owner=job":                   badName,
		"/pods?kind=job&name=build":         badName,
		"/runs?name=build":                  badName,
		"/runs?kind=job":                    badName,
		pod + "/manifest?kind=job":          badName,
		pod + "/logs/Main":                  badName,
		"/runs?kind=widget&name=a":          "the archiver knows no such kind of run",
		"/pods?labelSelector=%2F":           "labelSelector is not valid",
		"/pods?since=noon":                  "since is not valid",
		"/pods?until=":                      "until is not valid",
		"/pods?limit=0":                     badLimit,
		"/pods?limit=5001":                  badLimit,
		"/pods?limit=many":                  badLimit,
		"/grep?limit=0":                     "limit, which may be 1 to 2147483647, is not valid",
		"/grep?context=some":                "context is not valid",
		"/grep?context=-1":                  "the context may be 0 to 100 lines",
		"/grep?name=a&labelSelector=b":      "give a pod's name or a selector, and not both",
		"/report?uid=a":                     "a report takes no name, owner or UID",
		"/report?periods=0":                 "periods, which may be 1 to 100, is not valid",
		"/report?latest=few":                "latest, which may be 0 to 500, is not valid",
		pod + "/logs/main?attempt=0":        "attempt is not valid",
		pod + "/logs/main?attempt=":         "attempt is not valid",
		pod + "/logs/main/lines?from=start": "from, which may be 0 to 2147483647, is not valid",
	} {
		code, body := r.get("viewer", "/v1/namespaces/ci"+target)
		assert.Equal(t, http.StatusBadRequest, code, target)
		assert.Equal(t, want, body, target)
	}
	for _, target := range []string{"/pods?limit=&since=", "/pods?periods=0", "/grep?limit=5001", pod + "/logs/main/lines"} {
		code, _ := r.get("viewer", "/v1/namespaces/ci"+target)
		assert.Equal(t, http.StatusOK, code, target)
	}
}

func TestOnlyANameInThePathSparesTheRightToList(t *testing.T) {
	r := newRig(t)
	for target, want := range map[string]int{"/pods/build-b": http.StatusOK, "/pods?name=build-b": http.StatusForbidden} {
		code, _ := r.get("only-logs", "/v1/namespaces/ci"+target)
		assert.Equal(t, want, code, target)
	}
}

func TestASelectorTellsOneWhoMayReadOnlyLogsNothingOfThePodsLabels(t *testing.T) {
	r := newRig(t)
	for _, route := range []string{"/logs/main", "/logs/main/lines"} {
		code, _ := r.get("only-logs", "/v1/namespaces/ci/pods/build-b/"+string(r.failed.UID)+route+"?labelSelector=no%3Dsuch")
		assert.Equal(t, http.StatusOK, code, route)
	}
}

func TestAnOwnerTellsOneWhoMayReadOnlyLogsNothingOfThePodsOwners(t *testing.T) {
	r := newRig(t)
	const wrongOwner = "owner=job%2Fanother"
	code, _ := r.get("only-logs", "/v1/namespaces/ci/pods/build-b/"+string(r.failed.UID)+"/logs/main?"+wrongOwner)
	assert.Equal(t, http.StatusOK, code)
	_, body := r.get("only-logs", "/v1/namespaces/ci/pods/build-b?"+wrongOwner)
	assert.Contains(t, body, string(r.failed.UID))
	code, _ = r.get("only-logs", "/v1/namespaces/ci/grep?name=build-b&pattern=a&"+wrongOwner)
	assert.Equal(t, http.StatusForbidden, code)
}

// slowClient calls a function while its answer is being written.
type slowClient struct {
	http.ResponseWriter
	meanwhile func()
}

func (s slowClient) Write(p []byte) (int, error) {
	s.meanwhile()
	return s.ResponseWriter.Write(p)
}

func TestAnAnswerKeepsItsTurnUntilItIsSentAndThePagesWaitForThat(t *testing.T) {
	r := newRig(t)
	// That is room for one search, but not beside another's answer.
	one := r.limits.listing.bytes + roomFor(1)
	r.limits.listing.budget = newBudget(one, one)
	page := r.ReaderFor(r.request("admin", "/"))
	var err error
	client := slowClient{httptest.NewRecorder(), func() { _, err = page.Search(impatient(t), api.Query{Limit: 1}) }}
	r.ServeHTTP(client, r.request("viewer", "/v1/namespaces/ci/pods?limit=1"))
	assert.Equal(t, errNoTurn, err)
	_, err = page.Search(t.Context(), api.Query{Limit: 1})
	assert.NoError(t, err)
}
