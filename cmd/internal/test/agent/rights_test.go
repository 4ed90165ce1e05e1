package agent

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/certs"
	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

func tokenIn(t *testing.T) func(kubeconfig string, err error) string {
	return func(kubeconfig string, err error) string {
		require.NoError(t, err)
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		require.NoError(t, err)
		return config.BearerToken
	}
}

// agentTLS trusts the archiver as an agent does.
func (s *space) agentTLS() *tls.Config {
	roots := x509.NewCertPool()
	s.Await(func() error {
		own, err := s.Client.CoreV1().Pods(harness.InstallNamespace).Get(s.t.Context(), s.rig.archiver.Pod.Name, metav1.GetOptions{})
		if err == nil && !roots.AppendCertsFromPEM([]byte(own.Annotations[delivery.CAAnnotation])) {
			return errors.New("the archiver has not named its CA")
		}
		return err
	})
	return &tls.Config{RootCAs: roots, ServerName: delivery.ServerName}
}

// forgery is a delivery of one log for a pod, which is said to have run on a node.
func forgery(t *testing.T, pod *corev1.Pod, node string, changes ...func(*corev1.Pod, *delivery.Delivery)) []byte {
	const text = "2026-03-01T12:00:00.000000000Z forged, and longer than the real one\n"
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, text)
	require.NoError(t, writer.Close())
	log := archive.Log{Container: "main", Attempt: 1, State: archive.Saved, Size: int64(len(text))}
	d := &delivery.Delivery{EndedAt: time.Now(), Logs: []delivery.Log{{Log: log, Packed: int64(packed.Len())}}}
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	for _, change := range changes {
		change(pod, d)
	}
	var err error
	d.Pod, err = pod.Marshal()
	require.NoError(t, err)
	header, err := json.Marshal(d)
	require.NoError(t, err)
	return append(append(header, '\n'), packed.Bytes()...)
}

func (s *space) post(token string, body []byte) int {
	request, err := http.NewRequest(http.MethodPost, "https://"+s.rig.archiver.AgentAddress+delivery.Path, bytes.NewReader(body))
	require.NoError(s.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{TLSClientConfig: s.agentTLS(), DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// postHeaders sends no body, and returns all that is answered.
func (s *space) postHeaders(token string, length int64) string {
	connection, err := tls.Dial("tcp", s.rig.archiver.AgentAddress, s.agentTLS())
	require.NoError(s.t, err)
	defer connection.Close()
	require.NoError(s.t, connection.SetDeadline(time.Now().Add(harness.Patience)))
	fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		delivery.Path, token, length)
	answer, err := io.ReadAll(connection)
	require.NoError(s.t, err)
	return string(answer)
}

func TestNoOneWritesWhatIsNotTheirs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	token := tokenIn(t)
	agentOn := func(node string) string {
		_, kubeconfig, err := r.AgentKubeconfig(t.Context(), node)
		return token(kubeconfig, err)
	}
	own, other := agentOn(archiving.AgentNode), agentOn(kubelet.LogNode)

	t.Run("only the agent of the node that ran a pod", func(t *testing.T) {
		s := r.space(t, "delay=1h")
		pod, log := s.running("victim")
		log.Print("real\n")
		namesake := harness.Pod(s.Name, "namesake")
		namesake.Spec.ServiceAccountName = delivery.AgentAccount
		namesake.Spec.NodeName = archiving.AgentNode
		s.Apply(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: delivery.AgentAccount}})
		body := forgery(t, pod, archiving.AgentNode)
		assert.Equal(t, http.StatusUnauthorized, s.post("", body))
		assert.Equal(t, http.StatusUnauthorized, s.post("made-up", body))
		assert.Equal(t, http.StatusForbidden, s.post(token(r.ReaperConfig, nil), body))
		assert.Equal(t, http.StatusForbidden, s.post(token(r.PodKubeconfig(t.Context(), s.Create(namesake))), body), "a tenant's of that name")
		unbound := token(r.ServiceAccountKubeconfig(t.Context(), archiving.AgentNamespace, delivery.AgentAccount))
		assert.Equal(t, http.StatusForbidden, s.post(unbound, body), "a token with no node")
		assert.Equal(t, http.StatusBadRequest, s.post(own, body), "the pod still runs")

		refused := func(when string) {
			assert.Equal(t, http.StatusForbidden, s.post(other, body), when)
			assert.Equal(t, http.StatusForbidden, s.post(other, forgery(t, pod, kubelet.LogNode)), when+", with a false node")
		}
		refused("while it runs")
		s.remove(pod, 0)
		s.awaitMetric(r.archiver, "podlapse_archive_waiting_pods", 1)
		refused("when it has gone, and is not yet saved")
		log.Remove()
		s.record(pod, archive.Saved)
		refused("when it is saved")
		s.assertWhole(pod, log)
	})

	t.Run("a malformed delivery leaves nothing", func(t *testing.T) {
		s := r.space(t, "delay=1h")
		pod := s.Create(archiving.AgentPod(s.Name, "template"))
		pod.UID = uuid.NewUUID()
		type change = func(*corev1.Pod, *delivery.Delivery)
		for name, test := range map[string]struct {
			change change
			code   int
		}{
			"a name that climbs": {func(p *corev1.Pod, _ *delivery.Delivery) { p.Name = "../../x" }, http.StatusBadRequest},
			"a UID that does":    {func(p *corev1.Pod, _ *delivery.Delivery) { p.UID = "../x" }, http.StatusBadRequest},
			"a namespace's":      {func(_ *corev1.Pod, d *delivery.Delivery) { d.NamespaceUID = ".." }, http.StatusBadRequest},
			"a container that does": {func(p *corev1.Pod, d *delivery.Delivery) {
				p.Spec.Containers[0].Name = "../x"
				d.Logs[0].Container = "../x"
			}, http.StatusBadRequest},
			"another container":   {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Container = "other" }, http.StatusBadRequest},
			"no attempt":          {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Attempt = 0 }, http.StatusBadRequest},
			"an unknown state":    {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].State = "fine" }, http.StatusBadRequest},
			"a false length":      {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Packed++ }, http.StatusBadRequest},
			"a boundless text":    {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Size = 1 << 50 }, http.StatusBadRequest},
			"more text than said": {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Size-- }, http.StatusUnprocessableEntity},
			"less":                {func(_ *corev1.Pod, d *delivery.Delivery) { d.Logs[0].Size++ }, http.StatusUnprocessableEntity},
			"no stamp":            {func(p *corev1.Pod, _ *delivery.Delivery) { p.Annotations = nil }, http.StatusGone},
			"a huge description": {
				func(p *corev1.Pod, _ *delivery.Delivery) { p.Status.Message = strings.Repeat("x", 2400<<10) }, http.StatusBadRequest,
			},
		} {
			assert.Equal(t, test.code, s.post(own, forgery(t, pod, archiving.AgentNode, test.change)), name)
		}
		assert.Equal(t, http.StatusBadRequest, s.post(own, []byte("{")))
		written, err := filepath.Glob(filepath.Join(r.Root(), s.Name+"_*"))
		require.NoError(t, err)
		assert.Empty(t, written)
		assert.Equal(t, http.StatusNoContent, s.post(own, forgery(t, pod, archiving.AgentNode)), "the same, well formed")
	})

	t.Run("an upload is bounded in size and time", func(t *testing.T) {
		s := r.space(t)
		assert.Contains(t, s.postHeaders(own, 1<<40), "413")
		assert.Contains(t, s.postHeaders(own, 100), "400")
	})

	t.Run("the agent may write nothing to the API server, and read no log", func(t *testing.T) {
		allowed := func(verb, resource, subresource string) bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:podlapse-agents:podlapse-agent",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Subresource: subresource},
			}}
			review, err := r.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
			require.NoError(t, err)
			return review.Status.Allowed
		}
		assert.True(t, allowed("watch", "pods", ""))
		assert.False(t, allowed("get", "pods", "log"))
		for _, verb := range []string{"create", "update", "patch", "delete"} {
			assert.False(t, allowed(verb, "pods", "") || allowed(verb, "namespaces", ""), verb)
		}
	})

	t.Run("it sends nothing to a server that the pod's CA does not vouch for", func(t *testing.T) {
		s := r.space(t)
		wrong, err := certs.New([]string{delivery.ServerName}, time.Now(), time.Hour)
		require.NoError(t, err)
		// The archiver's own pod is not ready, and a second one gives its address with another CA.
		impostor, err := r.NewReplica(t.Context(), "")
		require.NoError(t, err)
		pods := r.Client.CoreV1().Pods(harness.InstallNamespace)
		copied := impostor.Pod.DeepCopy()
		copied.ObjectMeta = metav1.ObjectMeta{Name: "impostor", Labels: copied.Labels}
		copied.Annotations = map[string]string{delivery.CAAnnotation: string(wrong.CA)}
		copied.Spec.Containers[0].Ports = r.archiver.Pod.Spec.Containers[0].Ports
		impostor.Pod, err = pods.Create(t.Context(), copied, metav1.CreateOptions{})
		require.NoError(t, err)
		require.NoError(t, r.archiver.SetReady(t.Context(), corev1.ConditionFalse))
		require.NoError(t, impostor.SetReady(t.Context(), corev1.ConditionTrue))
		pod, log := s.running("careful")
		s.Fail(pod)
		s.Await(func() error {
			if !strings.Contains(r.agent.Log(), "certificate signed by unknown authority") {
				return errors.New("the agent has not refused yet")
			}
			return nil
		})
		assert.Empty(t, s.records())
		require.NoError(t, impostor.SetReady(t.Context(), corev1.ConditionFalse))
		require.NoError(t, r.archiver.SetReady(t.Context(), corev1.ConditionTrue))
		s.assertWhole(pod, log)
	})
}
