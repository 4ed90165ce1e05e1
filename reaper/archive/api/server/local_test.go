package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/kube"
)

// question is one call of a reader.
type question func(context.Context, api.Reader) (any, error)

func grepFor(q api.Query, g logtext.Grep) question {
	return func(ctx context.Context, reader api.Reader) (any, error) {
		var found []*logtext.Found
		end, err := reader.Grep(ctx, q, g, func(reply api.GrepReply) error {
			if reply.Found != nil {
				found = append(found, reply.Found)
			}
			return nil
		})
		return []any{found, end}, err
	}
}

func (r *rig) questions() map[string]question {
	all := map[string]question{"health": func(ctx context.Context, reader api.Reader) (any, error) { return reader.Health(ctx) }}
	abroad := noon.In(time.FixedZone("", 3600)).Add(2*time.Minute + time.Second/2)
	for i, q := range []api.Query{
		{}, {Namespace: "ci"}, {Namespace: "gone"}, {Name: "front"}, {Namespace: "ci", Name: "build-b"}, {UID: r.passed.UID},
		{Namespace: "ci", Kind: "Job", Name: "build"}, {Kind: "Widget", Name: "a"}, {Owner: "Job/build"}, {Selector: "team=payments"},
		{Outcomes: []string{"failed", "Disrupted"}}, {Since: abroad}, {Limit: 1}, {Workload: "job/build", Periods: 2, Latest: 5},
		{Name: "Not_A_Name"}, {Owner: "job"}, {Selector: "/"}, {Selector: strings.Repeat("a", 9000)},
		{Limit: -1}, {Limit: 5001}, {Periods: 101},
	} {
		// A report with no end would have the time of its request.
		q.Until = noon.Add(time.Hour)
		all[fmt.Sprint("pods ", i)] = func(ctx context.Context, reader api.Reader) (any, error) { return reader.Search(ctx, q) }
		all[fmt.Sprint("runs ", i)] = func(ctx context.Context, reader api.Reader) (any, error) { return reader.SearchRuns(ctx, q) }
		all[fmt.Sprint("report ", i)] = func(ctx context.Context, reader api.Reader) (any, error) { return reader.Report(ctx, q) }
		all[fmt.Sprint("grep ", i)] = grepFor(q, logtext.Grep{Pattern: "ERROR", IgnoreCase: true})
	}
	for i, g := range []logtext.Grep{{Pattern: "("}, {Pattern: "(", Fixed: true}, {Pattern: "first", CountOnly: true}, {Container: "b"}} {
		all[fmt.Sprint("pattern ", i)] = grepFor(api.Query{Namespace: "ci"}, g)
	}
	absent := &archive.Record{Namespace: "ci", Name: "absent", UID: uidOf(99), Logs: r.passed.Logs}
	for _, record := range []*archive.Record{r.failed, r.job, r.theirs, absent} {
		all["manifest "+record.Name] = func(ctx context.Context, reader api.Reader) (any, error) { return reader.Manifest(ctx, record) }
		all["events "+record.Name] = func(ctx context.Context, reader api.Reader) (any, error) { return reader.Events(ctx, record) }
		for _, log := range record.AllLogs() {
			name := fmt.Sprint(record.Name, " ", log.Attempt)
			all["log "+name] = func(ctx context.Context, reader api.Reader) (any, error) { return readLog(ctx, reader, record, log) }
			for count := range 2 {
				all[fmt.Sprint(count, " lines ", name)] = func(ctx context.Context, reader api.Reader) (any, error) {
					return reader.Excerpt(ctx, record, log, logtext.Range{Count: count})
				}
			}
		}
	}
	return all
}

func (r *rig) connect(address, name string) api.Reader {
	at, err := url.Parse(address)
	require.NoError(r.t, err)
	cluster, err := kube.New(&rest.Config{Host: address, BearerToken: name}, r.config.Rules)
	require.NoError(r.t, err)
	reader, err := client.Connect(r.t.Context(), cluster, client.Location{URL: at})
	require.NoError(r.t, err)
	return reader
}

func encoded(t *testing.T, answer any) string {
	text, err := json.Marshal(answer)
	require.NoError(t, err)
	return string(text)
}

func TestTheClientAndTheServiceGiveTheSameAnswers(t *testing.T) {
	r := newRig(t)
	server := httptest.NewServer(r.API)
	defer server.Close()
	var answers strings.Builder
	for _, name := range []string{"admin", "viewer", "no-logs", "only-logs", "stranger", "unlucky", "unknown"} {
		remote := r.connect(server.URL, name)
		local := r.ReaderFor(r.request(name, "/"))
		for what, ask := range r.questions() {
			want, wantErr := ask(t.Context(), remote)
			got, err := ask(t.Context(), local)
			assert.Equal(t, wantErr, err, "%s: %s", name, what)
			assert.JSONEq(t, encoded(t, want), encoded(t, got), "%s: %s", name, what)
			fmt.Fprintln(&answers, encoded(t, got), err)
		}
	}
	// Two readers that refused everything would agree too.
	for _, part := range []string{
		"payments", "first error", "second error", "last error", "Of-build", `{"name":"build"}`, `"count":1`, `"failures":1`, `"total":1`,
		"answered 400", "answered 401", "answered 403", "answered 404", "answered 414", "answered 503",
	} {
		assert.Contains(t, answers.String(), part)
	}
}

func TestEachLocalCallIsCountedOnceAsARequest(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"viewer", "stranger", "unknown"} {
		reader := r.ReaderFor(r.request(name, "/"))
		_, _ = reader.Search(t.Context(), api.Query{Namespace: "ci"})
		_, _ = readLog(t.Context(), reader, r.passed, r.passed.Logs[0])
		r.get(name, "/v1/namespaces/ci/pods")
	}
	for _, code := range []string{"200", "403", "401"} {
		assert.Equal(t, 3.0, testutil.ToFloat64(r.config.Requests.WithLabelValues(code)), code)
	}
}

func TestALocalReaderRefusesImpersonation(t *testing.T) {
	r := newRig(t)
	request := r.request("admin", "/")
	request.Header.Set("Impersonate-User", "viewer")
	_, err := r.ReaderFor(request).Health(t.Context())
	assertRefused(t, err, http.StatusForbidden, "the archive cannot be read as another user; leave out --as")
}
