package diagnose

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// flow makes a Workflow w that has failed. Each node is "NAME TYPE PHASE BOUNDARY TEMPLATE", and they end in their order.
func flow(t *testing.T, templates string, nodes ...string) scene {
	text := "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: w}, "
	text += "spec: {templates: " + templates + "}, status: {phase: Failed, nodes: {"
	for i, n := range nodes {
		f := strings.Fields(n)
		text += fmt.Sprintf(`%[1]q: {id: %[1]q, name: %[1]q, type: %s, phase: %s, boundaryID: %q, templateName: %s, `, f[0], f[1], f[2], f[3],
			f[4])
		text += fmt.Sprintf(`message: "main: Error (exit code %d)", finishedAt: "2026-03-01T12:00:%02[1]dZ"},`, i+1)
	}
	return parse(t, text+"}}}")
}

func TestWhichNodeOfAWorkflowIsToBlame(t *testing.T) {
	for name, c := range map[string]struct {
		templates string
		nodes     []string
		want      string
	}{
		"not one in a DAG whose failure is tolerated": {
			`[{name: main, dag: {tasks: [{name: extra, continueOn: {failed: true}}]}}]`,
			[]string{"w.extra.scan Pod Failed w.extra t", "w.core.test Pod Failed w.core t", "w.extra DAG Failed w in", "w.core DAG Failed w in",
				"w DAG Failed - main"},
			"task core.test: exited with 2",
		},
		"not a tolerated step beside it": {
			`[{name: main, steps: [[{name: scan, continueOn: {failed: true}}, {name: test}]]}]`,
			[]string{"w[0].scan Pod Failed w t", "w[0].test Pod Failed w t", "w[0] StepGroup Failed w t", "w Steps Failed - main"},
			"task test: exited with 2",
		},
		"not a step whose group passed": {
			`[]`,
			[]string{"w[0].scan Pod Failed w t", "w[1].test Pod Failed w t", "w[0] StepGroup Succeeded w t", "w Steps Failed - main"},
			"task test: exited with 2",
		},
		"not a tolerated item of a loop": {
			`[{name: main, dag: {tasks: [{name: scan, continueOn: {failed: true}}]}}]`,
			[]string{"w.scan(0:a.b) Pod Failed w t", "w.test(1:mac) Pod Failed w t", "w DAG Failed - main"},
			"task test(1:mac): exited with 2",
		},
		"an error where only a failure is tolerated": {
			`[{name: main, dag: {tasks: [{name: scan, continueOn: {failed: true}}]}}]`,
			[]string{"w.scan Pod Error w t", "w DAG Failed - main"},
			"task scan: exited with 1",
		},
		"not one whose failure another task waits for": {
			`[{name: main, dag: {tasks: [{name: next, depends: "(probe.Succeeded || probe.Failed)"}]}}]`,
			[]string{"w.probe Pod Failed w t", "w.next Pod Failed w t", "w DAG Failed - main"},
			"task next: exited with 2",
		},
		"the last attempt of a whole DAG": {
			`[]`,
			[]string{"w(0).b Pod Failed w(0) t", "w(1).a Pod Failed w(1) t", "w(0) DAG Failed - m", "w(1) DAG Failed - m", "w Retry Failed - m"},
			"task a: exited with 2",
		},
		"an exit handler's step, if nothing else failed": {
			`[]`,
			[]string{"w.onExit[0].notify Pod Failed w.onExit t", "w.onExit Steps Failed - bye", "w DAG Succeeded - main"},
			"task onExit.notify: exited with 1",
		},
		"not a tolerated step of an exit handler": {
			`[{name: bye, steps: [[{name: tidy, continueOn: {failed: true}}], [{name: notify}]]}]`,
			[]string{"w.onExit[0].tidy Pod Failed w.onExit t", "w.onExit[1].notify Pod Failed w.onExit t", "w.onExit Steps Failed - bye"},
			"task onExit.notify: exited with 2",
		},
		"a task's hook, in a DAG that passed": {
			`[]`,
			[]string{"w.test.hooks.exit Pod Failed w t", "w DAG Succeeded - main"},
			"task test.hooks.exit: exited with 1",
		},
		"not a hook that failed first": {
			`[]`,
			[]string{"w.hooks.running Pod Failed - t", "w.test Pod Failed w t", "w DAG Failed - main"},
			"task test: exited with 2",
		},
		"none, in nodes that are in each other": {
			`[]`, []string{"a DAG Failed b t", "b DAG Failed a t"}, "it failed, and its status does not say why",
		},
	} {
		assert.Equal(t, c.want, flow(t, c.templates, c.nodes...).diagnose().Cause, name)
	}
}

func TestANodesMessageKeepsItsReason(t *testing.T) {
	s := flow(t, `[]`, "w.pack Pod Error w t", "w DAG Failed - main")
	const message = "wait: Error (exit code 64): no bucket"
	require.NoError(t, unstructured.SetNestedField(s[0].Object, message, "status", "nodes", "w.pack", "message"))
	assert.Equal(t, "task pack: container wait exited with 64: no bucket", s.diagnose().Cause)
}

// timedOutAt gives a flow a deadline, at which the named nodes and the Workflow end. The others have ended long before.
func timedOutAt(t *testing.T, s scene, nodes ...string) scene {
	require.NoError(t, unstructured.SetNestedField(s[0].Object, int64(600), "spec", "activeDeadlineSeconds"))
	require.NoError(t, unstructured.SetNestedField(s[0].Object, "2026-03-01T12:00:00Z", "status", "startedAt"))
	for _, name := range append(nodes, "w") {
		require.NoError(t, unstructured.SetNestedField(s[0].Object, "2026-03-01T12:10:00Z", "status", "nodes", name, "finishedAt"))
	}
	return s
}

func TestAWorkflowsDeadlineIsBlamedOnWhatStillRan(t *testing.T) {
	for _, templates := range []string{`[]`, `[{name: main, dag: {tasks: [{name: b, continueOn: {failed: true}}]}}]`} {
		s := timedOutAt(t, flow(t, templates, "w.a Pod Failed w t", "w.b Pod Failed w t", "w DAG Failed - main"), "w.b")
		require.NoError(t, unstructured.SetNestedField(s[0].Object, "Step exceeded its deadline", "status", "nodes", "w.a", "message"))
		assert.Equal(t, "b", s.diagnose().Culprit.Task, templates)
	}
}

func TestAStepThatCouldNotStartIsBlamedForADeadlineOnlyIfItHeldTheWorkflowUp(t *testing.T) {
	const (
		continues = `[{name: main, dag: {tasks: [{name: a, continueOn: {failed: true}}]}}]`
		expects   = `[{name: main, dag: {tasks: [{name: a}, {name: b, depends: a.Failed}]}}]`
	)
	for name, c := range map[string]struct {
		templates, stuck string
		others, cutShort []string
		want             string
	}{
		"tolerated long before":    {continues, "w.a", nil, []string{"w.b"}, "b"},
		"expected long before":     {expects, "w.a", nil, []string{"w.b"}, "b"},
		"an item, long before":     {continues, "w.a(0:secret)", nil, []string{"w.b"}, "b"},
		"stuck until the deadline": {continues, "w.a", nil, []string{"w.b", "w.a"}, "a"},
		"stuck after another item": {continues, "w.a(1:y)", []string{"w.a(0:x) Pod Failed w t"}, []string{"w.0", "w.a(1:y)"}, "a(1:y)"},
		"not tolerated":            {`[]`, "w.a", nil, []string{"w.b"}, "a"},
	} {
		nodes := slices.Concat(c.others, []string{c.cutShort[0] + " Pod Failed w t", c.stuck + " Pod Failed w t", "w DAG Failed - main"})
		s := timedOutAt(t, flow(t, c.templates, nodes...), c.cutShort...)
		pod := podIn(stamp.Ref{Kind: kindOf(s[0]), Name: "w"}, "w-t-"+c.stuck+" 0 1 waited")
		pod.Labels = map[string]string{workflowLabel: "w"}
		pod.Task = c.stuck
		run := s.run([]*archive.Record{pod})
		assert.Equal(t, c.want, run.Culprit.Task, name)
		assert.NotContains(t, run.Reported.Tolerated, "secret", "a tombstone keeps it")
	}
}

func TestCompressedNodesAreRead(t *testing.T) {
	s := load(t, "argo-on-exit.yaml").without("Pod")
	want := s.diagnose()
	nodes, _, err := unstructured.NestedMap(s[0].Object, "status", "nodes")
	require.NoError(t, err)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	require.NoError(t, errors.Join(json.NewEncoder(compressor).Encode(nodes), compressor.Close()))
	unstructured.RemoveNestedField(s[0].Object, "status", "nodes")
	require.NoError(t,
		unstructured.SetNestedField(s[0].Object, base64.StdEncoding.EncodeToString(packed.Bytes()), "status", "compressedNodes"))
	assert.Equal(t, want, s.diagnose())
	assert.Equal(t, "task test: exited with 3", want.Cause)

	require.NoError(t, unstructured.SetNestedField(s[0].Object, "not base64", "status", "compressedNodes"))
	assert.Nil(t, s.diagnose().Culprit)
}
