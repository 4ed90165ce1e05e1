package agent

import (
	"errors"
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

func TestAKnownEndIsNeverReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// begin returns a pod of which the agent has a part in its spool.
	begin := func(s *space) (*corev1.Pod, *kubelet.Attempt) {
		pod, log := s.running("build")
		s.printCopied(log, noise(2<<20))
		s.Await(func() error {
			_, err := os.Stat(filepath.Join(r.SpoolOf(r.agent.Pod), "podlapse-agent", string(pod.UID), "main.1.json"))
			return err
		})
		return pod, log
	}
	fail := func(s *space, pod *corev1.Pod, log *kubelet.Attempt) {
		log.Pass(time.Minute).Rotate().Print("the cause\n")
		s.Must(kubelet.Fail(s.t.Context(), s.Client, pod, 3, time.Now()))
	}
	assertKnown := func(s *space, pod *corev1.Pod) {
		record := s.record(pod, archive.Partial)
		assert.Equal(s.t, archive.Failed, record.Outcome)
		assert.Equal(s.t, archive.ByItself, record.EndedBy)
		assert.Contains(s.t, record.Cause, "exited with 3")
		assert.Equal(s.t, new(int32(3)), record.Logs[0].ExitCode)
		manifest, err := os.ReadFile(filepath.Join(r.Dir, record.Folder().Manifest()))
		require.NoError(s.t, err)
		assert.Contains(s.t, string(manifest), `"exitCode":3`)
	}

	t.Run("one that is in the record", func(t *testing.T) {
		s := r.space(t)
		pod, log := begin(s)
		s.crash(r.agent)
		fail(s, pod, log)
		s.record(pod, archive.Unverified)
		log.Remove()
		s.remove(pod, 0)
		s.restart(r.agent)
		assertKnown(s, pod)
		assert.Zero(t, strings.Compare(log.Written(), s.read("logs", pod.Name, "--timestamps").Stdout))
	})

	t.Run("one that only the archiver has seen", func(t *testing.T) {
		s := r.space(t)
		pod, log := begin(s)
		// Its pod stays ready, so the archiver writes nothing.
		r.agent.Kill()
		fail(s, pod, log)
		log.Remove()
		s.remove(pod, 0)
		s.restart(r.agent)
		assertKnown(s, pod)
	})

	t.Run("and one that no one saw is not guessed", func(t *testing.T) {
		s := r.space(t)
		pod, log := begin(s)
		s.crash(r.archiver)
		s.crash(r.agent)
		fail(s, pod, log)
		log.Remove()
		s.remove(pod, 0)
		s.restart(r.archiver)
		s.restart(r.agent)
		assert.Contains(t, s.record(pod, archive.Partial).Cause, "so its end is not known")
	})
}

func TestARecordOfALaterFormatIsNotOverwritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for way, newPod := range map[string]func(string, string, ...string) *corev1.Pod{"agent": archiving.AgentPod, "kubelet": archiving.Pod} {
		s := r.space(t)
		pod := s.Run(s.Create(newPod(s.Name, way)))
		log := r.Logs.Start(pod, "main").Print("one\n")
		namespace, err := s.Client.CoreV1().Namespaces().Get(t.Context(), s.Name, metav1.GetOptions{})
		require.NoError(t, err)
		path := filepath.Join(r.Dir, archive.NamespaceFolder(s.Name, namespace.UID).Object(pod.Name, pod.UID).Record())
		const later = `{"createdAt":1,"v":2}`
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(later), 0o600)))
		refusals := strings.Count(r.archiver.Log(), "of a later format")
		pod = s.Fail(pod)
		s.Await(func() error {
			if strings.Count(r.archiver.Log(), "of a later format") == refusals {
				return errors.New("the archiver has not tried yet")
			}
			return nil
		})
		// Nothing shows that the record has the whole log.
		s.Stay(pod)
		kept, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
		require.NoError(t, err)
		assert.Equal(t, []string{path}, kept, way)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.JSONEq(t, later, string(text), way)

		require.NoError(t, os.Remove(path))
		s.assertWhole(pod, log)
	}
}
