package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// grants has each user's rights, as "VERB RESOURCE" for the whole cluster, or with " in NAMESPACE". A user's token is their name.
type grants map[string][]string

var users = grants{
	"admin":     {"list pods", "get pods", "get pods/log", "list events", "list jobs"},
	"viewer":    {"list pods in ci", "get pods in ci", "get pods/log in ci", "list events in ci", "list jobs in ci"},
	"only-jobs": {"list jobs in ci"},
	"no-logs":   {"list pods in ci", "get pods in ci"},
	"only-logs": {"get pods/log in ci"},
	"stranger":  {"list pods in web", "get pods in web", "get pods/log in web"},
	"unlucky":   nil,
}

func (g grants) AuthenticateToken(_ context.Context, token string) (*authenticator.Response, bool, error) {
	_, known := g[token]
	return &authenticator.Response{User: &user.DefaultInfo{Name: token}}, known, nil
}

func (g grants) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	name := a.GetUser().GetName()
	wanted := a.GetVerb() + " " + path.Join(a.GetResource(), a.GetSubresource())
	switch {
	case name == "unlucky":
		return authorizer.DecisionNoOpinion, "", errors.New("the API server is down")
	case slices.Contains(g[name], wanted), slices.Contains(g[name], wanted+" in "+a.GetNamespace()):
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

var noon = time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC)

// rig is an archive in a folder. It has two pods and their Job in the namespace ci, and one pod in web.
type rig struct {
	*API
	t   *testing.T
	dir string
	// namespaces has those that exist.
	namespaces                  map[string]types.UID
	failed, passed, job, theirs *archive.Record
	saved                       int
}

func uidOf(n int) types.UID { return types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012x", n)) }

func newEmptyRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), namespaces: map[string]types.UID{"ci": uidOf(100), "web": uidOf(101)}}
	folder, err := bucket.Open(t.Context(), "file://"+r.dir)
	require.NoError(t, err)
	r.API = Handler(&Config{
		Access: Access{Authenticator: bearertoken.New(users), Authorizer: users},
		Store:  store.New(folder, "test", time.Now), Rules: owners.Builtin(),
		Settings:      store.OneRetention(stamp.Never()),
		ReadNamespace: r.readNamespace, IsRunning: func(types.UID) bool { return false },
		Health: func(context.Context) api.Health {
			volume := &api.Volume{OverShare: []string{"web"}}
			return api.Health{BucketFault: "s3://private is full", OverdueNodes: []string{"node-1"}, Volume: volume}
		},
		Log:          slog.New(slog.DiscardHandler),
		Requests:     prometheus.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"code"}),
		BucketErrors: prometheus.NewCounter(prometheus.CounterOpts{Name: "errors_total"}),
	})
	return r
}

func newRig(t *testing.T) *rig {
	r := newEmptyRig(t)
	r.job = r.save(&archive.Record{Kind: owners.Job, Namespace: "ci", Name: "build", Outcome: archive.Failed})
	ofJob := []stamp.Ref{r.job.Ref()}
	r.passed = r.save(&archive.Record{Namespace: "ci", Name: "build-a", Outcome: archive.Succeeded, Owners: ofJob}, "no error")
	r.failed = r.save(&archive.Record{
		Namespace: "ci", Name: "build-b", Outcome: archive.Failed, Owners: ofJob,
		Labels: map[string]string{"team": "payments"}, Node: "node-1",
	}, "first error", "second error", "last error")
	r.theirs = r.save(&archive.Record{Namespace: "web", Name: "front", Outcome: archive.Failed}, "their error")
	return r
}

func (r *rig) readNamespace(_ context.Context, name string) (*corev1.Namespace, error) {
	if r.namespaces[name] == "" {
		return nil, nil
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: r.namespaces[name]}}, nil
}

func logText(line string) string { return "2020-03-01T12:00:00.000000000Z " + line + "\n" }

// save gives the container main an attempt for each line, and the record one Event.
func (r *rig) save(record *archive.Record, lines ...string) *archive.Record {
	r.saved++
	record.Version = archive.Version
	record.NamespaceUID = r.namespaces[record.Namespace]
	record.UID = uidOf(r.saved)
	record.CreatedAt = noon
	record.FinishedAt = noon.Add(time.Duration(r.saved) * time.Minute)
	draft := r.config.Store.NewDraft(record.Object(), &store.MemoryBuffer{})
	for i, line := range lines {
		text := logText(line)
		log := archive.Log{
			Container: "main", Attempt: int32(i + 1), Previous: i == len(lines)-2, Earlier: i < len(lines)-2,
			State: archive.Saved, Size: int64(len(text)), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))),
		}
		r.writeLog(draft, log, text)
		if log.Earlier {
			record.EarlierLogs = append(record.EarlierLogs, log)
		} else {
			record.Logs = slices.Insert(record.Logs, 0, log)
		}
	}
	manifest := fmt.Appendf(nil, `{"name":%q}`, record.Name)
	events := []archive.Event{{Reason: "Of-" + record.Name}}
	saved, err := draft.Put(r.t.Context(), store.Contents{Record: record, Manifest: manifest, Events: events})
	require.NoError(r.t, err)
	require.NoError(r.t, r.config.Store.Index(r.t.Context(), saved))
	return saved.Record
}

func (r *rig) writeLog(draft *store.Draft, log archive.Log, text string) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := io.WriteString(compressor, text)
	require.NoError(r.t, errors.Join(err, compressor.Close()))
	content := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
	require.NoError(r.t, draft.AddLog(r.t.Context(), log, content))
}

func (r *rig) fileOf(record *archive.Record) string {
	files, err := filepath.Glob(filepath.Join(r.dir, archive.Root, "test", record.Object().Prefix()+"*"))
	require.NoError(r.t, err)
	require.Len(r.t, files, 1)
	return files[0]
}

// replaceCopy keeps the record, whatever logs the new copy gets.
func (r *rig) replaceCopy(record *archive.Record, addLogs func(*store.Draft)) {
	require.NoError(r.t, os.Remove(r.fileOf(record)))
	draft := r.config.Store.NewDraft(record.Object(), &store.MemoryBuffer{})
	addLogs(draft)
	_, err := draft.Put(r.t.Context(), store.Contents{Record: record})
	require.NoError(r.t, err)
}

func (r *rig) replaceLog(record *archive.Record, log archive.Log, text string) {
	r.replaceCopy(record, func(draft *store.Draft) { r.writeLog(draft, log, text) })
}

func (r *rig) request(name, target string) *http.Request {
	request := httptest.NewRequestWithContext(r.t.Context(), http.MethodGet, target, nil)
	request.Header.Set("Authorization", "Bearer "+name)
	return request
}

func (r *rig) as(name string) *service {
	s, err := r.admit(r.request(name, "/"))
	require.NoError(r.t, err)
	return s
}

func (r *rig) get(name, target string) (code int, body string) {
	response := httptest.NewRecorder()
	r.ServeHTTP(response, r.request(name, target))
	return response.Code, strings.TrimSpace(response.Body.String())
}

func readLog(ctx context.Context, reader api.Reader, record *archive.Record, log archive.Log) (string, error) {
	text, err := reader.Log(ctx, record, log)
	if err != nil {
		return "", err
	}
	defer text.Close()
	all, err := io.ReadAll(text)
	return string(all), err
}

func namesOf(found *api.Records) (names []string) {
	for _, record := range found.Items {
		names = append(names, record.Name)
	}
	return names
}

func assertRefused(t *testing.T, err error, code int, text string) {
	t.Helper()
	assert.Equal(t, &api.RefusalError{Code: code, Text: text}, err)
}
