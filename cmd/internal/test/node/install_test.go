//go:build node

package node

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
)

func TestInstallYAML(t *testing.T) {
	require.NoError(t, cluster.InstallCRDs(t.Context(),
		controlplane.CRD("cert-manager.io", "v1", "Issuer", "issuers"), controlplane.CRD("cert-manager.io", "v1", "Certificate", "certificates")))
	t.Cleanup(func() { typed(t, "kubectl delete crd issuers.cert-manager.io certificates.cert-manager.io") })
	removeAfterwards(t)
	typed(t, documented(t, "docs/install.md", "sed "))
	injectCA(t, newCertificate(t, 30*24*time.Hour).CA)
	awaitHealthy(t)
	reapsAJob(t, space(t, "true").Name)
	typed(t, "kubectl delete -f manifests/install.yaml")
}

func TestTheREADMEsInstall(t *testing.T) {
	removeAfterwards(t)
	restrictedNamespace(t)
	typed(t, documented(t, "README.md", "helm install"))
	awaitHealthy(t)

	t.Run("reaps a Job's pod", func(t *testing.T) {
		typed(t, "kubectl create namespace ci")
		defer typed(t, "kubectl delete namespace ci --wait=false")
		typed(t, documented(t, "README.md", "kubectl label namespace ci"))
		typed(t, documented(t, "docs/settings.md", "kubectl annotate namespace ci"))
		reapsAJob(t, "ci")
	})

	t.Run("backfills", func(t *testing.T) {
		s := space(t, "", "delay=1s")
		awaitPod(t, s, s.Create(taskPod(s.Name, "earlier", "exit=0")).Name, finished)
		s.Enable("true")
		awaitEmpty(t, s.Name)
	})

	t.Run("keeps a CronJob's held pod past its history limit", testHeldPod)

	t.Run("picks up a renewed certificate", func(t *testing.T) {
		const expiry = "podlapse_certificate_expiry_timestamp_seconds"
		before := metricOf(t, podsOf(t, "webhook")[0], expiry)
		typed(t, documented(t, "docs/install.md",
			"helm upgrade podlapse manifests/chart -n podlapse-system --reset-then-reuse-values --set certificates.renewal"))
		for _, pod := range podsOf(t, "webhook") {
			await(t, func() error {
				if metricOf(t, pod, expiry) == before {
					return errors.New(pod.Name + " still serves the old one")
				}
				return nil
			})
		}
		reapsAJob(t, space(t, "true").Name)
	})

	t.Run("endings", testEndings)
	t.Run("a kubelet's restart does not move a finish", testKubeletRestart)

	t.Run("has never restarted", func(t *testing.T) {
		for _, pod := range slices.Concat(podsOf(t, "webhook"), podsOf(t, "reaper")) {
			assert.Zero(t, pod.Status.ContainerStatuses[0].RestartCount, pod.Name)
		}
	})

	t.Run("leaves pods working once uninstalled", func(t *testing.T) {
		s := space(t, "true")
		stamped := s.Create(taskPod(s.Name, "stamped"))
		s.Stamp(stamped)
		typed(t, documented(t, "docs/install.md", "helm uninstall"))
		awaitPod(t, s, s.Create(taskPod(s.Name, "later", "exit=0")).Name, finished)
		s.Must(s.Annotate(stamped, "delay=1h"))
		typed(t, "kubectl delete pods --all -n "+s.Name)
	})
}

func metricOf(t *testing.T, pod corev1.Pod, name string) float64 {
	text, err := cluster.Client.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "8080", "/metrics", nil).DoRaw(t.Context())
	require.NoError(t, err)
	found := regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindSubmatch(text)
	require.NotNil(t, found, name)
	value, err := strconv.ParseFloat(string(found[1]), 64)
	require.NoError(t, err)
	return value
}
