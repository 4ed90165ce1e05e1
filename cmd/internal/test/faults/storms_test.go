package faults

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

// maxRepeats is how often one delete, or one watcher's request, may be sent within a second.
const maxRepeats = 8

// traffic is what has come through one proxy. Watchers of the same objects send
// the same requests, though each backs off by itself.
type traffic struct {
	requests []proxy.Request
	replicas int
	// restamped holds the resources that the leader watches once more, for their stamps.
	restamped []string
}

func (r *rig) reaperTraffic() traffic {
	return traffic{requests: r.reaperProxy.Requests(), replicas: 1}
}

func (r *rig) webhookTraffic() traffic {
	sent := traffic{requests: r.webhookProxy.Requests(), replicas: 1}
	if r.replicas[0] != nil {
		sent.replicas = len(r.replicas)
	}
	if r.runs {
		sent.restamped = []string{"jobs", harness.TaskRun.Plural}
	}
	return sent
}

// senders returns how many parts of podlapse send this request independently.
func (t traffic) senders(r proxy.Request) int {
	switch {
	case r.Method != http.MethodGet:
		return 1
	case slices.Contains(t.restamped, path.Base(r.Path)):
		return t.replicas + 1
	default:
		return t.replicas
	}
}

// storms leaves out reads of single objects, which the webhook makes for each
// admission while its cache is down.
func (t traffic) storms() (found []string) {
	sent := map[string][]time.Time{}
	for _, r := range t.requests {
		if r.Method == http.MethodGet && len(r.Query) == 0 {
			continue
		}
		// Each run's delete lists its pods, and only one list is in flight at a time.
		if r.Method == http.MethodGet && !r.IsWatch() && strings.HasSuffix(r.Path, "/pods") && strings.Contains(r.Path, "/namespaces/") {
			continue
		}
		key := r.Method + " " + r.Path + " " + r.Query.Get("labelSelector") + " " + r.Query.Get("fieldSelector")
		sent[key] = append(sent[key], r.At)
		limit := maxRepeats * t.senders(r)
		n := len(sent[key])
		if n > limit && r.At.Sub(sent[key][n-1-limit]) < time.Second {
			found = append(found, key+" at "+r.At.Format(time.StampMilli))
			sent[key] = nil
		}
	}
	return found
}

func TestTheCheckerTellsAStormFromABackOff(t *testing.T) {
	watchOf := func(resource string) proxy.Request {
		return proxy.Request{Method: http.MethodGet, Path: "/" + resource, Query: url.Values{"watch": {"true"}}}
	}
	deleteOfPod := proxy.Request{Method: http.MethodDelete, Path: "/pods/a"}
	for name, c := range map[string]struct {
		request   proxy.Request
		replicas  int
		perSecond int
		isStorm   bool
	}{
		"a delete that backs off":             {deleteOfPod, 1, 2, false},
		"a delete that does not":              {deleteOfPod, 1, 10, true},
		"replicas are no excuse for a delete": {deleteOfPod, 2, 10, true},
		"one watcher":                         {watchOf("namespaces"), 1, 10, true},
		"a watcher in each of two replicas":   {watchOf("namespaces"), 2, 10, false},
		"two watchers in one replica":         {watchOf("jobs"), 1, 10, false},
		"two watchers that do not back off":   {watchOf("jobs"), 1, 20, true},
	} {
		t.Run(name, func(t *testing.T) {
			sent := traffic{replicas: c.replicas, restamped: []string{"jobs"}}
			request := c.request
			for range 30 {
				request.At = request.At.Add(time.Second / time.Duration(c.perSecond))
				sent.requests = append(sent.requests, request)
			}
			assert.Equal(t, c.isStorm, check(nil, newLedger(), sent)[retryStorm] != nil)
		})
	}
}
