package server

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

func TestTraitsSelectWhatAWholeListingShows(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newEmptyRig(t)
		r.limits.pageRoom = rapid.SampledFrom([]int{1, 8 << 10, pageRoom}).Draw(rt, "page")
		stories := rapid.SliceOfN(someStory, 1, 30).Draw(rt, "stories")
		for i := range stories {
			// A page must be able to end amid a second.
			stories[i].minute %= 4
		}
		r.tell(stories...)
		traits := api.Traits{
			Signature: rapid.SampledFrom([]string{"", alike}).Draw(rt, "signature"),
			Node:      rapid.SampledFrom([]string{"", "node-1"}).Draw(rt, "node"),
			EndedBy:   rapid.SampledFrom([][]archive.EndedBy{nil, {archive.ByKubelet, archive.ByItself}}).Draw(rt, "ended by"),
		}
		hasPlace := func(pod *archive.Record) bool {
			return (traits.Node == "" || pod.Node == traits.Node) && (traits.EndedBy == nil || pod.EndedBy == archive.ByItself)
		}
		isSigned := func(record *archive.Record) bool {
			return traits.Signature == "" || record.Signature == traits.Signature
		}
		reader := r.as("admin")
		pods, err := reader.Search(t.Context(), api.Query{Namespace: "ci"})
		require.NoError(rt, err)
		runs, err := reader.SearchRuns(t.Context(), api.Query{Namespace: "ci"})
		require.NoError(rt, err)
		runs.Items = slices.DeleteFunc(runs.Items, func(run *archive.Record) bool {
			hasPod := slices.ContainsFunc(pods.Items, func(pod *archive.Record) bool { return pod.Owners[0] == run.Ref() && hasPlace(pod) })
			return !isSigned(run) || (!hasPod && (traits.Node != "" || traits.EndedBy != nil))
		})
		pods.Items = slices.DeleteFunc(pods.Items, func(pod *archive.Record) bool { return !isSigned(pod) || !hasPlace(pod) })

		q := api.Query{Namespace: "ci", Traits: traits, Limit: rapid.SampledFrom([]int{2, 500}).Draw(rt, "limit")}
		assertFirstOf := func(want, got *api.Records) {
			assert.Equal(rt, want.Items[:min(len(want.Items), q.Limit)], got.Items)
			assert.Equal(rt, len(want.Items) > q.Limit, got.More)
		}
		got, err := reader.Search(t.Context(), q)
		require.NoError(rt, err)
		assertFirstOf(pods, got)
		got, err = reader.SearchRuns(t.Context(), q)
		require.NoError(rt, err)
		assertFirstOf(runs, got)
	})
}

func TestTraitsTakeTheRightToPods(t *testing.T) {
	r := newRig(t)
	for _, trait := range []string{"node=node-1", "node=node-2", "signature=aa", "endedBy=itself"} {
		for _, target := range []string{"pods/build-b?", "grep?pattern=error&name=build-b&"} {
			code, _ := r.get("only-logs", "/v1/namespaces/ci/"+target+trait)
			assert.Equal(t, http.StatusForbidden, code, target+trait)
			code, _ = r.get("viewer", "/v1/namespaces/ci/"+target+trait)
			assert.Equal(t, http.StatusOK, code, target+trait)
		}
	}
	_, err := r.as("only-jobs").SearchRuns(t.Context(), api.Query{Namespace: "ci", Traits: api.Traits{Node: "node-1"}})
	assertRefused(t, err, http.StatusForbidden, "only-jobs may not list pods in namespace ci")
}

func TestWhatCannotGoByTraitsRefusesThem(t *testing.T) {
	r := newRig(t)
	const ci = "/v1/namespaces/ci/"
	pod := "pods/build-b/" + string(r.failed.UID)
	for _, trait := range []string{"node=node-2", "signature=aa", "endedBy=kubelet"} {
		for _, target := range []string{"report", "usage", pod + "/manifest", pod + "/logs/main"} {
			code, body := r.get("admin", ci+target+"?"+trait)
			assert.Equal(t, http.StatusBadRequest, code, target)
			assert.Contains(t, body, "takes no signature, node or endedBy", target)
		}
		for target, body := range map[string]string{"erase": `{"confirm":true}`, "hold": `{"hold":"true"}`} {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, ci+target+"?name=build-b&"+trait, strings.NewReader(body))
			request.Header.Set("Authorization", "Bearer admin")
			request.Header.Set("Content-Type", "application/json")
			response := httptest.NewRecorder()
			r.ServeHTTP(response, request)
			assert.Equal(t, http.StatusBadRequest, response.Code, target)
			assert.Contains(t, response.Body.String(), "takes no signature, node or endedBy", target)
		}
	}
	for _, target := range []string{"pods?endedBy=oom", "runs?node=a/b", "pods?signature=%22", "report?by=colour"} {
		code, _ := r.get("admin", ci+target)
		assert.Equal(t, http.StatusBadRequest, code, target)
	}
}
