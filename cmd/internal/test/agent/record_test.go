package agent

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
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
		assert.Contains(s.t, s.read("history", pod.Name, "--manifest").Stdout, "exitCode: 3")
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

// laterCopy is a zip of a format that no release has yet.
func laterCopy(t *testing.T) []byte {
	var packed bytes.Buffer
	files := zip.NewWriter(&packed)
	header, err := files.Create("copy.json")
	require.NoError(t, err)
	_, err = io.WriteString(header, `{"savedAt":1,"v":3}`)
	require.NoError(t, errors.Join(err, files.Close()))
	return packed.Bytes()
}

func TestACopyOfALaterFormatIsNeitherOverwrittenNorExpired(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.space(t)
	namespace, err := s.Client.CoreV1().Namespaces().Get(t.Context(), s.Name, metav1.GetOptions{})
	require.NoError(t, err)
	later := laterCopy(t)
	paths := map[archive.Object]string{}
	for way, newPod := range map[string]func(string, string, ...string) *corev1.Pod{"agent": archiving.AgentPod, "kubelet": archiving.Pod} {
		pod := s.Run(s.Create(newPod(s.Name, way)))
		log := r.Logs.Start(pod, "main").Print("one\n")
		object := archive.Object{Namespace: s.Name, NamespaceUID: namespace.UID, Name: pod.Name, UID: pod.UID}
		path := filepath.Join(r.Root(), object.Prefix()+"20200101T000000Z_0123456789abcdef"+archive.CopySuffix)
		paths[object] = path
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, later, 0o600)))
		// Nothing shows that the later copy has the whole log, so the pod gets one of its own.
		s.AwaitGone(s.Fail(pod))
		s.record(pod, archive.Saved)
		assert.Equal(t, log.Written(), s.read("logs", pod.Name, "--timestamps").Stdout, way)
		assert.Len(t, r.ZipsOf(object), 2, way)
	}

	require.NoError(t, r.archiver.Delete(t.Context()))
	r.archiver = r.startReplica("--retention=1s")
	require.NoError(t, r.ConfirmRetentions())
	for object, path := range paths {
		s.Await(func() error {
			if zips := r.ZipsOf(object); len(zips) > 1 {
				return fmt.Errorf("%s are left", zips)
			}
			return nil
		})
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, later, kept)
	}
}
