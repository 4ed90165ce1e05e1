package archive

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

func TestTheUserIsTold(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	front := harness.Interpose(t, &r.ArchiverConfig)
	s := r.Space(t, "true", "delay=0", "archive=finished")

	t.Run("of an archiver that is missing, or cannot start", func(t *testing.T) {
		assert.Regexp(t, "archiver +(failed|unknown) .*no archiver", r.Podlapse("status").Stdout)
		assert.Contains(t, r.Podlapse("history", "-n", s.Name).Stderr, "set the chart's archive.enabled")

		s.Apply(archiverService())
		assert.Regexp(t, "archiver +failed .*its StatefulSet has no pod", r.Podlapse("status").Stdout)

		pod := harness.Pod(harness.InstallNamespace, "podlapse-archiver-1")
		pod.Labels = map[string]string{"app.kubernetes.io/name": "podlapse", "app.kubernetes.io/component": "archiver"}
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "https", ContainerPort: 8443}}
		pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), RunAsNonRoot: new(true),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
		s.Apply(pod)
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "pod has unbound immediate PersistentVolumeClaims",
		}}
		s.Must(r.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
		status := r.Podlapse("status")
		assert.Equal(t, 1, status.Code)
		assert.Regexp(t, "archiver +failed .*has no volume.*StorageClass", status.Stdout)
		history := r.Podlapse("history", "-n", s.Name).Stderr
		assert.Contains(t, history, "archive.volume.storageClassName")
		assert.NotContains(t, history, "archive.enabled")
	})

	archiver := r.start()
	t.Run("of its health, and the volume's free space", func(t *testing.T) {
		status := r.admin(s, "status").Stdout
		assert.Regexp(t, "archiver +ok +its bucket answers; no pod waits", status)
		assert.Regexp(t, `archive-volume +\w+ +[\d.]+ GiB of [\d.]+ GiB are free`, status)

		obstacle, err := r.Obstruct(t.Context(), s.Name)
		require.NoError(t, err)
		pod := s.Fail(s.Create(archiving.Pod(s.Name, "waits")))
		awaitMetric(s, archiver, bucketErrors, 1)
		assert.Regexp(t, "archiver +failed +the bucket failed.*not a directory", r.admin(s, "status").Stdout)
		_, told := r.get(s.User("tenant", "list pods"), "", "/v1/health")
		assert.Contains(t, told, "the bucket failed")
		assert.NotContains(t, told, r.Dir)
		require.NoError(t, os.Remove(obstacle))
		s.AwaitGone(pod)
		assert.Regexp(t, "archiver +ok", r.admin(s, "status").Stdout)
	})

	t.Run("of a damaged record, which hides no other", func(t *testing.T) {
		pod := s.Fail(s.Create(archiving.Pod(s.Name, "damaged")))
		s.AwaitGone(pod)
		require.NoError(t, os.Truncate(string(r.zipOf(t, r.record(s, pod))), 0))
		result := r.admin(s, "history", pod.Name, "-o", "json")
		assert.Empty(t, namesIn(t, result))
		assert.Contains(t, result.Stderr, "left out 1 of the archive's records")
		assert.Contains(t, namesIn(t, r.admin(s, "history", "-o", "json")), "waits")
		result = r.admin(s, "logs", pod.Name)
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, "damaged or|cannot be read|left out", result.Stderr)
	})

	t.Run("of a damaged index, which is made again from the copies", func(t *testing.T) {
		archiver.Stop()
		for _, path := range r.indexFiles() {
			require.NoError(t, os.Truncate(path, 20))
		}
		archiver = r.start()
		r.awaitHistory(t, s, "waits")
		require.Eventually(t, func() bool { return r.admin(s, "history").Stderr == "" }, patience, tick)
	})

	t.Run("that a review which failed is not their credentials' fault", func(t *testing.T) {
		reader := s.User("reader", "list pods")
		pods := "/v1/namespaces/" + s.Name + "/pods"
		hangUp := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
		for _, fault := range []proxy.Fault{proxy.Fail, proxy.Refuse, hangUp} {
			front.Inject(proxy.Only(http.MethodPost, "tokenreviews", fault))
			code, text := r.get(reader, "", pods)
			assert.Equal(t, http.StatusServiceUnavailable, code)
			assert.Contains(t, text, "could not ask the API server")
		}
		front.Inject(nil)
		code, text := r.get(reader, "a-token-that-only-a-proxy-knows", pods)
		assert.Equal(t, http.StatusUnauthorized, code)
		assert.Contains(t, text, "a proxy")
	})

	t.Run("what to set where no one is a reader, as on GKE", func(t *testing.T) {
		bindings := r.Client.RbacV1().RoleBindings(harness.InstallNamespace)
		require.NoError(t, bindings.Delete(t.Context(), "podlapse-archive-reader", metav1.DeleteOptions{}))
		user := s.User("developer", "list pods")
		s.Await(func() error {
			result := harness.Run(harness.Command(user, "history", "-n", s.Name))
			if result.Code != 1 || !strings.Contains(result.Stderr, "readers or archive.readers, which name no one by default on GKE") {
				return fmt.Errorf("history exited with %d: %s", result.Code, result.Stderr)
			}
			return nil
		})
	})
}

func archiverService() *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.InstallNamespace, Name: "podlapse-archiver"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(8443)}}},
	}
}
