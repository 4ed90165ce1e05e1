package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

const updatePeriod = time.Second

func (s *space) answered(m *archiving.Member, request string, code int) float64 {
	n, _ := m.Metric(fmt.Sprintf(`podlapse_archive_%s_total{code="%d"}`, request, code)) // It has no series before the first.
	return n
}

// printAndAwait returns once the archiver has taken an update.
func (s *space) printAndAwait(log *kubelet.Attempt, text string) {
	count := func() float64 { return s.answered(s.rig.archiver, "updates", http.StatusNoContent) }
	before := count()
	log.Print(text)
	s.Await(func() error {
		if count() == before {
			return fmt.Errorf("no update has brought %.20q", text)
		}
		return nil
	})
}

func (s *space) setNode(ready corev1.ConditionStatus) {
	require.NoError(s.t, kubelet.SetNodeReady(s.t.Context(), s.Client, archiving.AgentNode, ready))
	s.rig.Logs.Misbehave(kubelet.Faults{Down: ready != corev1.ConditionTrue})
}

func (s *space) loseNode() {
	s.crash(s.rig.agent)
	s.setNode(corev1.ConditionUnknown)
}

func (s *space) regainNode() {
	s.setNode(corev1.ConditionTrue)
	s.restart(s.rig.agent)
}

func (s *space) assertLost(pod *corev1.Pod, text string) {
	s.t.Helper()
	record := s.record(pod, archive.Partial)
	assert.Equal(s.t, "its node was lost", record.Cause)
	assert.WithinDuration(s.t, time.Now(), record.Logs[0].Until, time.Minute)
	result := s.read("logs", pod.Name)
	assert.Equal(s.t, text, result.Stdout)
	assert.Contains(s.t, result.Stderr, "its node was lost, so it reaches only up to "+record.Logs[0].Until.Format(time.RFC3339))
}

func TestLogsThatSurviveTheirNode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.agent.Delete(t.Context()))
	r.agent = r.startAgent(fmt.Sprint("--update-period=", updatePeriod))

	t.Run("a pod that ends as usual is sent and written once, and a quiet one or a service's costs nothing", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("usual")
		service := s.service("web")
		serviceLog := s.start(service).Print("serving\n")
		s.Run(service)
		s.printAndAwait(log, "first\n")
		log.Rotate().Print(noise(3 << 20)).Rotate()
		time.Sleep(4 * updatePeriod)
		updates := s.answered(r.archiver, "updates", http.StatusNoContent)
		time.Sleep(3 * updatePeriod)
		assert.Equal(t, updates, s.answered(r.archiver, "updates", http.StatusNoContent))
		assert.Equal(t, 1.0, s.metric(r.archiver, "podlapse_archive_interim_pods"))
		assert.Empty(t, s.records())
		// A delivery that sent it all again would have to read these.
		sent, _ := filepath.Glob(filepath.Join(r.SpoolOf(r.agent.Pod), "podlapse-agent", string(pod.UID), "main.1.0.gz"))
		require.Len(t, sent, 1)
		require.NoError(t, os.Truncate(sent[0], 0))
		log.Print("last\n").Exit()
		s.Succeed(pod)
		s.assertWhole(pod, log)
		assert.Zero(t, s.metric(r.agent, `podlapse_agent_errors_total{operation="send"}`))
		assert.Equal(t, 1.0, s.metric(r.archiver, "podlapse_archive_pods_total"))
		assert.Zero(t, s.metric(r.archiver, "podlapse_archive_interim_bytes"))
		s.drain(service, serviceLog)
	})

	t.Run("a node that comes back replaces the partial log, also of a success that would not be saved", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("training", "archive=failed")
		s.printAndAwait(log, "epoch 1\n")
		s.loseNode()
		log.Print("epoch 2\n")
		s.assertLost(pod, "epoch 1\n")
		assert.False(t, podstate.IsMarked(s.Get(pod)))
		assert.Regexp(t, `^Pod/training has not finished .*: its node was lost\n`, s.read("explain", pod.Name).Stdout)
		assert.Zero(t, r.kubeletReads.Load(), "a lost node is not waited for")
		s.regainNode()
		s.Await(func() error {
			if text := s.read("logs", pod.Name).Stdout; text != "epoch 1\nepoch 2\n" {
				return fmt.Errorf("its log is %q", text)
			}
			return nil
		})
		assert.Regexp(t, `^Pod/training is still running [^:]*\n`, s.read("explain", pod.Name).Stdout)
		log.Print("epoch 3\n")
		log.Exit()
		s.Succeed(pod)
		s.assertWhole(pod, log)
		require.Len(t, s.records(), 1)
		assert.Equal(t, archive.Succeeded, s.records()[0].Outcome)
	})

	t.Run("a quiet pod shows that its node is back after a partition", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("parted")
		s.printAndAwait(log, "waiting\n")
		r.agent.Freeze(func() {
			s.setNode(corev1.ConditionUnknown)
			s.assertLost(pod, "waiting\n")
		})
		s.setNode(corev1.ConditionTrue)
		s.Await(func() error {
			if podstate.IsOnLostNode(s.Get(pod)) {
				return errors.New("the pod still says that its node is lost")
			}
			return nil
		})
		s.drain(pod, log)
		s.assertWhole(pod, log)
		assert.Equal(t, archive.ByDelete, s.records()[0].EndedBy)
	})

	t.Run("a quiet pod is sent again after the archiver's restart, and then goes with its Node", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("quiet")
		s.printAndAwait(log, "waiting\n")
		s.crash(r.archiver)
		s.restart(r.archiver)
		s.awaitMetric(r.archiver, `podlapse_archive_updates_total{code="204"}`, 1)
		s.crash(r.agent)
		require.NoError(t, s.Client.CoreV1().Nodes().Delete(t.Context(), archiving.AgentNode, metav1.DeleteOptions{}))
		s.remove(pod, 0)
		s.assertLost(pod, "waiting\n")
		require.NoError(t, r.Logs.AddNode(t.Context(), s.Client, archiving.AgentNode, corev1.ConditionTrue))
		log.Remove()
		require.NoError(t, os.RemoveAll(r.SpoolOf(r.agent.Pod)))
		s.restart(r.agent)
	})

	t.Run("of two archivers, the one with no copy may be the first to write", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("shared", "delay=1h")
		s.printAndAwait(log, "held by the first\n")
		other := r.startReplica("--listen=", "--agent-wait=1s")
		r.archiver.Freeze(func() {
			r.agent.Kill()
			require.NoError(t, s.Client.CoreV1().Nodes().Delete(t.Context(), archiving.AgentNode, metav1.DeleteOptions{}))
			s.remove(pod, 0)
			s.awaitMetric(other, "podlapse_archive_pods_total", 1)
		})
		s.assertLost(pod, "held by the first\n")
		assert.Len(t, s.records(), 1)
		require.NoError(t, other.Delete(t.Context()))
		require.NoError(t, r.Logs.AddNode(t.Context(), s.Client, archiving.AgentNode, corev1.ConditionTrue))
		log.Remove()
		require.NoError(t, os.RemoveAll(r.SpoolOf(r.agent.Pod)))
		s.restart(r.agent)
	})

	t.Run("an archiver that stops stores the copy only if the node's heartbeat has stopped too", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("unnoticed")
		s.printAndAwait(log, "before\n")
		beating, stopBeating := context.WithCancel(t.Context())
		var kubeletsWork wait.Group
		kubeletsWork.Start(func() {
			wait.Until(func() { assert.NoError(t, kubelet.Heartbeat(t.Context(), s.Client, archiving.AgentNode)) }, time.Second, beating.Done())
		})
		assert.Zero(t, r.archiver.Stop())
		s.restart(r.archiver)
		s.awaitMetric(r.archiver, `podlapse_archive_updates_total{code="204"}`, 1)
		assert.Empty(t, s.records())

		stopBeating()
		kubeletsWork.Wait()
		r.agent.Kill()
		r.Logs.Misbehave(kubelet.Faults{Down: true})
		assert.Zero(t, r.archiver.Stop())
		s.restart(r.archiver)
		s.assertLost(pod, "before\n")
	})
}
