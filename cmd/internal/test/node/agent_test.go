//go:build node

package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// numbered is what the task's step "lines" prints.
func numbered(count, width int) string {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&text, "%0*d\n", width-1, i)
	}
	return text.String()
}

// assertWhole waits until the pod has gone, so that its text comes from the archive.
func assertWhole(t *testing.T, s *harness.Space, pod, want string, flags ...string) {
	t.Helper()
	await(t, func() error {
		if _, err := s.Pods.Get(t.Context(), pod, get); err == nil {
			return errors.New(pod + " is still there")
		}
		if history := read(t, s, "history", pod); !strings.Contains(history, pod) {
			return errors.New(pod + " has no record")
		}
		return nil
	})
	result := cluster.Podlapse(append([]string{"logs", pod, "-n", s.Name}, flags...)...)
	assert.Empty(t, result.Stderr, pod)
	if result.Stdout != want {
		t.Errorf("%s has %d bytes that differ from the %d printed; they end in %q",
			pod, len(result.Stdout), len(want), result.Stdout[max(len(result.Stdout)-200, 0):])
	}
}

// awaitSlowPod waits for the end of a pod whose own steps take up most of harness.Patience.
func awaitSlowPod(t *testing.T, s *harness.Space, name string) {
	t.Helper()
	hasEnded := func() bool {
		pod, err := s.Pods.Get(t.Context(), name, get)
		if err != nil {
			return apierrors.IsNotFound(err)
		}
		return finished(pod)
	}
	require.Eventually(t, hasEnded, 2*harness.Patience, time.Second/2, "pod %s has not ended", name)
}

func recordsOf(t *testing.T, s *harness.Space, count int) (records []*archive.Record) {
	await(t, func() error {
		var listing api.Records
		require.NoError(t, json.Unmarshal([]byte(read(t, s, "history", "-o", "json")), &listing))
		records = listing.Items
		if len(records) != count {
			return fmt.Errorf("there are %d records of %d", len(records), count)
		}
		return nil
	})
	return records
}

func podsLogRequests(t *testing.T) (n int) {
	series := regexp.MustCompile(`(?m)^apiserver_request_total\{.*subresource="log".*\} (\d+)$`)
	for _, match := range series.FindAllStringSubmatch(typed(t, "kubectl get --raw /metrics"), -1) {
		count, _ := strconv.Atoi(match[1])
		n += count
	}
	return n
}

func awaitAgent(t *testing.T) {
	typed(t, "kubectl rollout status -n podlapse-agents daemonset/podlapse-agent --timeout=120s")
}

// testAgent gives the agents a namespace of their own, as the install's allows only restricted pods.
func testAgent(t *testing.T) {
	t.Cleanup(func() { typed(t, "kubectl delete namespace podlapse-agents --wait=false") })
	typed(t, documented(t, "docs/install.md", "kubectl create namespace podlapse-agents"))
	typed(t, documented(t, "docs/install.md", "kubectl label namespace podlapse-agents"))
	typed(t, documented(t, "docs/install.md",
		"helm upgrade podlapse manifests/chart -n podlapse-system --reset-then-reuse-values --set archive.agent"))
	awaitAgent(t)
	awaitHealthy(t)
	assert.Regexp(t, `agents +ok`, cluster.Podlapse("status").Stdout)
	before := podsLogRequests(t)
	require.Positive(t, before, "the count works")

	t.Run("each ending", func(t *testing.T) {
		for name, story := range agentStories {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				story(t, space(t, "true", "delay=0"))
			})
		}
	})
	t.Run("a drain of 50 pods", testDrain)
	t.Run("a restart of the kubelet, and an upgrade of the agent", testRestarts)
	assert.Equal(t, before, podsLogRequests(t), "requests to pods/log")
	if ownNode != nil {
		t.Run("the node vanishes, and comes back", testVanishing)
	}
}

var agentStories = map[string]func(*testing.T, *harness.Space){
	"more rotations than the node keeps, and then silence": func(t *testing.T, s *harness.Space) {
		var steps []string
		for range 6 {
			steps = append(steps, "lines=55000x200", "sleep=11")
		}
		s.Create(taskPod(s.Name, "rotated", append(steps, "exit=1")...))
		awaitSlowPod(t, s, "rotated")
		assertWhole(t, s, "rotated", numbered(6*55000, 200))
	},
	"a crash loop of four attempts": func(t *testing.T, s *harness.Space) {
		pod := taskPod(s.Name, "crash-loop", "lines=100x20", "fail-until=/work/attempts,4")
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		smallEmptyDir(&pod.Spec)
		s.Create(pod)
		awaitSlowPod(t, s, pod.Name)
		for attempt := 1; attempt <= 4; attempt++ {
			assertWhole(t, s, pod.Name, numbered(100, 20)+fmt.Sprintln("attempt", attempt), fmt.Sprint("--attempt=", attempt))
		}
	},
	"evicted for its storage": func(t *testing.T, s *harness.Space) {
		const pods = 7
		for i := range pods {
			pod := taskPod(s.Name, fmt.Sprint("evicted-", i), "on-stop=143", "lines=1000x20", "fill=/work/file", "sleep=600")
			smallEmptyDir(&pod.Spec)
			s.Create(pod)
		}
		for i := range pods {
			assertWhole(t, s, fmt.Sprint("evicted-", i), numbered(1000, 20)+"stopping\n")
		}
	},
	"deleted by force": func(t *testing.T, s *harness.Space) {
		const pods = 4
		for i := range pods {
			pod := s.Create(taskPod(s.Name, fmt.Sprint("forced-", i), "lines=1000x20", "sleep=600"))
			awaitPod(t, s, pod.Name, running)
			typed(t, "kubectl delete pod --force -n "+s.Name+" "+pod.Name)
		}
		for i := range pods {
			assertWhole(t, s, fmt.Sprint("forced-", i), numbered(1000, 20)+"stopping\n")
		}
	},
	"a sidecar that is stopped by swapping its image": func(t *testing.T, s *harness.Space) {
		pod := taskPod(s.Name, "sidecar", "print=step")
		pod.Spec.Containers = append(pod.Spec.Containers, task("sidecar", "lines=1000x20", "sleep=600"))
		awaitPod(t, s, s.Create(pod).Name, running)
		typed(t, "kubectl set image pod/sidecar sidecar="+repository+":"+appVersion()+" -n "+s.Name)
		assertWhole(t, s, pod.Name, numbered(1000, 20)+"stopping\n", "--container=sidecar", "--attempt=1")
	},
	"a Job TTL of 0": func(t *testing.T, s *harness.Space) {
		job := taskJob(s.Name, "ttl", "lines=1000x20")
		job.Annotations = harness.Settings("delay=1h")
		job.Spec.TTLSecondsAfterFinished = new(int32(0))
		s.Apply(job)
		assertWhole(t, s, recordsOf(t, s, 1)[0].Name, numbered(1000, 20))
	},
	"a pod that lives for 100 ms, with no final newline": func(t *testing.T, s *harness.Space) {
		s.Create(taskPod(s.Name, "brief", "lines=3x20", "nap=100", "write=no newline"))
		assertWhole(t, s, "brief", numbered(3, 20)+"no newline")
	},
	"lines of 100 kB": func(t *testing.T, s *harness.Space) {
		s.Create(taskPod(s.Name, "long-lines", "lines=30x100000"))
		assertWhole(t, s, "long-lines", numbered(30, 100_000))
	},
	"activeDeadlineSeconds": func(t *testing.T, s *harness.Space) {
		pod := taskPod(s.Name, "deadline", "on-stop=143", "lines=1000x20", "sleep=600")
		pod.Spec.ActiveDeadlineSeconds = new(int64(30))
		s.Create(pod)
		assertWhole(t, s, pod.Name, numbered(1000, 20)+"stopping\n")
	},
}

func testDrain(t *testing.T) {
	const pods = 50
	s := space(t, "true", "delay=0")
	for i := range pods {
		s.Create(taskPod(s.Name, fmt.Sprint("drained-", i), "lines=1000x20", "sleep=600"))
	}
	for i := range pods {
		awaitPod(t, s, fmt.Sprint("drained-", i), running)
	}
	require.NoError(t, s.Pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	for _, record := range recordsOf(t, s, pods) {
		assertWhole(t, s, record.Name, numbered(1000, 20)+"stopping\n")
	}
}

func testRestarts(t *testing.T) {
	s := space(t, "true", "delay=0")
	var steps []string
	for range 30 {
		steps = append(steps, "lines=5000x200", "sleep=1")
	}
	awaitPod(t, s, s.Create(taskPod(s.Name, "steady", steps...)).Name, running)
	require.NoError(t, restartKubelet(t.Context()))
	awaitHealthy(t)
	typed(t, "kubectl rollout restart -n podlapse-agents daemonset/podlapse-agent")
	awaitAgent(t)
	assertWhole(t, s, "steady", numbered(30*5000, 200))
}
