package agent

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// downloadName is the name under which the page sends a pod's log.
func (s *space) downloadName(pod *corev1.Pod) string {
	page, err := harness.StartPage(harness.Command(s.rig.Kubeconfig, s.rig.ReaderArgs("ui", "--port=0")...))
	require.NoError(s.t, err)
	defer func() { assert.NoError(s.t, page.Stop()) }()
	client, err := page.Client()
	require.NoError(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, page.Base+"/ns/"+s.Name+"/pod/"+pod.Name+"/log", nil)
	require.NoError(s.t, err)
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.Header.Get("Content-Disposition")
}

func TestALogFromItsNodeNeverPassesForWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.space(t, "delay=1h")
	rotated, rotatedLog := s.running("rotated")
	rotatedLog.Print("the start\n").Pass(time.Minute).Rotate().Print("the end\n")
	short, shortLog := s.running("short")
	shortLog.Print("all of it\n")

	running := s.read("logs", rotated.Name)
	assert.Zero(t, running.Code)
	assert.Contains(t, running.Stderr, "the log may not be whole: its start may have been rotated away")
	assert.Empty(t, s.read("logs", short.Name).Stderr)
	assert.Equal(t, "attachment; filename=rotated.main.unverified.log", s.downloadName(rotated))
	assert.Equal(t, "attachment; filename=short.main.log", s.downloadName(short))

	for _, pod := range []*corev1.Pod{rotated, short} {
		s.Fail(pod)
		s.Await(func() error { return s.checkMarked(pod) })
	}
	s.assertWhole(rotated, rotatedLog)
	s.crash(r.archiver)
	for _, test := range []struct {
		args []string
		text string
		code int
	}{
		{[]string{rotated.Name}, "the end\n", 1},
		{[]string{rotated.Name, "--tail=5"}, "the end\n", 1},
		{[]string{short.Name}, "all of it\n", 0},
	} {
		result := s.read(append([]string{"logs"}, test.args...)...)
		assert.Equal(t, test.text, result.Stdout, test.args)
		assert.Equal(t, test.code, result.Code, test.args)
		assert.Contains(t, result.Stderr, "the newest file on its node, since the saved log could not be read", test.args)
	}
}

func TestReadingSavedLogs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	t.Run("many come in order, each with its warning", func(t *testing.T) { testManyLogsComeInOrder(r.space(t)) })
	t.Run("a Tekton sidecar's needs no flag", func(t *testing.T) { testATektonSidecar(t, r) })
}

func testATektonSidecar(t *testing.T, r *rig) {
	for _, setting := range []string{"archive=never", "archive=finished"} {
		s := r.space(t, "delay=1h")
		pod := archiving.AgentPod(s.Name, "build-pod", setting)
		pod.Labels = map[string]string{"tekton.dev/taskRun": "build"}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar-db", Image: "db"})
		pod = s.Run(s.Create(pod))
		r.Logs.Start(pod, "main").Print("testing\n")
		r.Logs.Start(pod, "sidecar-db").Print("listening\n").Exit()
		r.Logs.Start(pod, "sidecar-db").Exit()
		s.Must(kubelet.StopSidecar(t.Context(), s.Client, pod))
		if setting == "archive=finished" {
			s.record(pod, archive.Saved)
			s.remove(pod, 0)
		}
		for _, flags := range [][]string{nil, {"--previous"}, {"--attempt=1"}} {
			result := s.read(append([]string{"logs", pod.Name, "-c", "sidecar-db"}, flags...)...)
			assert.Equal(t, harness.Result{Stdout: "listening\n"}, result, setting, flags)
		}
		assert.Equal(t, "testing\nlistening\n", s.read("logs", pod.Name, "--all-containers").Stdout, setting)
		assert.Empty(t, s.read("logs", pod.Name, "-c", "sidecar-db", "--attempt=2").Stdout, setting)
	}
}

func testManyLogsComeInOrder(s *space) {
	var want, wantNames strings.Builder
	for i := range 40 {
		pod := archiving.AgentPod(s.Name, fmt.Sprintf("part-%02d", i), "delay=1h")
		pod.Labels = map[string]string{"app": "wide"}
		pod = s.Create(pod)
		text := fmt.Sprintln("this is", pod.Name)
		if i%13 == 5 {
			text += noise(2 << 20)
		}
		log := s.start(pod).Print(text)
		fmt.Fprintf(&wantNames, "==> pod/%s/main <==\n", pod.Name)
		if i == 20 {
			file, err := os.OpenFile(filepath.Join(kubelet.PodLogDir(s.rig.LogDir, pod), "main", "0.log"), os.O_WRONLY|os.O_APPEND, 0)
			require.NoError(s.t, err)
			_, err = file.WriteString("torn\n")
			require.NoError(s.t, errors.Join(err, file.Close()))
			fmt.Fprintf(&wantNames, "warning: pod/%s/main: the log is partial: its file on the node had torn or malformed records: 1\n", pod.Name)
		}
		log.Exit()
		s.Succeed(pod)
		want.WriteString(text)
	}
	s.Await(func() error {
		if slices.ContainsFunc(s.List(""), func(pod corev1.Pod) bool { return !podstate.IsMarked(&pod) }) {
			return errors.New("a pod has no mark")
		}
		return nil
	})
	result := s.read("logs", "-l", "app=wide")
	assert.Equal(s.t, wantNames.String(), result.Stderr)
	harness.AssertSameText(s.t, want.String(), result.Stdout)
}
