package agent

import (
	"errors"
	"fmt"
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

// lines are numbered from first.
func lines(first, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line %06d\n", first+i)
	}
	return text.String()
}

// printCopied returns once the agent has the text in its spool.
func (s *space) printCopied(log *kubelet.Attempt, text string) {
	before := s.metric(s.rig.agent, "podlapse_agent_read_bytes_total")
	log.Print(text)
	s.Await(func() error {
		// A record is longer than its line by about as much as a line of the text is.
		records := float64(len(text) + strings.Count(text, "\n")*len("2006-01-02T15:04:05.000000Z stdout F "))
		if s.metric(s.rig.agent, "podlapse_agent_read_bytes_total")-before < records {
			return errors.New("not all has been copied")
		}
		return nil
	})
}

func (s *space) awaitExit(m *archiving.Member) {
	s.Await(func() error {
		if !m.Exited() {
			return errors.New("it still runs")
		}
		return nil
	})
}

func TestAFileThatIsCutOnTheNodeKeepsItsEndAndIsNotCalledSaved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// assertEnd returns the text.
	assertEnd := func(s *space, pod *corev1.Pod, end string) string {
		s.AwaitGone(s.Fail(pod))
		result := s.read("logs", pod.Name)
		assert.Contains(s.t, []archive.State{archive.Partial, archive.Unverified}, s.records()[0].Logs[0].State)
		assert.Contains(s.t, result.Stderr, "warning")
		assert.True(s.t, strings.HasSuffix(result.Stdout, end), "the end is missing")
		return result.Stdout
	}

	for name, after := range map[string]int{"truncated": 100, "truncated, and grown back": 3000} {
		t.Run(name, func(t *testing.T) {
			s := r.space(t)
			pod, log := s.running("truncated")
			s.printCopied(log, lines(0, 1000))
			r.agent.Freeze(func() { log.Truncate().Print(lines(1000, after)) })
			assert.Equal(t, lines(0, 1000+after), assertEnd(s, pod, lines(1000, after)))
		})
	}

	t.Run("replaced in a burst", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("replaced")
		log.Print(lines(0, 10))
		for i := range 20 {
			log.Replace().Print(lines(10+i*10_000, 10_000))
		}
		text := assertEnd(s, pod, lines(190_010, 10_000))
		assert.True(t, strings.HasPrefix(text, lines(0, 10)))
		t.Logf("%d of 200,010 lines were kept", strings.Count(text, "\n"))
	})

	t.Run("truncated before any agent saw it", func(t *testing.T) {
		s := r.space(t)
		s.crash(r.agent)
		pod := s.Run(s.Create(archiving.AgentPod(s.Name, "unseen")))
		log := r.Logs.Start(pod, "main").Print(lines(0, 1000)).Pass(time.Minute).Truncate().Print(lines(1000, 100))
		s.restart(r.agent)
		s.awaitOpened(log)
		assertEnd(s, pod, lines(1000, 100))
	})
}

func TestAnAgentThatIsToldToStopOutstaysItsPods(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	t.Run("in a graceful node shutdown, which signals all together", func(t *testing.T) {
		s := r.space(t)
		task, taskLog := s.running("task")
		service := s.service("service")
		serviceLog := s.start(service)
		s.Run(service)
		taskLog.Print(lines(0, 1000))
		r.Logs.Misbehave(kubelet.Faults{Down: true})
		defer r.Logs.Misbehave(kubelet.Faults{})
		r.agent.Terminate()
		for _, stopping := range []struct {
			pod *corev1.Pod
			log *kubelet.Attempt
		}{{task, taskLog}, {service, serviceLog}} {
			time.Sleep(time.Second)
			stopping.log.Print("stopping\n").Exit()
			s.Must(kubelet.ShutDown(t.Context(), s.Client, stopping.pod))
		}
		s.awaitExit(r.agent)
		s.assertWhole(task, taskLog)
		s.assertWhole(service, serviceLog)
		assert.Equal(t, archive.ByKubelet, s.record(task, archive.Saved).EndedBy)
		s.restart(r.agent)
	})

	t.Run("in an upgrade, where it alone has what the node has rotated away", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("long")
		for i := range 8 {
			s.awaitOpened(log.Print(fmt.Sprintln("file", i)).Pass(time.Minute).Rotate())
		}
		old := r.agent
		r.agent = r.startAgent()
		old.Terminate()
		// The old agent does not stay for a pod that comes later.
		time.Sleep(time.Second)
		later, _ := s.running("later")
		s.AwaitGone(s.Fail(pod))
		s.awaitExit(old)
		s.AwaitGone(s.Fail(later))
		s.assertWhole(pod, log)
	})

	t.Run("but not after an uninstall", func(t *testing.T) {
		s := r.space(t)
		s.awaitMetric(r.agent, "podlapse_agent_pods", 0)
		s.running("runs-on")
		r.agent.Terminate()
		archivers := s.Client.CoreV1().Pods(r.archiver.Pod.Namespace)
		require.NoError(t, archivers.Delete(t.Context(), r.archiver.Pod.Name, *metav1.NewDeleteOptions(0)))
		s.awaitExit(r.agent)
	})
}

func TestAnAgentThatCannotDeliverIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.space(t)
	pod, log := s.running("waits")
	awaitReadiness := func(want string) {
		s.Await(func() error {
			if body, err := r.agent.Get("/readyz"); !strings.Contains(fmt.Sprint(body, err), want) {
				return fmt.Errorf("its readiness is %q: %w", body, err)
			}
			return nil
		})
	}

	// To the agent, a mesh that refuses it is an archiver that is ready and takes no connection.
	r.archiver.Kill()
	s.Fail(pod)
	awaitReadiness("did not get through to the archiver")
	assert.Contains(t, r.agent.Log(), "cannot deliver to an archiver that is ready")
	s.Must(kubelet.Run(t.Context(), s.Client, r.agent.Pod, time.Now().Add(-time.Hour)))
	require.NoError(t, r.agent.SetReady(t.Context(), corev1.ConditionFalse))

	s.restart(r.archiver)
	assert.Regexp(t, `agents +warning +1 node whose agent runs and is not ready.*cannot deliver.*: files\n`, s.read("status").Stdout)
	awaitReadiness("ok")
	s.assertWhole(pod, log)
}
