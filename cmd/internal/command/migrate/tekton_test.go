package migrate_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

// keepsEverything is what each printed Namespace starts from.
var keepsEverything = []string{
	"delay=never", "job-ttl=never", "max-delay=never", "max-finished=none", "max-lifetime=never", "pending-delay=never",
	"run-delay=never", "run-max-finished=none", "wait-for-owner=true",
}

func settingsOf(annotations map[string]string) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		found = append(found, strings.TrimPrefix(key, "podlapse.io/")+"="+annotations[key])
	}
	return found
}

// changesIn gives the settings by which a Namespace differs from one that keeps everything.
func changesIn(namespace *unstructured.Unstructured) string {
	changes := slices.DeleteFunc(settingsOf(namespace.GetAnnotations()), func(s string) bool { return slices.Contains(keepsEverything, s) })
	return strings.Join(changes, " ")
}

func configMap(name, namespace, key, text string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {%s: %q}}",
		name, namespace, key, text)
}

func globalConfig(text string) string {
	return configMap("tekton-pruner-default-spec", "tekton-pipelines", "global-config", text)
}

func namespaceConfig(text string) string {
	return configMap("tekton-pruner-namespace-spec", "ci", "ns-config", text)
}

func tektonConfig(spec string) string {
	return "\n---\n{apiVersion: operator.tekton.dev/v1alpha1, kind: TektonConfig, metadata: {name: config}, spec: " + spec + "}"
}

func hourlyPruner(fields string) string {
	return tektonConfig("{pruner: {schedule: '0 * * * *', " + fields + "}}")
}

func annotatedNamespace(key, value string) string {
	annotation := "operator.tekton.dev/prune." + key + ": " + value
	return "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: ci, annotations: {" + annotation + "}}}"
}

const (
	bothKinds    = "PipelineRun.tekton.dev,TaskRun.tekton.dev"
	pipelineRuns = "PipelineRun.tekton.dev"
)

func prunedByAge(kinds, delay string) string {
	return fmt.Sprintf("delay=%[2]s owners=%[1]s run-delay=%[2]s run-kinds=%[1]s strategy=OnOwnerCompletion", kinds, delay)
}

func prunedByCount(kinds string, succeeded, failed int) string {
	return fmt.Sprintf("owners=%[1]s run-delay=0s run-keep-failed=%[3]d run-keep-succeeded=%[2]d run-kinds=%[1]s strategy=%[4]s",
		kinds, succeeded, failed, "OnOwnerCompletion")
}

func TestMigrateTektonsPruners(t *testing.T) {
	const byNamespace = "{enforcedConfigLevel: namespace, ttlSecondsAfterFinished: 600}"
	for _, c := range []struct{ name, objects, want, note string }{
		{"a TTL takes runs with their pods", globalConfig("ttlSecondsAfterFinished: 300"), prunedByAge(bothKinds, "5m"), "runs.enabled"},
		{"a count keeps the pods", globalConfig("{historyLimit: 5, failedHistoryLimit: 9}"), prunedByCount(bothKinds, 5, 9),
			"set podlapse.io/delay"},
		{"a TTL comes before a count", globalConfig("{historyLimit: 5, ttlSecondsAfterFinished: 60}"),
			prunedByAge(bothKinds, "1m"), "TTL alone"},
		{"a negative TTL is off", globalConfig("ttlSecondsAfterFinished: -1"), "", "no TTL or history limit"},
		{"an unknown level is off", globalConfig("{enforcedConfigLevel: Global, historyLimit: 1}"), "", `"Global" is not`},
		{"an ns-config counts at its level", namespaceConfig("ttlSecondsAfterFinished: 60") + globalConfig(byNamespace),
			prunedByAge(bothKinds, "1m"), "runs.enabled"},
		{"an ns-config counts at no other", namespaceConfig("ttlSecondsAfterFinished: 60") + globalConfig("ttlSecondsAfterFinished: 600"),
			prunedByAge(bothKinds, "10m"), "ignores it"},
		{"an ns-config alone may not count", namespaceConfig("ttlSecondsAfterFinished: 60"), "", "pass it too"},
		{"an ns-config by another name may not count",
			configMap("draft", "ci", "ns-config", "ttlSecondsAfterFinished: 60") + globalConfig(byNamespace),
			prunedByAge(bothKinds, "10m"), "rename"},
		{"a selector's longer TTL covers all",
			namespaceConfig("taskRuns: [{name: a, ttlSecondsAfterFinished: 3600}]") + globalConfig(byNamespace),
			prunedByAge(bothKinds, "1h"), "all get the longest"},
		{"the operator runs the event pruner",
			tektonConfig("{tektonpruner: {disabled: false, global-config: {ttlSecondsAfterFinished: 60}}}"),
			prunedByAge(bothKinds, "1m"), "runs.enabled"},
		{"the operator's event pruner is off by default", tektonConfig("{tektonpruner: {global-config: {ttlSecondsAfterFinished: 60}}}"),
			"", "disabled"},
		{"keep-since gains the schedule's pause", hourlyPruner("keep-since: 60"), prunedByAge(pipelineRuns, "2h"), "plus 1h"},
		{"keep is 100 by default", hourlyPruner(""), prunedByCount(pipelineRuns, 100, 100), "it is not in the files"},
		{"a namespace has its own schedule", tektonConfig("{pruner: {keep-since: 60}}") + annotatedNamespace("schedule", "'@daily'"),
			prunedByAge(pipelineRuns, "25h"), "plus 24h"},
		{"disabled is off", hourlyPruner("disabled: true") + annotatedNamespace("schedule", "'@daily'"), "", "disabled"},
		{"skip is off", hourlyPruner("keep: 1") + annotatedNamespace("skip", "' True'"), "", "prune.skip"},
		{"a keep of 0 is off", hourlyPruner("keep: 1") + annotatedNamespace("keep", "'0'"), "", "not above 0"},
		{"a bad keep is off", hourlyPruner("keep: 1") + annotatedNamespace("keep", "few"), "", `"few" is not a whole number`},
		{"a strategy with no value is off", hourlyPruner("keep: 1") + annotatedNamespace("strategy", "keep-since"), "", "prune.strategy"},
		{"a bad schedule is off", tektonConfig("{pruner: {schedule: daily}}"), "", "never starts"},
		{"prune-per-resource has no equal", hourlyPruner("prune-per-resource: true"), "", "set it to false"},
		{"annotations alone may not count", annotatedNamespace("keep", "'3'"), "", "pass it too"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := migrated(t, c.objects, "tekton", "-n", "ci", "-")
			objects := parseObjects(t, got.Stdout)
			assert.Len(t, objects, 1)
			assert.Equal(t, c.want, changesIn(objects[0]))
			assert.Contains(t, got.Stderr, c.note)
		})
	}
}

func TestMigrateTektonPrintsEachNamespaceWithSettingsOfItsOwn(t *testing.T) {
	config := globalConfig("{ttlSecondsAfterFinished: 60, namespaces: {dev: {ttlSecondsAfterFinished: 1}, kube-x: {historyLimit: 1}}}")
	got := map[string]string{}
	for _, namespace := range parseObjects(t, migrated(t, config, "tekton", "-n", "ci", "-").Stdout) {
		got[namespace.GetName()] = changesIn(namespace)
	}
	assert.Equal(t, map[string]string{"ci": prunedByAge(bothKinds, "1m"), "dev": prunedByAge(bothKinds, "1s"), "kube-x": ""}, got)
}

func TestMigrateTektonPrintsNothingIfALevelIsInDoubt(t *testing.T) {
	project := strings.Replace(annotatedNamespace("skip", "'true'"), "Namespace", "Project", 1)
	for objects, want := range map[string]string{
		globalConfig("historyLimit: 1") + namespaceConfig("historyLimit: many"): "ns-config",
		globalConfig("historyLimit: 1") + globalConfig("historyLimit: 2"):       "has other settings than",
		hourlyPruner("keep: 1") + annotatedNamespace("skip", "true"):            `write "true"`,
		hourlyPruner("keep: 1") + project:                                       "read only from a Namespace",
		"{apiVersion: v1, kind: Namespace, metadata: {name: ci}}":               "no settings of a Tekton pruner",
	} {
		got := clitest.Podlapse(t, objects, "migrate", "tekton", "-n", "ci", "-")
		assert.Equal(t, 1, got.Code, objects)
		assert.Empty(t, got.Stdout, objects)
		assert.Contains(t, got.Stderr, want)
	}
}
