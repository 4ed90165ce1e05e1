package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// limitedClasses admits a pod of a system class only where a quota names that class, as GKE does.
const limitedClasses = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes:
            - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
`

func TestAnAgentIsAdmittedWhereItsPriorityClassIsLimited(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "admission.yaml")
	require.NoError(t, os.WriteFile(config, []byte(limitedClasses), 0o600))
	plane, err := controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{"--admission-control-config-file=" + config}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, plane.Stop()) })
	quietly(t, plane, "", "helm", "install", "podlapse", chart, "-n", namespace, "--create-namespace", "--set=archive.enabled=true")
	agents, err := plane.Client.AppsV1().DaemonSets(namespace).Get(t.Context(), "podlapse-agent", metav1.GetOptions{})
	require.NoError(t, err)
	create := func(namespace string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "agent-"}, Spec: agents.Spec.Template.Spec}
		_, err := plane.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	}
	require.NoError(t, harness.Await(t.Context(), func() error { return create(namespace) }))
	require.ErrorContains(t, create(metav1.NamespaceDefault), "insufficient quota to match these scopes")
}
