package manifests

import (
	"encoding/base64"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func render(t *testing.T, flags ...string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := decode(output(t, helm, append([]string{"template", "podlapse", "chart", "--namespace=ops"}, flags...)...))
	require.NoError(t, err)
	return objects
}

func TestTheGoRuntimeGetsMostOfTheMemoryLimit(t *testing.T) {
	for values, want := range map[string]string{
		"reaper.resources.limits.memory=1.5Gi":                            "1382MiB",
		"reaper.resources.limits.memory=500M":                             "429MiB",
		"reaper.resources.limits.memory=1073741824":                       "921MiB",
		"reaper.extraEnv[0].name=GOMEMLIMIT,reaper.extraEnv[0].value=off": "off",
	} {
		pod := find[appsv1.Deployment](t, render(t, "--set="+values), "Deployment", "podlapse-reaper").Spec.Template.Spec
		assert.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: want}}, pod.Containers[0].Env, values)
	}
}

func TestLabelsCannotChangeASelector(t *testing.T) {
	objects := render(t, `--set=commonLabels.team=ci,webhook.podLabels.tier=ops,commonLabels.app\.kubernetes\.io/name=other`)
	spec := find[appsv1.Deployment](t, objects, "Deployment", "podlapse-webhook").Spec

	assert.Equal(t, map[string]string{"app.kubernetes.io/name": "podlapse", "app.kubernetes.io/component": "webhook"}, spec.Selector.MatchLabels)
	assert.Subset(t, spec.Template.Labels, spec.Selector.MatchLabels)
	assert.Subset(t, spec.Template.Labels, map[string]string{"team": "ci", "tier": "ops"})
}

func TestTheCABundleMayBePEMOrBase64(t *testing.T) {
	const pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	for _, value := range []string{pem, base64.StdEncoding.EncodeToString([]byte(pem))} {
		objects := render(t, "--set=certificates.certManager=false", "--set-literal=certificates.caBundle="+value)
		config := find[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration", "podlapse")
		assert.Empty(t, config.Annotations)
		assert.Equal(t, pem, string(config.Webhooks[0].ClientConfig.CABundle))
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, message := range map[string]string{
		"webhook.replica=3":                   "replica",
		"defaults.dealy=1h":                   "dealy",
		"log.level=loud":                      "level",
		"webhook.port=8080":                   "are the same",
		"reaper.resources.limits.memory=256m": "not an amount of memory",
		"certificates.certManager=false":      "--set-file certificates.caBundle=ca.crt",
	} {
		out, err := exec.CommandContext(t.Context(), helm, "template", "chart", "--set="+values).CombinedOutput()
		require.Error(t, err, values)
		assert.Contains(t, string(out), message)
	}
}
