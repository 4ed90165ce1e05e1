package archive

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

func TestAnAttemptIsNotMistakenForTheNextWhileTheStatusLags(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.Space(t, "true", "archive=never")
	pod := archiving.Pod(s.Name, "server")
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	pod = s.Run(s.Create(pod))
	assertLog := func(want string, flags ...string) {
		t.Helper()
		result := r.Podlapse(append([]string{"logs", "server", "-n", s.Name}, flags...)...)
		assert.Equal(t, want, result.Stdout, "%v: %s", flags, result.Stderr)
		assert.Equal(t, want == "", result.Code != 0, "%v: %s", flags, result.Stderr)
	}

	first := r.Logs.Start(pod, "main").Print("one\n")
	assertLog("one\n", "--attempt=1")

	first.Exit()
	second := r.Logs.Start(pod, "main").Pass(time.Minute).Print("two\n")
	assertLog("one\n", "--attempt=1")
	assertLog("one\n", "--attempt=1", "--tail=1")
	assertLog("two\n")

	pod = s.Must(kubelet.Restart(t.Context(), s.Client, pod, 1, time.Now()))
	assertLog("one\n", "--attempt=1")
	assertLog("two\n", "--attempt=2")

	second.Exit()
	r.Logs.Start(pod, "main").Pass(2 * time.Minute).Print("three\n")
	assertLog("", "--attempt=1")
	assertLog("two\n", "--attempt=2")
}
