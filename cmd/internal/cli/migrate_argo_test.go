package cli

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func argoObject(kind, spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: " + kind + ", metadata: {name: w, namespace: ci}, spec: " + spec + "}"
}

// argoPods are those of a workflow that failed at 11:30, with its podMetadata copied as Argo does.
func argoPods(t *testing.T, template string) string {
	t.Helper()
	var object struct {
		Spec struct {
			PodMetadata struct{ Annotations map[string]string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(template), &object))
	annotations, err := json.Marshal(object.Spec.PodMetadata.Annotations)
	require.NoError(t, err)
	pod := func(name, phase string) string {
		return samplePod(name, "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: w}",
			"labels: {step: "+name+"}, annotations: "+string(annotations)+",", "phase: "+phase)
	}
	return argoObject("Workflow", `{}, status: {phase: Failed, finishedAt: "2026-03-01T11:30:00Z"}`) + pod("ok", "Succeeded") + pod("bad", "Failed")
}

func TestMigratedPodGCDeletesWhatArgoDid(t *testing.T) {
	for gc, want := range map[string]map[string]string{
		"null":                          {},
		"{strategy: OnWorkflowSuccess}": {},
		"{strategy: OnPodSuccess}":      {"ok": "11:00:05Z"},
		"{strategy: OnPodCompletion, deleteDelayDuration: 120, labelSelector: {}}":                                                   {"ok": "11:02", "bad": "11:02"},
		"{strategy: OnWorkflowCompletion, deleteDelayDuration: '60', labelSelector: {matchLabels: {step: bad}}}":                     {"bad": "11:31"},
		"{strategy: OnPodCompletion, labelSelector: {matchExpressions: [{key: step, operator: NotIn, values: [bad, unavailable]}]}}": {"ok": "11:00:05Z"},
	} {
		got := migrated(t, argoObject("WorkflowTemplate", "{entrypoint: main, podGC: "+gc+"}"), "argo", "-f", "-")
		assert.Equal(t, want, deletionTimes(t, argoPods(t, got.stdout)), gc)
		assert.Contains(t, got.stdout, "entrypoint: main")
		assert.NotContains(t, got.stdout, "podGC")
		assert.Contains(t, got.stderr, "turn podGC off")
		assert.Equal(t, got.stdout, migrated(t, got.stdout, "argo", "-").stdout, "migrating twice changes nothing")
	}
}

func TestMigrateArgoKeepsTheRestOfACronWorkflow(t *testing.T) {
	got := migrated(t, argoObject("CronWorkflow", "{schedule: x, workflowSpec: {podGC: {strategy: OnPodSuccess}, podMetadata: {annotations: {a: 'on'}}}}"), "argo", "-")
	assert.YAMLEq(t, argoObject("CronWorkflow",
		"{schedule: x, workflowSpec: {podMetadata: {annotations: {a: 'on', podlapse.io/strategy: OnPodSuccess, podlapse.io/delay: 5s}}}}"), got.stdout)
}

func TestMigrateArgoDoesNotOverrideAReferencedTemplate(t *testing.T) {
	got := migrated(t, argoObject("Workflow", "{workflowTemplateRef: {name: t}, podGC: {strategy: OnPodSuccess}}"), "argo", "-")
	assert.Contains(t, got.stdout, "podlapse.io/strategy: OnPodSuccess")
	assert.NotContains(t, got.stdout, "podlapse.io/delay")
}

func TestMigrateArgoPrintsNothingForABadPodGC(t *testing.T) {
	for gc, want := range map[string]string{
		"{strategy: Sometimes}":                         `"Sometimes" is not a strategy`,
		"{deleteDelayDuration: soon}":                   `"soon" is not a delay`,
		"{labelSelector: {matchLabels: {evict: true}}}": `matchLabels["evict"]`,
	} {
		got := podlapse(t, argoObject("Workflow", "{podGC: "+gc+"}"), "migrate", "argo", "-")
		assert.Equal(t, exitFailure, got.code)
		assert.Empty(t, got.stdout)
		assert.Contains(t, got.stderr, want)
	}
}
