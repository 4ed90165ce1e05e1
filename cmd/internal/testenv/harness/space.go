package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var spaces atomic.Int32

// Space is one test's namespace. Its methods fail the test on an error.
type Space struct {
	Name string
	// Client is an administrator's, and its warnings go to Warnings.
	Client kubernetes.Interface
	Pods   corev1client.PodInterface

	t        testing.TB
	cluster  *Cluster
	mu       sync.Mutex
	warnings []string
}

// Space makes a namespace with this opt-in label, which may be empty, and these settings.
func (c *Cluster) Space(t testing.TB, enabled string, settings ...string) *Space {
	t.Helper()
	return c.NamedSpace(t, fmt.Sprintf("space-%d", spaces.Add(1)), enabled, settings...)
}

// NamedSpace is Space for a name that matters.
func (c *Cluster) NamedSpace(t testing.TB, name, enabled string, settings ...string) *Space {
	t.Helper()
	s := &Space{Name: name, t: t, cluster: c}
	config := rest.CopyConfig(c.Config)
	config.WarningHandlerWithContext = s
	var err error
	s.Client, err = kubernetes.NewForConfig(config)
	require.NoError(t, err)
	s.Pods = s.Client.CoreV1().Pods(s.Name)
	s.Apply(Namespace(s.Name, enabled, settings...))
	return s
}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (s *Space) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, text)
}

// Warnings returns, one on each line, the warnings since it was last called.
func (s *Space) Warnings() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := strings.Join(s.warnings, "\n")
	s.warnings = nil
	return text
}

// Apply stores objects, and overwrites each with what was stored.
func (s *Space) Apply(objects ...runtime.Object) {
	s.t.Helper()
	require.NoError(s.t, s.cluster.Apply(s.t.Context(), objects...))
}

// Create stores a pod, and returns what was stored.
func (s *Space) Create(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	return s.Must(s.Pods.Create(s.t.Context(), pod, metav1.CreateOptions{}))
}

// Pod creates a pod with no owner.
func (s *Space) Pod(name string, settings ...string) *corev1.Pod {
	s.t.Helper()
	return s.Create(Pod(s.Name, name, settings...))
}

// Must unwraps the result of a request.
func (s *Space) Must(pod *corev1.Pod, err error) *corev1.Pod {
	s.t.Helper()
	require.NoError(s.t, err)
	return pod
}

// Get reads a pod again.
func (s *Space) Get(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	return s.Must(s.Pods.Get(s.t.Context(), pod.Name, metav1.GetOptions{}))
}

// Succeed ends a pod well, now.
func (s *Space) Succeed(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	return s.Must(kubelet.Succeed(s.t.Context(), s.Client, pod, time.Now()))
}

// Fail ends a pod with exit code 1, now.
func (s *Space) Fail(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	return s.Must(kubelet.Fail(s.t.Context(), s.Client, pod, 1, time.Now()))
}

// Run makes a pod Running and Ready.
func (s *Space) Run(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	return s.Must(kubelet.Run(s.t.Context(), s.Client, pod, time.Now()))
}

// MetadataPatch is a merge patch that sets labels or annotations.
func MetadataPatch(field string, values map[string]string) []byte {
	patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {field: values}}) // Strings always encode.
	return patch
}

// Annotate changes a pod's settings.
func (s *Space) Annotate(pod *corev1.Pod, settings ...string) (*corev1.Pod, error) {
	return s.Pods.Patch(s.t.Context(), pod.Name, types.MergePatchType, MetadataPatch("annotations", Settings(settings...)), metav1.PatchOptions{})
}

// Configure changes the namespace's settings.
func (s *Space) Configure(settings ...string) error {
	return s.patchNamespace(MetadataPatch("annotations", Settings(settings...)))
}

// Enable changes the namespace's opt-in label.
func (s *Space) Enable(value string) {
	s.t.Helper()
	require.NoError(s.t, s.patchNamespace(MetadataPatch("labels", map[string]string{stamp.EnabledLabel: value})))
}

// RemoveOptIn takes the opt-in label off the namespace.
func (s *Space) RemoveOptIn() {
	s.t.Helper()
	require.NoError(s.t, s.patchNamespace([]byte(`{"metadata":{"labels":{"`+stamp.EnabledLabel+`":null}}}`)))
}

// Pause sets the namespace's brake.
func (s *Space) Pause(value string) {
	s.t.Helper()
	require.NoError(s.t, s.patchNamespace(MetadataPatch("labels", map[string]string{stamp.PausedLabel: value})))
}

func (s *Space) patchNamespace(patch []byte) error {
	_, err := s.Client.CoreV1().Namespaces().Patch(s.t.Context(), s.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Stamp decodes a pod's stamp.
func (s *Space) Stamp(pod *corev1.Pod) *stamp.Stamp {
	s.t.Helper()
	decoded, err := stamp.Read(owners.Pod, pod)
	require.NoError(s.t, err, "the stamp of %s", pod.Name)
	return decoded
}

// AwaitShorter returns a pod once the webhook has noted in its stamp that a shorter setting waits for a restamp.
func (s *Space) AwaitShorter(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	s.Await(func() error {
		pod = s.Get(pod)
		if s.Stamp(pod).Shorter == "" {
			return fmt.Errorf("the stamp of %s has not been refreshed", pod.Name)
		}
		return nil
	})
	return pod
}

// Await retries check until it passes.
func (s *Space) Await(check func() error) {
	s.t.Helper()
	require.NoError(s.t, Await(s.t.Context(), check))
}

// List returns the pods that match a label selector.
func (s *Space) List(selector string) []corev1.Pod {
	s.t.Helper()
	list, err := s.Pods.List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(s.t, err)
	return list.Items
}

// NewPodOf waits for a controller to make a Pending pod labelled app=name.
func (s *Space) NewPodOf(name string) *corev1.Pod {
	s.t.Helper()
	pod, err := s.cluster.NewPodOf(s.t.Context(), s.Name, name)
	return s.Must(pod, err)
}

// AwaitGone returns a time at which the pod had gone, at most a poll after it went.
func (s *Space) AwaitGone(pod *corev1.Pod) time.Time {
	s.t.Helper()
	s.Await(func() error {
		found, err := s.Pods.Get(s.t.Context(), pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && found.UID != pod.UID {
			return nil
		}
		return fmt.Errorf("pod %s is still there (error: %w)", pod.Name, err)
	})
	return time.Now()
}

// Stay shows that the reaper leaves pods alone. It first waits until a pod that
// finished after them has gone, so that the reaper cannot merely be late.
func (s *Space) Stay(pods ...*corev1.Pod) {
	s.t.Helper()
	canary := s.cluster.Space(s.t, "true", "delay=1s")
	canary.AwaitGone(canary.Succeed(canary.Pod("canary")))
	time.Sleep(10 * pollInterval)
	for _, pod := range pods {
		found, err := s.Pods.Get(s.t.Context(), pod.Name, metav1.GetOptions{})
		require.NoError(s.t, err, "pod %s should have stayed", pod.Name)
		require.Equal(s.t, pod.UID, found.UID, "pod %s was replaced", pod.Name)
		require.Nil(s.t, found.DeletionTimestamp, "pod %s is terminating", pod.Name)
	}
}

// FinishedAt returns the end of a finished pod's container.
func FinishedAt(pod *corev1.Pod) time.Time {
	return pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time
}
