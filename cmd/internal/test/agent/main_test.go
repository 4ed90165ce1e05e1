package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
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
	os.Exit(harness.MainWithOwnClusters(m))
}

// rig has a webhook, a reaper, an archiver and an agent.
type rig struct {
	*archiving.Rig
	t               *testing.T
	archiver, agent *archiving.Member
	// kubeletReads counts the requests to pods/log.
	kubeletReads atomic.Int32
}

func newRig(t *testing.T, archiverFlags ...string) *rig {
	dir := t.TempDir()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	base, err := archiving.New(t.Context(), cluster, dir)
	require.NoError(t, err)
	t.Cleanup(base.Logs.Close)
	require.NoError(t, base.AddAgentNode(t.Context()))
	r := &rig{Rig: base, t: t}
	r.Logs.Serve(func(w http.ResponseWriter, request kubelet.LogRequest) {
		r.kubeletReads.Add(1)
		r.Logs.Usual(w, request)
	})
	_, err = cluster.StartWebhook(t.Context())
	require.NoError(t, err)
	_, err = cluster.StartReaper(t.Context())
	require.NoError(t, err)
	r.agent = r.startAgent()
	r.archiver = r.startReplica(archiverFlags...)
	return r
}

func (r *rig) start(m *archiving.Member, err error) *archiving.Member {
	require.NoError(r.t, err)
	require.NoError(r.t, m.Start(r.t.Context()))
	r.t.Cleanup(func() {
		if log := m.Log(); r.t.Failed() {
			r.t.Logf("%s logged:\n%s", m.Pod.Name, log[max(len(log)-4000, 0):])
		}
	})
	return m
}

func (r *rig) startAgent(flags ...string) *archiving.Member {
	return r.start(r.NewAgent(r.t.Context(), "", flags...))
}

func (r *rig) startReplica(flags ...string) *archiving.Member {
	return r.start(r.NewReplica(r.t.Context(), "", flags...))
}

// space is a namespace whose pods are saved, and are then due at once.
type space struct {
	*harness.Space
	rig *rig
	t   *testing.T
}

func (r *rig) space(t *testing.T, settings ...string) *space {
	return &space{r.Space(t, "true", append([]string{"delay=0", "archive=finished"}, settings...)...), r, t}
}

// running returns once the agent has opened the pod's log.
func (s *space) running(name string, settings ...string) (*corev1.Pod, *kubelet.Attempt) {
	pod := s.Create(archiving.AgentPod(s.Name, name, settings...))
	log := s.start(pod)
	return s.Run(pod), log
}

// service returns a pod that a ReplicaSet keeps running.
func (s *space) service(name string) *corev1.Pod {
	pod := archiving.AgentPod(s.Name, name)
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: "1", Controller: new(true)}}
	return s.Create(pod)
}

// start begins the next attempt, and waits until the agent holds its file, as it does long before a real container has ended.
func (s *space) start(pod *corev1.Pod) *kubelet.Attempt {
	log := s.rig.Logs.Start(pod, "main")
	s.awaitOpened(log)
	return log
}

func (s *space) awaitOpened(log *kubelet.Attempt) {
	s.Await(func() error { return log.CheckOpenedBy(s.rig.agent.Pid) })
}

func (s *space) read(args ...string) harness.Result {
	return s.rig.Read(s.rig.Kubeconfig, append(args, "-n", s.Name)...)
}

func (s *space) history(args ...string) ([]*archive.Record, error) {
	result := s.read(append([]string{"history", "-o", "json"}, args...)...)
	if result.Code != 0 {
		return nil, fmt.Errorf("history exited with %d: %s", result.Code, result.Stderr)
	}
	var listing api.Records
	err := json.Unmarshal([]byte(result.Stdout), &listing)
	return listing.Items, err
}

func (s *space) records() []*archive.Record {
	s.t.Helper()
	records, err := s.history()
	require.NoError(s.t, err)
	return records
}

// record waits until a pod has one whose last log is in that state.
func (s *space) record(pod *corev1.Pod, state archive.State) (record *archive.Record) {
	s.t.Helper()
	s.Await(func() error {
		found, err := s.history(pod.Name, "--uid", string(pod.UID))
		if err != nil {
			return err
		}
		if len(found) != 1 || found[0].Logs[0].State != state {
			text, _ := json.Marshal(found)
			return fmt.Errorf("pod %s has the records %s", pod.Name, text)
		}
		record = found[0]
		return nil
	})
	return record
}

// assertWhole wants an attempt's exact text, and no warning.
func (s *space) assertWhole(pod *corev1.Pod, log *kubelet.Attempt, flags ...string) {
	s.t.Helper()
	s.record(pod, archive.Saved)
	result := s.read(append([]string{"logs", pod.Name, "--uid", string(pod.UID), "--timestamps"}, flags...)...)
	assert.Empty(s.t, result.Stderr)
	if want := log.Written(); len(want) < 10_000 {
		assert.Equal(s.t, want, result.Stdout)
	} else if want != result.Stdout {
		s.t.Errorf("pod %s has %d bytes that differ from the %d written", pod.Name, len(result.Stdout), len(want))
	}
}

func (s *space) remove(pod *corev1.Pod, grace int64) {
	require.NoError(s.t, s.Pods.Delete(s.t.Context(), pod.Name, *metav1.NewDeleteOptions(grace)))
}

// drain deletes a running pod, and ends it as a kubelet does: its log goes with its container, and then the pod goes.
func (s *space) drain(pod *corev1.Pod, log *kubelet.Attempt) {
	s.remove(pod, 30)
	log.Print("stopping\n").Remove()
	s.Must(kubelet.Fail(s.t.Context(), s.Client, pod, 143, time.Now()))
	s.remove(pod, 0)
}

func (s *space) awaitMetric(m *archiving.Member, series string, want float64) {
	s.t.Helper()
	s.Await(func() error {
		if n, err := m.Metric(series); n != want || err != nil {
			return errors.Join(fmt.Errorf("%s is %v, and not %v", series, n, want), err)
		}
		return nil
	})
}

func (s *space) metric(m *archiving.Member, series string) float64 {
	n, err := m.Metric(series)
	require.NoError(s.t, err)
	return n
}
