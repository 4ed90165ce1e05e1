//go:build node

package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/certs"
	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	testnode "podlapse.io/podlapse/cmd/internal/testenv/node"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

// outsider is an archiver beside the control plane, with a pod that no kubelet runs.
type outsider struct {
	*harness.Process
	certDir string
}

const (
	outsiderReaders = "127.0.0.1:18443"
	outsiderAgents  = 18444
)

func startOutsider(t *testing.T) outsider {
	typed(t, "kubectl scale -n podlapse-system statefulset/podlapse-archiver --replicas=0")
	template := podsOf(t, "reaper")[0].Spec
	pod := harness.Pod(harness.InstallNamespace, "outside")
	pod.Labels, _ = labels.ConvertSelectorToLabelsMap(delivery.ArchiverSelector) // It is a constant.
	pod.Spec.SchedulerName = "none"
	pod.Spec.SecurityContext = template.SecurityContext
	pod.Spec.Containers[0].SecurityContext = template.Containers[0].SecurityContext
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: delivery.AgentPort, ContainerPort: outsiderAgents}}
	require.NoError(t, cluster.Apply(t.Context(), pod))
	t.Cleanup(func() {
		assert.NoError(t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete(context.Background(), pod.Name, metav1.DeleteOptions{}))
	})

	o := outsider{certDir: t.TempDir()}
	bundle, err := certs.New([]string{"127.0.0.1"}, time.Now(), time.Hour)
	require.NoError(t, errors.Join(err, bundle.WriteDir(o.certDir)))
	kubeconfig, err := cluster.ServiceAccountKubeconfig(t.Context(), harness.InstallNamespace, "podlapse-archiver")
	require.NoError(t, err)
	cmd := harness.Command(kubeconfig, "--bucket=file://"+t.TempDir(), "--spool-dir="+t.TempDir(), "--listen="+outsiderReaders,
		"--cert-dir="+o.certDir, "--pod="+pod.Namespace+"/"+pod.Name, "--agent-namespace="+archiving.AgentNamespace,
		fmt.Sprint("--agent-listen=", testnode.PlaneAddress, ":", outsiderAgents))
	cmd.Args[0] = "podlapse-archiver"
	o.Process, err = harness.Start(t.Context(), cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		o.Kill()
		if t.Failed() {
			t.Log(o.Log())
		}
	})
	typed(t, `kubectl patch -n podlapse-system pod/outside --subresource=status --type=merge \
		-p '{"status":{"podIP":"`+testnode.PlaneAddress+`","conditions":[{"type":"Ready","status":"True"}]}}'`)
	return o
}

func (o outsider) read(s *harness.Space, args ...string) harness.Result {
	own := []string{"-n", s.Name, "--archive-url=https://" + outsiderReaders, "--archive-ca=" + filepath.Join(o.certDir, "ca.crt")}
	return cluster.Podlapse(append(args, own...)...)
}

func (o outsider) awaitRecord(t *testing.T, s *harness.Space, state archive.State) *archive.Record {
	var listing api.Records
	hasRecord := func() bool {
		result := o.read(s, "history", "-o", "json")
		err := json.Unmarshal([]byte(result.Stdout), &listing)
		return err == nil && len(listing.Items) == 1 && listing.Items[0].Logs[0].State == state
	}
	// Kubernetes waits most of a minute for a kubelet.
	require.Eventually(t, hasRecord, 2*harness.Patience, time.Second, "no log is %s", state)
	return listing.Items[0]
}

func testVanishing(t *testing.T) {
	archiver := startOutsider(t)
	s := space(t, "true", "delay=1h")
	pod := s.Create(taskPod(s.Name, "training", "on-stop=143", "lines=60000x200", "sleep=12", "lines=1000x200", "sleep=600"))
	want := numbered(61000, 200)
	awaitPod(t, s, pod.Name, running)
	await(t, func() error {
		_, err := archiver.Metric(`podlapse_archive_updates_total{code="204"}`)
		if held, _ := archiver.Metric("podlapse_archive_interim_bytes"); held == 0 || err != nil {
			return errors.Join(errors.New("no update has come"), err)
		}
		return nil
	})
	agent := typed(t, "kubectl get pods -n podlapse-agents -o jsonpath='{.items[0].status.containerStatuses[0].containerID}'")
	require.NoError(t, ownNode.Vanish(t.Context(), agent))
	comeBack := sync.OnceFunc(func() { require.NoError(t, ownNode.Return(context.Background())) })
	t.Cleanup(comeBack)

	record := archiver.awaitRecord(t, s, archive.Partial)
	assert.Equal(t, "its node was lost", record.Cause)
	result := archiver.read(s, "logs", pod.Name)
	assert.Contains(t, result.Stderr, "its node was lost, so it reaches only up to")
	harness.AssertSameText(t, want, result.Stdout)
	assert.Regexp(t, `^Pod/training .*: its node was lost\n`, archiver.read(s, "explain", pod.Name).Stdout)

	comeBack()
	awaitAgent(t)
	typed(t, "kubectl delete pod -n "+s.Name+" "+pod.Name)
	record = archiver.awaitRecord(t, s, archive.Saved)
	assert.Equal(t, archive.ByDelete, record.EndedBy)
	result = archiver.read(s, "logs", pod.Name)
	harness.AssertSameText(t, want+"stopping\n", result.Stdout)
}
