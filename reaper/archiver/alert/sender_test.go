package alert

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// front stands for a proxy before Alertmanager. The real one is in the tests with a cluster.
type front struct {
	sender *sender
	wanted *outlook
	// list and post answer in place of the front, unless they are nil.
	list, post http.HandlerFunc
	// got has "+" or "-", and the workload, for each alert that it has taken.
	got []string
}

func newFront(t *testing.T) *front {
	f := &front{wanted: outlookOf()}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	root, err := url.Parse(server.URL)
	require.NoError(t, err)
	counter := prometheus.NewCounter(prometheus.CounterOpts{Name: "any"})
	f.sender = &sender{
		client: client{root: root}, cluster: "ours", outlook: func() *outlook { return f.wanted }, now: time.Now,
		log: slog.New(slog.DiscardHandler), sent: counter, failures: counter, told: map[string]*toldAlert{},
	}
	return f
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet && f.list != nil:
		f.list(w, r)
	case r.Method == http.MethodGet:
		http.Error(w, "only POST", http.StatusMethodNotAllowed)
	case f.post != nil:
		f.post(w, r)
	default:
		var alerts []alert
		_ = json.NewDecoder(r.Body).Decode(&alerts) // The test then lacks them.
		for _, a := range alerts {
			f.got = append(f.got, map[bool]string{true: "+", false: "-"}[a.EndsAt.After(time.Now())]+a.Labels[workloadLabel])
		}
	}
}

func (f *front) step(t *testing.T, wanted *outlook) (got []string) {
	f.wanted = wanted
	f.got = nil
	f.sender.retryAt = time.Time{}
	// A new minute would have all sent again.
	for _, told := range f.sender.told {
		if !told.at.IsZero() {
			told.at = time.Now().Add(resendPeriod)
		}
	}
	f.sender.step(t.Context())
	return f.got
}

func alertOn(cluster, namespace, workload string) *alert {
	return &alert{
		Labels:      map[string]string{namespaceLabel: namespace, workloadLabel: workload},
		Annotations: map[string]string{clusterAnnotation: cluster},
	}
}

func outlookOf(alerts ...*alert) *outlook {
	o := &outlook{alerts: map[string]*alert{}, unknown: sets.New(scope{namespace: "unread"}, scope{"ci", "awaited"})}
	for _, a := range alerts {
		o.alerts[fingerprintOf(a.Labels)] = a
	}
	return o
}

func TestAnAddressThatListsNothingStillHearsOfEachEnd(t *testing.T) {
	f := newFront(t)
	a := alertOn("ours", "ci", "a")
	assert.Contains(t, f.step(t, outlookOf(a)), "+a")
	assert.Empty(t, f.step(t, outlookOf(a)))

	f.sender.told[fingerprintOf(a.Labels)].at = time.Now().Add(-resendPeriod)
	f.sender.step(t.Context())
	assert.Contains(t, f.got, "+a", "it is sent again")

	assert.Equal(t, []string{"-a"}, f.step(t, outlookOf()))
	assert.Empty(t, f.step(t, outlookOf()))
}

func TestATakeoverResolvesOnlyWhatItKnowsToBeOver(t *testing.T) {
	f := newFront(t)
	isBusy := true
	f.list = func(w http.ResponseWriter, _ *http.Request) {
		if isBusy {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		firing := []*alert{
			alertOn("ours", "ci", "over"), alertOn("ours", "unread", "any"), alertOn("ours", "ci", "awaited"), alertOn("theirs", "ci", "foreign"),
		}
		assert.NoError(t, json.NewEncoder(w).Encode(firing))
	}
	assert.Empty(t, f.step(t, nil))
	assert.Empty(t, f.step(t, outlookOf()))
	isBusy = false
	assert.Equal(t, []string{"-over"}, f.step(t, outlookOf()))
}

func TestAnAlertmanagerThatHasRestartedHearsOfTheEndOfWhatItHad(t *testing.T) {
	f := newFront(t)
	f.list = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") }
	stays, heals, neverFired := alertOn("ours", "ci", "stays"), alertOn("ours", "ci", "heals"), alertOn("ours", "ci", "never")
	f.step(t, outlookOf(stays, heals))
	f.post = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
	f.step(t, outlookOf(stays, heals, neverFired))
	f.post = nil
	assert.Equal(t, []string{"-heals", "+stays"}, f.step(t, outlookOf(stays)))
}

func TestTheQueueIsBoundedWhileRequestsFail(t *testing.T) {
	f := newFront(t)
	f.post = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
	const open = 3 * batchSize
	for round := range 20 {
		var alerts []*alert
		for i := range open {
			alerts = append(alerts, alertOn("ours", "ci", fmt.Sprint(round, "-", i)))
		}
		f.step(t, outlookOf(alerts...))
	}
	assert.Contains(t, f.sender.health().Fault, "502 Bad Gateway")
	assert.Equal(t, open+batchSize, f.sender.health().Queued)
}

func TestWhatOnlyLooksLikeASuccessIsAFault(t *testing.T) {
	for fault, post := range map[string]http.HandlerFunc{
		"302 Found": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"web page":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
	} {
		f := newFront(t)
		f.post = post
		f.step(t, outlookOf())
		assert.Contains(t, f.sender.health().Fault, fault)
	}
}

func TestAResolvedAlertHasEndedByAnyClockAndNotBeforeItsStart(t *testing.T) {
	now := time.Now()
	dated := change{alert: &alert{StartsAt: now.Add(time.Minute)}, isResolved: true}.dated(now)
	assert.True(t, dated.EndsAt.Before(now.Add(-30*time.Second)))
	assert.False(t, dated.StartsAt.After(dated.EndsAt))
}
