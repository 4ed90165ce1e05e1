package agent

import (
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
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

func TestWhatPodsLogLosesIsWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--max-log-bytes=3000000")

	t.Run("more rotations than the node keeps, and then silence", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("rotated", "hold=true")
		log.Pass(time.Minute)
		for i := range 8 {
			s.awaitOpened(log.Print(fmt.Sprintln("file", i), "split ", "across ").Rotate())
		}
		pod = s.Fail(pod)
		s.Await(func() error { return s.checkMarked(pod) })
		s.assertWhole(pod, log)
		s.Must(s.Annotate(pod, "hold=false"))
		s.AwaitGone(pod)
	})

	t.Run("a crash loop keeps its first attempt and the latest nine", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("crash-loop")
		logs := []*kubelet.Attempt{log}
		const attempts = 12
		for restart := range int32(attempts - 1) {
			logs[restart].Print(fmt.Sprintln("attempt", restart+1)).Exit()
			logs = append(logs, s.start(pod))
			pod = s.Must(kubelet.Restart(t.Context(), s.Client, pod, 10+restart, time.Now()))
			logs[max(restart-1, 0)].Remove()
		}
		assert.Contains(t, s.read("logs", pod.Name, "--attempt=3").Stderr, "its node does not serve attempt 3")
		logs[attempts-1].Print("the last\n")
		s.AwaitGone(s.Fail(pod))

		record := s.record(pod, archive.Saved)
		assert.EqualValues(t, 2, record.Logs[0].MissingAttempts)
		assert.EqualValues(t, 10, *record.EarlierLogs[0].ExitCode)
		for _, attempt := range []int{1, 4, 11} {
			s.assertWhole(pod, logs[attempt-1], fmt.Sprint("--attempt=", attempt))
		}
		s.assertWhole(pod, logs[attempts-2], "--previous")
		assert.Contains(t, s.read("logs", pod.Name, "--attempt=2").Stderr, "it has 1, 4, 5, 6, 7, 8, 9, 10, 11, 12")
		assert.Regexp(t, `main \(attempt 1\) +10 +Error +saved`, s.read("explain", pod.Name).Stdout)
		zips := r.ZipsOf(record.Object())
		require.Len(t, zips, 1)
		for _, name := range []string{"logs/main.12.log.gz", "logs/main.11.log.gz", "logs/main.1.log.gz"} {
			_, err := zips[0].ReadFile(name)
			assert.NoError(t, err)
		}
	})

	t.Run("an eviction that takes the whole folder", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("evicted")
		log.Print("filling the disk\n").Remove()
		require.NoError(t, os.RemoveAll(kubelet.PodLogDir(r.LogDir, pod)))
		s.AwaitGone(s.Must(kubelet.Evict(t.Context(), s.Client, pod)))
		s.assertWhole(pod, log)
	})

	t.Run("a drain, and a forced delete after which the container prints on", func(t *testing.T) {
		s := r.space(t)
		drained, drainedLog := s.running("drained")
		forced, forcedLog := s.running("forced")
		s.drain(drained, drainedLog.Print("working\n"))
		s.remove(forced, 0)
		time.Sleep(time.Second)
		forcedLog.Print("no final newline").Remove()
		s.assertWhole(drained, drainedLog)
		s.assertWhole(forced, forcedLog)
		assert.Equal(t, "Deleted", s.record(forced, archive.Saved).Reason)
	})

	t.Run("a shell of kubectl run -it --rm, whose last line conmon ends", func(t *testing.T) {
		s := r.space(t)
		pod := archiving.AgentPod(s.Name, "shell")
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
		pod = s.Create(pod)
		log := s.start(pod)
		s.drain(s.Run(pod), log.Print("/ # exit").EndLine())
		s.assertWhole(pod, log)
	})

	t.Run("a log that is empty, and a container that never started", func(t *testing.T) {
		s := r.space(t)
		quiet, log := s.running("quiet")
		s.AwaitGone(s.Succeed(quiet))
		s.assertWhole(quiet, log)
		pending := s.Create(archiving.AgentPod(s.Name, "pending"))
		s.remove(pending, 0)
		s.record(pending, archive.NeverStarted)
	})

	t.Run("a log over the archiver's limit keeps its start and its end", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("large")
		log.Print("the start\n", strings.Repeat(strings.Repeat("x", 999)+"\n", 4000), "the end\n")
		s.AwaitGone(s.Fail(pod))
		assert.EqualValues(t, len(log.Written()), s.record(pod, archive.Cut).Logs[0].Size+s.record(pod, archive.Cut).Logs[0].Omitted)
		assert.Regexp(t, `^the start\nx[x\n]*\nthe end\n$`, s.read("logs", pod.Name).Stdout)
		assert.NotZero(t, s.record(pod, archive.Cut).Logs[0].ResumesAt)
	})

	t.Run("nothing is sent of a pod that the stamp turns out not to cover", func(t *testing.T) {
		s := r.space(t)
		sent := s.metric(r.agent, "podlapse_agent_sent_pods_total")
		succeeded, log := s.running("succeeded", "archive=failed")
		log.Print(strings.Repeat("enough to be spooled\n", 100_000))
		service := s.service("service")
		serviceLog := s.start(service)
		off := s.Run(s.Create(archiving.AgentPod(s.Name, "off", "archive=never")))
		offLog := r.Logs.Start(off, "main")
		s.AwaitGone(s.Succeed(succeeded))
		s.drain(s.Run(service), serviceLog)
		s.awaitMetric(r.agent, "podlapse_agent_pods", 0)
		assert.Error(t, offLog.CheckOpenedBy(r.agent.Pid))
		assert.Equal(t, sent, s.metric(r.agent, "podlapse_agent_sent_pods_total"))
		assert.Empty(t, s.records())
	})

	s := r.space(t)
	assert.Zero(t, r.kubeletReads.Load(), "requests to pods/log")
	s.awaitMetric(r.archiver, "podlapse_archive_waiting_pods", 0)
	s.awaitMetric(r.agent, "podlapse_agent_spool_bytes", 0)
	left, err := filepath.Glob(filepath.Join(r.SpoolOf(r.agent.Pod), "*", "*"))
	require.NoError(t, err)
	assert.Empty(t, left)

	t.Run("a node with no agent, and one with cri-dockerd, are read through their kubelets", func(t *testing.T) {
		s := r.space(t)
		plain := s.Run(s.Create(archiving.Pod(s.Name, "plain")))
		plainLog := r.Logs.Start(plain, "main").Print("from the kubelet\n")
		s.AwaitGone(s.Fail(plain))
		s.assertWhole(plain, plainLog)
		assert.Regexp(t, `agents +warning +1 node with no working agent.*: logs\n`, s.read("status").Stdout)

		docker, dockerLog := s.running("docker")
		dockerLog.Print("from the kubelet too\n")
		docker.Status.Phase = corev1.PodFailed
		end := &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: *docker.Status.StartTime, FinishedAt: metav1.Now()}
		docker.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: end}
		docker.Status.ContainerStatuses[0].ContainerID = "docker://1"
		reads := r.kubeletReads.Load()
		s.AwaitGone(s.Must(s.Pods.UpdateStatus(t.Context(), docker, metav1.UpdateOptions{})))
		s.assertWhole(docker, dockerLog)
		assert.Greater(t, r.kubeletReads.Load(), reads)

		require.NoError(t, s.Client.CoreV1().Nodes().Delete(t.Context(), kubelet.LogNode, metav1.DeleteOptions{}))
		assert.Regexp(t, `agents +ok`, s.read("status").Stdout)
	})
}

func (s *space) checkMarked(pod *corev1.Pod) error {
	if s.Get(pod).Annotations["podlapse.io/archived"] == "" {
		return fmt.Errorf("pod %s has no mark", pod.Name)
	}
	return nil
}
