package changes

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/reaper/archive/podstate"
)

var key = podstate.EnvKey("a key")

// saved returns what the archive would have of a pod.
func saved(t *testing.T, text string) Pod {
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), pod))
	return Pod{Pod: podstate.ManifestOf(pod), Env: key.Digest(podstate.Slim(pod))}
}

func lines(changes []Change) (all []string) {
	for _, c := range changes {
		all = append(all, strings.TrimSuffix(fmt.Sprintf("%s: %s -> %s", c.What, c.From, c.To), ":  -> "))
	}
	return all
}

func TestWhatDiffersBetweenTwoPods(t *testing.T) {
	one := func(fields string) string { return "spec: {containers: [{name: main, image: a, " + fields + "}]}" }
	pulled := func(id string) string {
		return one("") + "\nstatus: {containerStatuses: [{name: main, imageID: '" + id + "'}]}"
	}
	two := func(first, second string) string {
		return fmt.Sprintf("spec: {containers: [{name: a, env: [{name: V, value: %s}]}, {name: b, env: [{name: V, value: %s}]}]}", first, second)
	}
	for name, test := range map[string]struct {
		from, to string
		want     []string
	}{
		"nothing":           {from: one("env: [{name: A, value: x}]"), to: one("env: [{name: A, value: x}]")},
		"a moved tag":       {pulled("r/a@sha256:1"), pulled("r/a@sha256:2"), []string{"image digest of main: sha256:1 -> sha256:2"}},
		"a mirror":          {from: pulled("r/a@sha256:1"), to: pulled("mirror/a@sha256:1")},
		"an ID of no image": {from: pulled("r/a@sha256:1"), to: pulled("sha256:2")},
		"words": {
			one("command: [run], args: [a b]"), one("args: [a, b]"),
			[]string{"command of main: run -> (none)", `arguments of main: "a b" -> a b`},
		},
		"resources": {
			one("resources: {limits: {memory: 1024Mi, cpu: 1}}"), one("resources: {limits: {memory: 1Gi, cpu: 500m}, requests: {cpu: 1m}}"),
			[]string{"cpu limit of main: 1 -> 500m", "cpu request of main: (none) -> 1m"},
		},
		"env": {
			one("env: [{name: A, value: x}, {name: B}, {name: C, value: x}, {name: D, valueFrom: {secretKeyRef: {name: s1, key: k}}}]"),
			one("env: [{name: D, valueFrom: {secretKeyRef: {name: s2, key: k}}}, {name: B, value: z}, {name: A, value: z}], " +
				"envFrom: [{configMapRef: {name: c}}]"),
			[]string{
				"env A", "env B", "env C: (a value) -> (none)", "env D: key k of Secret/s1 -> key k of Secret/s2", "envFrom: (none) -> ConfigMap/c",
			},
		},
		"env of all containers": {two("x", "x"), two("z", "z"), []string{"env V"}},
		"env of one":            {two("x", "x"), two("x", "z"), []string{"env V of b"}},
		"a container and the node": {
			"spec: {nodeName: n1, containers: [{name: main, image: a}]}",
			"spec: {nodeName: n2, containers: [{name: main, image: a}], initContainers: [{name: proxy, image: p, args: [x]}]}",
			[]string{"image of proxy: (none) -> p", "node: n1 -> n2"},
		},
		"no node yet": {from: "spec: {nodeName: n1}", to: "spec: {}"},
		"its own name": {
			from: "metadata: {name: run-7-bcdfg}\n" + one("args: [--id=run-7-bcdfg]"),
			to:   "metadata: {name: run-8-hjklm}\n" + one("args: [--id=run-8-hjklm]"),
		},
	} {
		comparison := OfPods(saved(t, test.from), saved(t, test.to))
		assert.Equal(t, test.want, lines(comparison.Changes), name)
		assert.False(t, comparison.EnvUnknown, name)
	}
}

func TestValuesWithNoDigestAreNeitherTheSameNorChanged(t *testing.T) {
	const text = "spec: {containers: [{name: main, env: [{name: A, value: x}]}]}"
	later := saved(t, text)
	live := &corev1.Pod{}
	require.NoError(t, yaml.Unmarshal([]byte(text), live))
	assert.Equal(t, later.Env, key.Digest(live), "a pod has the same digests whole and slim")
	for name, earlier := range map[string]Pod{
		"an import":                  {Pod: later.Pod},
		"an earlier release's agent": {Pod: later.Pod, Env: key.Digest(later.Pod)},
		"another install":            {Pod: later.Pod, Env: podstate.EnvKey("another").Digest(live)},
	} {
		assert.Equal(t, Comparison{EnvUnknown: true}, OfPods(earlier, later), name)
	}
}

func TestWhatAnEngineMakesAnewIsNoChange(t *testing.T) {
	tekton := func(random, script, argument string) Pod {
		return saved(t, fmt.Sprintf(`
metadata: {labels: {tekton.dev/taskRun: t}}
spec:
  initContainers:
  - {name: prepare, args: [%[1]s]}
  - {name: place-scripts, args: [-c, "scriptfile=/tekton/scripts/script-0-%[1]s %[2]s"]}
  containers:
  - name: step-test
    command: [/tekton/bin/entrypoint]
    args: [-wait_file, %[1]s, -entrypoint, /tekton/scripts/script-0-%[1]s, --, %[3]s]`, random, script, argument))
	}
	argo := func(random, command string) Pod {
		return saved(t, fmt.Sprintf(`
metadata: {labels: {workflows.argoproj.io/workflow: w}}
spec:
  containers:
  - {name: wait, args: [%[1]s], env: [{name: ARGO_NODE_ID, value: %[1]s}]}
  - name: main
    command: [/var/run/argo/argoexec, emissary, --loglevel, %[1]s, --, %[2]s]
    env: [{name: ARGO_NODE_ID, value: %[1]s}]`, random, command))
	}
	assert.Empty(t, OfPods(tekton("bcdfg", "s", "a"), tekton("hjklm", "s", "a")))
	assert.Equal(t, []string{"arguments of step-test: a -> b", "a step's script"},
		lines(OfPods(tekton("bcdfg", "s", "a"), tekton("hjklm", "t", "b")).Changes))
	assert.Empty(t, OfPods(argo("first", "make"), argo("second", "make")))
	assert.Equal(t, []string{"command of main: make -> just"}, lines(OfPods(argo("first", "make"), argo("second", "just")).Changes))
}

func TestWhatDiffersBetweenTwoRuns(t *testing.T) {
	manifest := func(text string) []byte {
		encoded, err := yaml.YAMLToJSON([]byte("kind: Run\n" + text))
		require.NoError(t, err)
		return encoded
	}
	tekton := manifest("spec: {params: [{name: rev, value: a}, {name: os, value: [mac]}, {name: same, value: s}]}")
	assert.Equal(t, []string{`parameter os: ["mac"] -> (none)`, `parameter rev: a -> ""`},
		lines(OfRuns(tekton, manifest("spec: {params: [{name: same, value: s}, {name: rev, value: ''}]}"))))
	const defaults = "status: {storedWorkflowTemplateSpec: {arguments: {parameters: [{name: rev, value: main}]}}}\n"
	assert.Equal(t, []string{"parameter rev: main -> fix"},
		lines(OfRuns(manifest(defaults), manifest(defaults+"spec: {arguments: {parameters: [{name: rev, value: fix}]}}"))))
	assert.Empty(t, OfRuns([]byte("{}"), tekton), "a tombstone has no manifest")
	assert.Empty(t, OfRuns(manifest("spec: {arguments: [a]}"), manifest("spec: {arguments: [b]}")))
}

func TestAWorkflowsScripts(t *testing.T) {
	workflow := func(own, borrowed, more string) []byte {
		return fmt.Appendf(nil, `{"kind": "Workflow",
			"spec": {"templates": [{"name": "dag"}, {"name": "load", "script": {"source": %q}}]},
			"status": {"storedTemplates": {%s "namespaced/shared/check": {"name": "check", "script": {"source": %q}}}}}`, own, more, borrowed)
	}
	const later = `"namespaced/shared/publish": {"name": "publish", "script": {"source": "c"}},`
	assert.Empty(t, OfRuns(workflow("a", "b", later), workflow("a", "b", "")))
	assert.Equal(t, []Change{{What: "script of load"}}, OfRuns(workflow("a", "b", ""), workflow("A", "b", "")))
	assert.Equal(t, []Change{{What: "script of check"}}, OfRuns(workflow("a", "b", later), workflow("a", "B", "")))
}

func TestALongValueShowsWhereItDiffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 2000, -1)
		start, end := text.Draw(t, "start"), text.Draw(t, "end")
		var changes list
		changes.add("arguments", start+"é"+end, start+"è"+end)
		change := changes[0]
		require.NotEqual(t, change.From, change.To)
		require.LessOrEqual(t, utf8.RuneCountInString(change.From), maxValue+len("... "))
		encoded, err := json.Marshal(change)
		require.NoError(t, err)
		var decoded Change
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		require.Equal(t, change, decoded)
	})
}
