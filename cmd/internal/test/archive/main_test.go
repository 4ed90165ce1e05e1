package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	// A test that opens a bucket itself must ask no metadata address either.
	for _, variable := range archiving.S3Env() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(harness.MainWithOwnClusters(m))
}

// These are for require.Eventually.
const (
	patience = harness.Patience
	tick     = 50 * time.Millisecond
)

// rig has a webhook and a reaper. Each test starts the archivers that it needs.
type rig struct {
	*archiving.Rig
	t      *testing.T
	reaper *harness.Process
}

func newRig(t *testing.T, features ...func(*harness.Cluster, context.Context) error) *rig {
	return newRigWith(t, nil, features...)
}

func newRigWith(t *testing.T, webhookFlags []string, features ...func(*harness.Cluster, context.Context) error) *rig {
	dir := t.TempDir()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	for _, enable := range features {
		require.NoError(t, enable(cluster, t.Context()))
	}
	base, err := archiving.New(t.Context(), cluster, dir)
	require.NoError(t, err)
	t.Cleanup(base.Logs.Close)
	r := &rig{Rig: base, t: t}
	_, err = cluster.StartWebhook(t.Context(), webhookFlags...)
	require.NoError(t, err)
	r.reaper, err = cluster.StartReaper(t.Context())
	require.NoError(t, err)
	return r
}

func (r *rig) start(flags ...string) *harness.Process {
	p, err := r.StartArchiver(r.t.Context(), flags...)
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the archiver logged:\n%s", lastOf(p.Log()))
		}
	})
	return p
}

func lastOf(log string) string { return log[max(len(log)-6000, 0):] }

// admin reads a namespace's archive by a client certificate.
func (r *rig) admin(s *harness.Space, args ...string) harness.Result {
	return r.Read(r.Kubeconfig, append(args, "-n", s.Name)...)
}

// typed is admin for a command line that has no quotes.
func (r *rig) typed(s *harness.Space, line string) harness.Result {
	return r.admin(s, strings.Fields(line)...)
}

func records(t *testing.T, result harness.Result) []*archive.Record {
	t.Helper()
	require.Zero(t, result.Code, result.Stderr)
	var listing api.Records
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &listing))
	return listing.Items
}

func namesIn(t *testing.T, result harness.Result) (names []string) {
	t.Helper()
	for _, record := range records(t, result) {
		names = append(names, record.Name)
	}
	return names
}

// record waits until a pod has one.
func (r *rig) record(s *harness.Space, pod *corev1.Pod) (record *archive.Record) {
	s.Await(func() error {
		result := r.admin(s, "history", pod.Name, "--uid", string(pod.UID), "-o", "json")
		if result.Code != 0 || len(records(r.t, result)) == 0 {
			return fmt.Errorf("pod %s has no record: %s", pod.Name, result.Stderr)
		}
		record = records(r.t, result)[0]
		return nil
	})
	return record
}

// answer has serve take the requests for one pod, and counts those for its whole log.
func (r *rig) answer(pod string, serve func(w http.ResponseWriter, r kubelet.LogRequest, try int32)) {
	var tries atomic.Int32
	r.Logs.Serve(func(w http.ResponseWriter, request kubelet.LogRequest) {
		switch {
		case request.Pod != pod:
			r.Logs.Usual(w, request)
		case request.Tail:
			serve(w, request, tries.Load())
		default:
			serve(w, request, tries.Add(1))
		}
	})
}

const (
	bucketErrors = `podlapse_archive_errors_total{operation="bucket"}`
	readErrors   = `podlapse_archive_errors_total{operation="read"}`
	followedLogs = "podlapse_archive_followed_logs"
)

func awaitMetric(s *harness.Space, archiver *harness.Process, series string, least float64) {
	s.Await(func() error {
		if n, err := archiver.Metric(series); n < least {
			return errors.Join(fmt.Errorf("%s is %v, and not yet %v", series, n, least), err)
		}
		return nil
	})
}

// text returns a pod's archived log, with its timestamps.
func (r *rig) text(s *harness.Space, pod *corev1.Pod) string {
	return r.admin(s, "logs", pod.Name, "--uid", string(pod.UID), "--timestamps").Stdout
}

// running makes a pod whose container has started.
func (r *rig) running(s *harness.Space, name string) (*corev1.Pod, *kubelet.Attempt) {
	pod := s.Run(s.Create(archiving.Pod(s.Name, name)))
	return pod, r.Logs.Start(pod, "main")
}

func terminate(t *testing.T, s *harness.Space, pod *corev1.Pod) {
	require.NoError(t, s.Pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
}

// stop ends a terminating pod as a kubelet does: its log goes with its container, and then the pod goes.
func stop(t *testing.T, s *harness.Space, pod *corev1.Pod, log *kubelet.Attempt) {
	at := time.Now()
	log.Remove()
	s.Must(kubelet.Fail(t.Context(), s.Client, pod, 143, at))
	forceDelete(t, s, pod.Name)
}

// awaitServed waits until the node has sent that many records of a log.
func awaitServed(s *harness.Space, log *kubelet.Attempt, records int) {
	s.Await(func() error {
		if n := len(log.Served()); n < records {
			return fmt.Errorf("%d records of %d have been served", n, records)
		}
		return nil
	})
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func forceDelete(t *testing.T, s *harness.Space, name string) {
	assert.NoError(t, s.Pods.Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
}
