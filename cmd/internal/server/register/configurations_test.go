package register_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"podlapse.io/podlapse/cmd/internal/server/register"
	"podlapse.io/podlapse/reaper/owners"
)

func TestEveryEntryCallsItsPathUnderTheURL(t *testing.T) {
	const url = "https://127.0.0.1:9443"
	ca := []byte("a CA")
	mutating, validating, err := register.Configurations(url+"/", ca)
	require.NoError(t, err)

	got := map[string]admissionregistrationv1.WebhookClientConfig{}
	for _, entry := range mutating.Webhooks {
		got[entry.Name] = entry.ClientConfig
	}
	for _, entry := range validating.Webhooks {
		got[entry.Name] = entry.ClientConfig
	}
	at := func(path string) admissionregistrationv1.WebhookClientConfig {
		return admissionregistrationv1.WebhookClientConfig{URL: new(url + path), CABundle: ca}
	}
	assert.Equal(t, map[string]admissionregistrationv1.WebhookClientConfig{
		"hold.podlapse.io":                at("/hold"),
		"refresh.podlapse.io":             at("/refresh"),
		"refresh-run.podlapse.io":         at("/refresh"),
		"stamp-run.podlapse.io":           at("/stamp-run"),
		"unstamp-run.podlapse.io":         at("/unstamp-run"),
		"forged-run.podlapse.io":          at("/restamp-run"),
		"restamp-run.podlapse.io":         at("/restamp-run"),
		"stamp.podlapse.io":               at("/stamp"),
		"unstamp.podlapse.io":             at("/unstamp"),
		"unstamp-excluded.podlapse.io":    at("/unstamp"),
		"restamp.podlapse.io":             at("/restamp"),
		"restamp-status.podlapse.io":      at("/restamp"),
		"job-ttl.podlapse.io":             at("/job-ttl"),
		"validate-namespaces.podlapse.io": at("/validate"),
		"validate-workloads.podlapse.io":  at("/validate"),
		"validate-hold.podlapse.io":       at("/validate"),
	}, got)
	assert.Equal(t, metav1.ObjectMeta{Name: "podlapse"}, mutating.ObjectMeta)
	assert.Equal(t, metav1.ObjectMeta{Name: "podlapse"}, validating.ObjectMeta)
}

func TestTheEntriesForRunsMatchNothingUntilTheyGetTheChartsRules(t *testing.T) {
	const root = "../../../../"
	helm := exec.CommandContext(t.Context(), root+".tools/bin/helm", "template", root+"manifests/chart",
		"--set", "runs.enabled=true", "-s", "templates/mutating-webhooks.yaml")
	rendered, err := helm.Output()
	require.NoError(t, err)
	var want admissionregistrationv1.MutatingWebhookConfiguration
	require.NoError(t, yaml.Unmarshal(rendered, &want))

	got, _, err := register.Configurations("https://127.0.0.1:9443", nil)
	require.NoError(t, err)
	for _, entry := range got.Webhooks {
		assert.Equal(t, strings.Contains(entry.Name, "-run."), len(entry.Rules) == 0, entry.Name)
	}
	register.AddRuns(got, owners.Builtin())
	require.Len(t, got.Webhooks, len(want.Webhooks))
	for i, entry := range want.Webhooks {
		for _, rule := range entry.Rules {
			slices.Sort(rule.Resources)
		}
		assert.Equal(t, entry.Rules, got.Webhooks[i].Rules, entry.Name)
	}
}
