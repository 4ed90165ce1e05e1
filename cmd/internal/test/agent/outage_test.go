package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

// noise is about that many bytes of lines that hardly compress.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text() + rand.Text() + rand.Text() + rand.Text() + "\n")
	}
	return text.String()
}

func (s *space) restart(m *archiving.Member) { require.NoError(s.t, m.Start(s.t.Context())) }

func (s *space) crash(m *archiving.Member) { require.NoError(s.t, m.Crash(s.t.Context())) }

// awaitSpooled waits until the agent has saved a checkpoint that closes the pod's first attempt.
func (s *space) awaitSpooled(pod *corev1.Pod) {
	s.Await(func() error {
		saved, err := os.ReadFile(filepath.Join(s.rig.SpoolOf(s.rig.agent.Pod), "podlapse-agent", string(pod.UID), "main.1.json"))
		if !strings.Contains(string(saved), `"closed":true`) {
			return errors.Join(errors.New("the log has not been copied"), err)
		}
		return nil
	})
}

func TestWhileTheArchiverIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	t.Run("a pod comes and goes with its namespace, and the agent is killed", func(t *testing.T) {
		s := r.space(t)
		s.crash(r.archiver)
		pod, log := s.running("short")
		s.drain(pod, log.Print("all its life\n"))
		s.awaitSpooled(pod)
		s.Await(func() error {
			if s.metric(r.agent, `podlapse_agent_errors_total{operation="send"}`) < 2 {
				return errors.New("the agent has not tried yet")
			}
			return nil
		})
		namespaces := s.Client.CoreV1().Namespaces()
		require.NoError(t, namespaces.Delete(t.Context(), s.Name, metav1.DeleteOptions{}))
		_, err := namespaces.Finalize(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}, metav1.UpdateOptions{})
		require.NoError(t, err)
		s.crash(r.agent)
		s.restart(r.agent)
		s.restart(r.archiver)
		s.assertWhole(pod, log)
	})

	t.Run("either is killed during an upload", func(t *testing.T) {
		for name, victim := range map[string]*archiving.Member{"agent": r.agent, "archiver": r.archiver} {
			s := r.space(t)
			pod, log := s.running(name)
			log.Print(noise(20 << 20))
			// The upload stalls once the socket's buffers are full.
			r.archiver.Freeze(func() {
				s.drain(pod, log)
				s.awaitSpooled(pod)
				time.Sleep(time.Second / 2)
				s.crash(victim)
			})
			s.restart(victim)
			s.assertWhole(pod, log)
		}
	})

	t.Run("a spool that a crash has damaged gives what is left, and says so", func(t *testing.T) {
		s := r.space(t)
		s.crash(r.archiver)
		pod, log := s.running("damaged")
		s.drain(pod, log.Print(noise(3<<20)))
		s.awaitSpooled(pod)
		segment, err := os.OpenFile(filepath.Join(r.SpoolOf(r.agent.Pod), "podlapse-agent", string(pod.UID), "main.1.1.gz"), os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = segment.WriteAt(make([]byte, 4096), 4096)
		require.NoError(t, errors.Join(err, segment.Close()))
		s.restart(r.archiver)
		assert.Contains(t, s.record(pod, archive.Partial).Logs[0].Cause, "spool was damaged")
		assert.True(t, strings.HasSuffix(s.read("logs", pod.Name).Stdout, "\nstopping\n"))
	})

	t.Run("an agent that is upgraded waits for it, and the new one goes on", func(t *testing.T) {
		s := r.space(t)
		s.crash(r.archiver)
		gone, goneLog := s.running("gone")
		s.drain(gone, goneLog)
		stays, staysLog := s.running("stays")
		s.awaitOpened(staysLog.Print("before\n").Rotate().Print("the upgrade\n"))
		old := r.agent
		r.agent = r.startAgent("--spool-bytes=4000000")
		stopped := make(chan error)
		go func() { stopped <- old.Delete(t.Context()) }()
		time.Sleep(2 * time.Second)
		s.restart(r.archiver)
		staysLog.Print("after\n")
		s.AwaitGone(s.Fail(stays))
		require.NoError(t, <-stopped)
		s.assertWhole(gone, goneLog)
		s.assertWhole(stays, staysLog)
	})

	t.Run("a full spool cuts the largest log, and none that the node still has", func(t *testing.T) {
		s := r.space(t)
		s.crash(r.archiver)
		small, smallLog := s.running("small")
		s.drain(small, smallLog.Print(noise(100<<10)))
		large, largeLog := s.running("large")
		s.drain(large, largeLog.Print("the start\n", noise(12<<20)))
		s.awaitSpooled(large)
		waiting := map[*corev1.Pod]*kubelet.Attempt{}
		for i := range 12 {
			pod, log := s.running(fmt.Sprint("waits-", i))
			waiting[pod] = log.Print(noise(600 << 10))
			s.Fail(pod)
		}
		assert.LessOrEqual(t, s.metric(r.agent, "podlapse_agent_spool_bytes"), 4e6)
		s.restart(r.archiver)
		s.assertWhole(small, smallLog)
		for pod, log := range waiting {
			s.assertWhole(pod, log)
		}
		assert.Contains(t, s.record(large, archive.Partial).Logs[0].Cause, "missing from its middle, since the agent's spool was full")
		text := s.read("logs", large.Name).Stdout
		assert.True(t, strings.HasPrefix(text, "the start\n") && strings.HasSuffix(text, "\nstopping\n"))
	})
}

func TestWhileTheAgentIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--agent-wait=6s")

	t.Run("a pod that finishes is read from its kubelet, and waits for the agent's whole log", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("waits")
		s.crash(r.agent)
		log.Print("rotated\n").Pass(time.Minute).Rotate().Print("twice\n").Rotate().Print("the end\n")
		pod = s.Fail(pod)
		s.record(pod, archive.Unverified)
		s.Stay(pod)
		s.restart(r.agent)
		s.AwaitGone(pod)
		s.assertWhole(pod, log)
	})

	t.Run("what it had copied is joined to what was followed", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("joined")
		read := s.metric(r.agent, "podlapse_agent_read_bytes_total")
		log.Print(noise(2 << 20))
		s.Await(func() error {
			_, err := os.Stat(filepath.Join(r.SpoolOf(r.agent.Pod), "podlapse-agent", string(pod.UID), "main.1.json"))
			if s.metric(r.agent, "podlapse_agent_read_bytes_total")-read < float64(len(log.Written())) {
				return errors.New("not all has been copied")
			}
			return err
		})
		s.crash(r.agent)
		log.Rotate().Print("only the kubelet served this\n")
		s.remove(pod, 30)
		s.awaitMetric(r.archiver, "podlapse_archive_followed_logs", 1)
		s.Await(func() error {
			if len(log.Served()) == 0 {
				return errors.New("it is not followed yet")
			}
			return nil
		})
		s.drain(pod, log)
		s.record(pod, archive.Unverified)
		s.restart(r.agent)
		s.record(pod, archive.Partial)
		assert.Zero(t, strings.Compare(log.Written(), s.read("logs", pod.Name, "--timestamps").Stdout))
	})

	t.Run("one that seems ready and sends nothing is given up on, and the record says so", func(t *testing.T) {
		s := r.space(t)
		finished, finishedLog := s.running("finished")
		vanished, vanishedLog := s.running("vanished")
		rotated, rotatedLog := s.running("rotated")
		r.agent.Freeze(func() {
			finishedLog.Print("from the kubelet\n")
			rotatedLog.Print("only in a file\n").Pass(time.Minute).Rotate().Print("from the kubelet\n")
			s.Fail(rotated)
			s.remove(vanished, 0)
			s.AwaitGone(s.Fail(finished))
			s.assertWhole(finished, finishedLog)
			assert.Contains(t, s.record(vanished, archive.Unavailable).Logs[0].Cause, "the node may have vanished")
			s.awaitMetric(r.archiver, "podlapse_archive_undelivered_pods_total", 3)
			// Its node has more than its kubelet serves.
			s.record(rotated, archive.Unverified)
			s.Stay(s.Get(rotated))
			assert.Regexp(t, `deliveries +failed +1 node whose agent was ready, and did not send a pod in time: files\n`, s.read("status").Stdout)
			vanishedLog.Print("it was only cut off\n").Remove()
		})
		s.assertWhole(vanished, vanishedLog)
		s.AwaitGone(rotated)
		s.assertWhole(rotated, rotatedLog)
		s.awaitMetric(r.agent, "podlapse_agent_pods", 0)
		assert.NotContains(t, s.read("status").Stdout, "deliveries")
	})

	t.Run("a log that is gone from the node by its start is asked of the kubelet", func(t *testing.T) {
		s := r.space(t)
		pod := s.Run(s.Create(archiving.AgentPod(s.Name, "elsewhere")))
		s.AwaitGone(s.Fail(pod))
		assert.Equal(t, kubelet.UsualLog(pod.Name, "main"), s.read("logs", pod.Name, "--timestamps").Stdout)
	})

	t.Run("one that is given the wrong folder is not ready", func(t *testing.T) {
		_, kubeconfig, err := r.AgentKubeconfig(t.Context(), archiving.AgentNode)
		require.NoError(t, err)
		wrong, err := harness.Launch(harness.Command(kubeconfig, "agent", "--node=files", "--log-dir="+t.TempDir(), "--spool-dir="+t.TempDir()))
		require.NoError(t, err)
		defer wrong.Kill()
		r.space(t).Await(func() error {
			if _, err := wrong.Get("/readyz"); !strings.Contains(fmt.Sprint(err), "it must be the kubelet's podLogsDir") {
				return fmt.Errorf("its readiness is: %w", err)
			}
			return nil
		})
	})
}

func TestTwoArchiversShareTheWork(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	second := r.startReplica("--listen=")
	s := r.space(t)
	const each = 30
	saved := func() (first, other float64) {
		return s.metric(r.archiver, "podlapse_archive_pods_total"), s.metric(second, "podlapse_archive_pods_total")
	}
	for name, newPod := range map[string]func(string, string, ...string) *corev1.Pod{"agent": archiving.AgentPod, "kubelet": archiving.Pod} {
		firstBefore, otherBefore := saved()
		logs := map[*corev1.Pod]*kubelet.Attempt{}
		for i := range each {
			pod := s.Run(s.Create(newPod(s.Name, fmt.Sprint(name, "-", i))))
			logs[pod] = r.Logs.Start(pod, "main").Print(pod.Name + "\n")
			s.Fail(pod)
		}
		for pod := range logs {
			s.AwaitGone(pod)
		}
		first, other := saved()
		assert.EqualValues(t, each, first-firstBefore+other-otherBefore, name)
		assert.Greater(t, first, firstBefore, name)
		assert.Greater(t, other, otherBefore, name)
	}
	assert.EqualValues(t, 2*each, r.kubeletReads.Load(), "a read and its check, for each pod on the node with no agent")

	second.Freeze(func() {
		var pods []*corev1.Pod
		for i := range 10 {
			pods = append(pods, s.Fail(s.Create(archiving.Pod(s.Name, fmt.Sprint("taken-over-", i)))))
		}
		require.NoError(t, second.SetReady(t.Context(), corev1.ConditionFalse))
		for _, pod := range pods {
			s.AwaitGone(pod)
		}
	})
}
