package lint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func TestLintFindings(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  annotations:\n"
	for name, c := range map[string]struct {
		input string
		code  int
		want  []string
	}{
		"a bad setting on a pod is an error at its line": {input: pod + "    podlapse.io/stratgy: Never\n", code: 1,
			want: []string{"stdin:6: error: Pod/p: podlapse.io/stratgy is not a setting"}},
		"an unquoted value hides no other finding": {input: pod + "    scrape: true\n    podlapse.io/delay: soon\n", code: 1,
			want: []string{`stdin:6: error: Pod/p: metadata.annotations["scrape"]: true is a boolean`, "stdin:7: error: Pod/p: podlapse.io/delay"}},
		"the opt-in label needs quotes": {input: "{apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {podlapse.io/enabled: true}}}", code: 1,
			want: []string{`["podlapse.io/enabled"]`, `write "true"`}},
		"templates are checked": {input: "{apiVersion: batch/v1, kind: Job, spec: {template: {metadata: {labels: {size: 300}}}}}", code: 1,
			want: []string{`spec.template.metadata.labels["size"]: 300 is a number`}},
		"a CronWorkflow's pods are checked": {input: "{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, spec: {workflowSpec: {podMetadata: {annotations: {podlapse.io/delay: soon}}}}}", code: 1,
			want: []string{"spec.workflowSpec.podMetadata: podlapse.io/delay"}},
		"a later namespace's limits apply": {input: pod + "    podlapse.io/delay: 1s\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {podlapse.io/min-delay: 1h}}}", code: 0,
			want: []string{"warning: Pod/p", "min-delay"}},
		"our keys on a ConfigMap get a warning": {input: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {podlapse.io/delay: 1h}}}", code: 0,
			want: []string{"warning: ConfigMap/c", "owns no pods"}},
		"an object with no kind hides no other": {input: "a: b\n---\n" + pod + "    podlapse.io/delay: soon\n", code: 1,
			want: []string{"stdin:1: error: the object has no kind", "stdin:8: error"}},
		"control characters are escaped": {input: pod + `    "podlapse.io/\e[2J": x`, code: 1, want: []string{`\x1b[2J`}},
	} {
		t.Run(name, func(t *testing.T) {
			got := clitest.Podlapse(t, c.input, "lint", "-f", "-")
			assert.Equal(t, c.code, got.Code, got.Stderr)
			for _, want := range c.want {
				assert.Contains(t, got.Stdout, want)
			}
			assert.NotContains(t, got.Stdout, "\x1b")
			assert.Equal(t, 1, clitest.Podlapse(t, c.input, "lint", "--strict", "-").Code)
		})
	}
}

func TestLintLeavesUnrelatedKindsAlone(t *testing.T) {
	got := clitest.Podlapse(t, "{apiVersion: v1, kind: Service, metadata: {annotations: {scrape: true}}}", "lint", "--strict", "-")
	assert.Equal(t, clitest.Result{Stderr: "Checked 1 object: 0 errors, 0 warnings.\n"}, got)
}

func TestLintGoesOnPastABadFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.yaml", []byte("kind: [\n"), 0o600))
	require.NoError(t, os.WriteFile("b.yaml", []byte("apiVersion: v1\nkind: Pod\nmetadata: {annotations: {podlapse.io/delay: x}}"), 0o600))
	got := clitest.Podlapse(t, "", "lint", "-o", "json", "absent.yaml", ".")
	assert.Equal(t, 1, got.Code)
	for _, want := range []string{`"file": "absent.yaml"`, `"file": "a.yaml"`, `"file": "b.yaml"`, `"line": 3`, `"severity": "error"`} {
		assert.Contains(t, got.Stdout, want)
	}
}

func TestEveryRecipeIsCleanAndDocumented(t *testing.T) {
	const folder = "../../../../manifests/examples"
	got := clitest.Podlapse(t, "", "lint", "--strict", "-f", folder)
	assert.Zero(t, got.Code, got.Stdout)
	page, err := os.ReadFile("../../../../docs/recipes.md")
	require.NoError(t, err)
	recipes, err := filepath.Glob(folder + "/*.yaml")
	require.NoError(t, err)
	for _, recipe := range recipes {
		assert.Contains(t, string(page), "examples/"+filepath.Base(recipe))
	}
}

func TestLintReportsTheFirstFewOfManyUnknownKeys(t *testing.T) {
	var keys strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&keys, "    podlapse.io/key-%d: a\n", i)
	}
	got := clitest.Podlapse(t, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ci\n  annotations:\n"+keys.String(), "lint", "-f", "-")
	assert.Equal(t, 1, got.Code)
	assert.Less(t, strings.Count(got.Stdout, "\n"), 30)
}
