package migrate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func argoObject(kind, spec string) string {
	return "\n---\n{apiVersion: argoproj.io/v1alpha1, kind: " + kind + ", metadata: {name: w, namespace: ci}, spec: " + spec + "}"
}

func controllerConfig(key, text string) string {
	return configMap("workflow-controller-configmap", "argo", key, text)
}

// workflowSettings gives the settings of the last object that was printed, wherever they are.
func workflowSettings(t *testing.T, printed string) string {
	t.Helper()
	objects := parseObjects(t, printed)
	last := objects[len(objects)-1]
	inSpec, _, err := unstructured.NestedStringMap(last.Object, "spec", "workflowMetadata", "annotations")
	require.NoError(t, err)
	return strings.Join(settingsOf(labels.Merge(last.GetAnnotations(), inSpec)), " ")
}

// argoPods are those of a workflow from the template w, which failed at 11:30.
func argoPods() string {
	pod := func(name, phase string) string {
		return samplePod(name, "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: w}",
			"labels: {step: "+name+", workflows.argoproj.io/completed: 'true'},", "phase: "+phase)
	}
	workflow := argoObject("Workflow", `{workflowTemplateRef: {name: w}}, status: {phase: Failed, finishedAt: "2026-03-01T11:30:00Z"}`)
	return workflow + pod("ok", "Succeeded") + pod("bad", "Failed")
}

func TestMigratedPodGCDeletesWhatArgoDid(t *testing.T) {
	type times = map[string]string
	for _, c := range []struct {
		gc   string
		want times
	}{
		{"null", times{}},
		{"{strategy: OnWorkflowSuccess}", times{}},
		{"{strategy: OnPodSuccess}", times{"ok": "11:00:05Z"}},
		{"{strategy: OnPodCompletion, deleteDelayDuration: 120, labelSelector: {}}", times{"ok": "11:02", "bad": "11:02"}},
		{"{strategy: OnWorkflowCompletion, deleteDelayDuration: '60', labelSelector: {matchLabels: {step: bad}}}", times{"bad": "11:31"}},
		{"{strategy: OnPodCompletion, labelSelector: {matchExpressions: [{key: step, operator: NotIn, values: [bad, unavailable]}]}}",
			times{"ok": "11:00:05Z"}},
	} {
		got := migrated(t, argoObject("WorkflowTemplate", "{entrypoint: main, podGC: "+c.gc+"}"), "argo", "-f", "-")
		assert.Equal(t, c.want, deletionTimes(t, got.Stdout+argoPods()+samplePod("bare", "", "", "phase: Succeeded")), c.gc)
		assert.Contains(t, got.Stdout, "entrypoint: main")
		assert.NotContains(t, got.Stdout, "podGC")
		assert.Contains(t, got.Stderr, "turn podGC and ttlStrategy off")
		assert.Equal(t, got.Stdout, migrated(t, got.Stdout, "argo", "-").Stdout, "migrating twice changes nothing")
	}
}

func TestMigrateArgosTTL(t *testing.T) {
	for _, c := range []struct{ spec, want, note string }{
		{"ttlStrategy: {secondsAfterCompletion: 60}, podGC: {strategy: OnPodCompletion}",
			"delay=5s run-delay=1m strategy=OnPodCompletion", "runs.enabled"},
		{"ttlStrategy: {secondsAfterCompletion: 0, secondsAfterFailure: 3600}",
			"delay=1h run-failed-delay=1h run-succeeded-delay=0s strategy=OnOwnerCompletion", "longest"},
		{"ttlStrategy: {secondsAfterSuccess: 60, secondsAfterFailure: 3600}",
			"delay=1m run-failed-delay=never run-succeeded-delay=1m strategy=OnOwnerSuccess", "set secondsAfterCompletion to 3600"},
		{"ttlStrategy: {secondsAfterFailure: 60}", "strategy=Never", "the phase Error"},
		{"ttlStrategy: {secondsAfterCompletion: 2147483647}", "strategy=Never", "keeps it and its pods"},
		{"ttlStrategy: {secondsAfterCompletion: 60}, podGC: {strategy: OnPodSuccess}",
			"delay=5s run-delay=1m strategy=OnPodSuccess", "keeps the Workflow"},
	} {
		got := migrated(t, argoObject("Workflow", "{"+c.spec+"}"), "argo", "-")
		assert.Equal(t, c.want, workflowSettings(t, got.Stdout), c.spec)
		assert.Contains(t, got.Stderr, c.note, c.spec)
		assert.NotContains(t, got.Stdout, "ttlStrategy")
		assert.Equal(t, got.Stdout, migrated(t, got.Stdout, "argo", "-").Stdout, "migrating twice changes nothing")
	}
}

func TestMigrateArgoReadsTheControllersConfigMapInBothForms(t *testing.T) {
	const want = "delay=1h run-delay=never strategy=OnPodSuccess"
	for _, objects := range []string{
		controllerConfig("podGCDeleteDelayDuration", "1h") + argoObject("Workflow", "{podGC: {strategy: OnPodSuccess}}"),
		controllerConfig("workflowDefaults", "spec: {podGC: {strategy: OnPodSuccess, deleteDelayDuration: 1h}}") +
			argoObject("Workflow", "{}"),
		controllerConfig("config", "podGCDeleteDelayDuration: 1h\nworkflowDefaults: {spec: {podGC: {strategy: OnPodSuccess}}}") +
			argoObject("Workflow", "null"),
	} {
		got := migrated(t, objects, "argo", "-")
		assert.Equal(t, want, workflowSettings(t, got.Stdout), objects)
		assert.NotContains(t, got.Stderr, "is not in the files")
		assert.Equal(t, strings.Contains(objects, "workflowDefaults"), strings.Contains(got.Stderr, "still has a podGC"), objects)
	}
}

func TestMigrateArgoLeavesAWorkflowToArgoIfItsTemplateIsUnseen(t *testing.T) {
	workflow := argoObject("Workflow", "{workflowTemplateRef: {name: w}, podGC: {strategy: OnPodSuccess}}")
	for _, template := range []string{
		"",
		argoObject("ClusterWorkflowTemplate", "{}"),
		strings.Replace(argoObject("WorkflowTemplate", "{}"), "namespace: ci", "namespace: dev", 1),
		argoObject("WorkflowTemplate", "{workflowMetadata: {annotations: {podlapse.io/strategy: OnPodCompletion}}}"),
		argoObject("WorkflowTemplate", "{}") + argoObject("WorkflowTemplate", "{podGC: {deleteDelayDuration: 1h}}"),
	} {
		got := migrated(t, template+workflow, "argo", "-")
		assert.Equal(t, "strategy=Never", workflowSettings(t, got.Stdout), template)
		assert.Contains(t, got.Stdout, "podGC:")
		assert.Contains(t, got.Stderr, "is left to Argo")
	}
}

func TestMigrateArgoKeepsTheRestOfACronWorkflow(t *testing.T) {
	const rest = "{schedule: x, workflowSpec: {podMetadata: {annotations: {a: 'on'}}, "
	got := migrated(t, argoObject("CronWorkflow", rest+"podGC: {strategy: OnPodSuccess}}}"), "argo", "-")
	const annotations = "{podlapse.io/strategy: OnPodSuccess, podlapse.io/delay: 5s, podlapse.io/run-delay: never}"
	want := argoObject("CronWorkflow", rest+"workflowMetadata: {annotations: "+annotations+"}}}")
	assert.Equal(t, parseObjects(t, want), parseObjects(t, got.Stdout)[1:])
}

func TestMigrateArgoPrintsNothingForSettingsThatItCannotRead(t *testing.T) {
	plain := argoObject("Workflow", "{}")
	const chartValues = "\n---\n{kind: HelmRelease, metadata: {name: argo}, spec: {values: {podGCDeleteDelayDuration: 1h}}}"
	for objects, want := range map[string]string{
		argoObject("Workflow", "{podGC: {strategy: Sometimes}}"):                         `"Sometimes" is not a strategy`,
		argoObject("Workflow", "{podGC: {deleteDelayDuration: soon}}"):                   `"soon" is not a delay`,
		argoObject("Workflow", "{podGC: {labelSelector: {matchLabels: {evict: true}}}}"): `matchLabels["evict"]`,
		plain + controllerConfig("podGCDeleteDelayDuration", "one hour"):                 "podGCDeleteDelayDuration",
		plain + chartValues: "HelmRelease/argo has settings",
	} {
		got := clitest.Podlapse(t, objects, "migrate", "argo", "-")
		assert.Equal(t, 1, got.Code)
		assert.Empty(t, got.Stdout)
		assert.Contains(t, got.Stderr, want)
	}
}

func TestMigrateArgoWritesNoPodMetadata(t *testing.T) {
	for _, kind := range []string{"Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate"} {
		got := migrated(t, argoObject(kind, "{templates: []}"), "argo", "-")
		assert.Equal(t, "strategy=Never", workflowSettings(t, got.Stdout), kind)
		assert.Equal(t, kind != "Workflow", strings.Contains(got.Stdout, "workflowMetadata"), kind)
		assert.NotContains(t, got.Stdout, "podMetadata", kind)
	}
}

func TestMigrateArgoConvertsAWorkflowInASensorAndNamesWhatIsLeft(t *testing.T) {
	sensor := func(source string) string {
		return argoObject("Sensor", "{triggers: [{template: {argoWorkflow: {source: "+source+"}}}]}")
	}
	workflow := strings.TrimPrefix(argoObject("Workflow", "{podGC: {strategy: OnPodSuccess}, ttlStrategy: {}}"), "\n---\n")
	template := "\n---\n{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: t}, objects: [" + workflow + "]}"
	got := migrated(t, sensor("{resource: "+workflow+"}")+sensor("{inline: '"+workflow+"'}")+template, "argo", "-")
	assert.Contains(t, got.Stdout, "podlapse.io/strategy: OnPodSuccess")
	assert.NotContains(t, got.Stdout, "podGC")
	for _, object := range []string{"stdin:5: Sensor/w", "stdin:7: Template/t"} {
		assert.Contains(t, got.Stderr, object+" still has a podGC")
		assert.Contains(t, got.Stderr, object+" still has a ttlStrategy")
	}
	assert.NotContains(t, got.Stderr, "stdin:3")
}

func TestMigrateReportsABadFileAndGoesOn(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml":      "kind: Workflow\nkind: Workflow\n",
		"b.yaml":      argoObject("Workflow", "{}"),
		"values.yaml": "replicas: 1",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	got := clitest.Podlapse(t, "", "migrate", "argo", dir)
	assert.Equal(t, 1, got.Code)
	assert.Contains(t, got.Stdout, "kind: Workflow")
	assert.Contains(t, got.Stderr, `a.yaml:2: duplicate key "kind"`)
	for _, tool := range []string{"argo", "kube-cleanup-operator"} {
		assert.Contains(t, clitest.Podlapse(t, "", "migrate", tool, "-f", filepath.Join(dir, "values.yaml")).Stderr, `pass what "helm template"`)
	}
}
