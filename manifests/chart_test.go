package manifests

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/kube"
)

const helm = "../.tools/bin/helm"

func TestValuesBecomeArguments(t *testing.T) {
	objects := renderWithEveryValue(t)

	published, err := kube.SettingsIn(new(find[corev1.ConfigMap](t, objects, "ConfigMap", kube.SettingsName)))
	require.NoError(t, err)
	webhook := find[appsv1.Deployment](t, objects, "Deployment", "podlapse-webhook").Spec.Template.Spec
	assert.Equal(t, []string{
		"webhook", "--listen=:9443", "--cert-dir=/etc/podlapse/certs", "--metrics-listen=:8080",
		"--leader-elect", "--install-namespace=ops", "--exclude-namespace=vault",
		"--default=force=true", "--default=max-finished=1000000", "--default=selector=tier in (a, b)",
		"--settings-digest=" + published.Digest(), "--owner-rules=/etc/podlapse/rules/owners.yaml", "--log-format=json", "--log-level=info",
	}, webhook.Containers[0].Args)

	reaper := find[appsv1.Deployment](t, objects, "Deployment", "podlapse-reaper").Spec.Template.Spec
	assert.Equal(t, []string{
		"reaper", "--leader-elect", "--wait-for-webhook", "--install-namespace=ops", "--exclude-namespace=vault", "--metrics-listen=:8080",
		"--max-deletes-per-second=0", "--dry-run", "--owner-rules=/etc/podlapse/rules/owners.yaml", "--log-format=json", "--log-level=info",
	}, reaper.Containers[0].Args)
}

func TestAnOwnerRuleIsMountedReadableAndValidated(t *testing.T) {
	objects := renderWithEveryValue(t)

	assert.YAMLEq(t,
		"{v: 1, owners: [{group: example.com, kind: Build, resource: builds, recorded: {when: at-once}}]}",
		find[corev1.ConfigMap](t, objects, "ConfigMap", "podlapse-owner-rules").Data["owners.yaml"])
	for _, name := range []string{"podlapse-webhook", "podlapse-reaper"} {
		assert.Contains(t, find[appsv1.Deployment](t, objects, "Deployment", name).Spec.Template.Spec.Containers[0].VolumeMounts,
			corev1.VolumeMount{Name: "owner-rules", MountPath: "/etc/podlapse/rules", ReadOnly: true})
		assert.Contains(t, find[rbacv1.ClusterRole](t, objects, "ClusterRole", name).Rules,
			rbacv1.PolicyRule{APIGroups: []string{"example.com"}, Resources: []string{"builds"}, Verbs: []string{"get", "list", "watch"}})
	}
	workloads := find[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration", "podlapse").Webhooks[1]
	assert.Contains(t, workloads.Rules, admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{"example.com"}, APIVersions: []string{"*"}, Resources: []string{"builds"}},
	})
}

func TestExcludedNamespacesAreNotStamped(t *testing.T) {
	stamp := find[admissionv1.MutatingWebhookConfiguration](t, renderWithEveryValue(t), "MutatingWebhookConfiguration", "podlapse").Webhooks[0]

	assert.Equal(t, []string{"kube-system", "ops", "vault"}, stamp.NamespaceSelector.MatchExpressions[2].Values)
}

func TestAnOwnerRuleWithoutAResourceIsRefused(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), helm, "template", "chart", "--set=ownerRules[0].kind=Build").CombinedOutput()

	require.Error(t, err)
	assert.Contains(t, string(out), "Build needs a resource")
}

func renderWithEveryValue(t *testing.T) []*unstructured.Unstructured {
	t.Helper()
	return render(t, "--values=testdata/values.yaml")
}

// find fails on a field that T does not have.
func find[T any](t *testing.T, objects []*unstructured.Unstructured, kind, name string) (typed T) {
	t.Helper()
	for _, object := range objects {
		if object.GetKind() == kind && object.GetName() == name {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
			return typed
		}
	}
	require.Failf(t, "not rendered", "%s/%s", kind, name)
	return typed
}

func TestTheChartPublishesWhatTheWebhookIsTold(t *testing.T) {
	published := find[corev1.ConfigMap](t, renderWithEveryValue(t), "ConfigMap", "podlapse-settings").Data
	assert.JSONEq(t,
		`{"defaults": ["force=true", "max-finished=1000000", "selector=tier in (a, b)"], "excludedNamespaces": ["vault"], "runs": false}`,
		published["settings.json"])
	assert.Contains(t, published["owners.yaml"], "kind: Build")

	objects := render(t, "--set=archive.enabled=true,runs.enabled=true",
		`--set-json=webhook.extraArgs=["--default=delay=1h", "--default", "min-delay=1m", "--exclude-namespace=a,b"]`)
	assert.JSONEq(t, `{"defaults": ["archive=finished", "delay=1h", "min-delay=1m"], "excludedNamespaces": ["a", "b"], "runs": true}`,
		find[corev1.ConfigMap](t, objects, "ConfigMap", "podlapse-settings").Data["settings.json"])
}

func TestOnGKENoOneIsAReaderUntilNamed(t *testing.T) {
	const gke = "--kube-version=v1.33.5-gke.1080000"
	readers := func(flags ...string) (names []string) {
		for _, object := range render(t, append(flags, "--set=archive.enabled=true")...) {
			if object.GetKind() == "RoleBinding" && strings.HasSuffix(object.GetName(), "-reader") {
				binding := find[rbacv1.RoleBinding](t, []*unstructured.Unstructured{object}, "RoleBinding", object.GetName())
				names = append(names, binding.Name+" "+binding.Subjects[0].Name)
			}
		}
		return names
	}
	assert.ElementsMatch(t, []string{"podlapse-reader system:authenticated", "podlapse-archive-reader system:authenticated"}, readers())
	assert.Empty(t, readers(gke))
	assert.Empty(t, readers("--set-json=readers=[]"))
	const devs = `--set-json=readers=[{"kind": "Group", "name": "devs"}]`
	assert.ElementsMatch(t, []string{"podlapse-reader devs", "podlapse-archive-reader devs"}, readers(gke, devs))
	assert.Equal(t, []string{"podlapse-reader devs"}, readers(devs, "--set-json=archive.readers=[]"))
}
