package manifests

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func renderArchive(t *testing.T, flags ...string) []*unstructured.Unstructured {
	t.Helper()
	return render(t, append(flags, "--set=archive.enabled=true")...)
}

func agentOf(t *testing.T, flags ...string) corev1.PodTemplateSpec {
	t.Helper()
	return find[appsv1.DaemonSet](t, renderArchive(t, flags...), "DaemonSet", "podlapse-agent").Spec.Template
}

func archiverOf(t *testing.T, flags ...string) corev1.PodTemplateSpec {
	t.Helper()
	return find[appsv1.StatefulSet](t, renderArchive(t, flags...), "StatefulSet", "podlapse-archiver").Spec.Template
}

func TestTheAgentStopsLast(t *testing.T) {
	agent := agentOf(t, "--set=archive.agent.podAnnotations.team=ci")
	assert.Equal(t, "system-node-critical", agent.Spec.PriorityClassName)
	assert.Equal(t, "false", agent.Annotations["cluster-autoscaler.kubernetes.io/enable-ds-eviction"])

	isQuota := func(object *unstructured.Unstructured) bool { return object.GetKind() == "ResourceQuota" }
	assert.True(t, slices.ContainsFunc(renderArchive(t), isQuota))
	for _, value := range []string{"archive.agent.priorityClassName=own", "archive.agent.namespace=kube-system"} {
		assert.False(t, slices.ContainsFunc(renderArchive(t, "--set="+value), isQuota), value)
	}
}

func TestAutopilotTakesTheAgentAndTheArchiver(t *testing.T) {
	const gke = "--kube-version=v1.33.5-gke.1080000"
	assert.NotNil(t, agentOf(t).Spec.Affinity.NodeAffinity)
	assert.Nil(t, agentOf(t, gke).Spec.Affinity)
	assert.Nil(t, agentOf(t, gke, "--set=archive.agent.affinity=null").Spec.Affinity)
	const terms = "archive.agent.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	const own = `--set-json=` + terms + `=[{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]`
	assert.Equal(t, agentOf(t, own).Spec.Affinity, agentOf(t, gke, own).Spec.Affinity)

	const eightLargestLogs = 8 * 256 << 20
	assert.Greater(t, archiverOf(t).Spec.Containers[0].Resources.Requests.StorageEphemeral().Value(), int64(eightLargestLogs))
}

func TestTheAgentsPortIsInAHeadlessService(t *testing.T) {
	const port = "--set=archive.agent.archiverPort=9444"
	service := find[corev1.Service](t, renderArchive(t, port), "Service", "podlapse-deliveries").Spec
	assert.Equal(t, corev1.ClusterIPNone, service.ClusterIP)
	require.Len(t, service.Ports, 1)
	assert.EqualValues(t, 9444, service.Ports[0].Port)
	require.NotEmpty(t, service.Selector)
	assert.Subset(t, archiverOf(t, port).Labels, service.Selector)
}

func TestAzuresAnnotationBringsItsLabel(t *testing.T) {
	const label = "azure.workload.identity/use"
	const annotated = `--set-json=archive.serviceAccountAnnotations={"azure.workload.identity/client-id": "1"}`
	assert.Equal(t, "true", archiverOf(t, annotated).Labels[label])
	assert.NotContains(t, archiverOf(t).Labels, label)
	assert.NotContains(t, agentOf(t, annotated).Labels, label)
}
