package manifests

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const outOfStep = `out of step; run "make manifests"`

func TestInstallYAMLIsWhatTheChartRenders(t *testing.T) {
	// go test keeps a cached result until a file that this process opened
	// changes, and does not see what Helm opens.
	require.NoError(t, os.CopyFS(t.TempDir(), os.DirFS("chart")))

	assert.Equal(t, string(output(t, "../.ci/render-install")), string(install), outOfStep)
}

func TestTheChartsOwnerTableIsTheReapers(t *testing.T) {
	source, err := os.ReadFile("../reaper/owners/table.yaml")
	require.NoError(t, err)
	copied, err := os.ReadFile("chart/files/owners.yaml")
	require.NoError(t, err)

	assert.Equal(t, string(source), string(copied), outOfStep)
}

func TestTheNamespaceComesFirstAndHoldsEverything(t *testing.T) {
	objects, err := Objects()
	require.NoError(t, err)

	assert.Equal(t, "Namespace", objects[0].GetKind())
	assert.Equal(t, "podlapse-system", objects[0].GetName())
	for _, object := range objects {
		assert.Contains(t, []string{"", "podlapse-system"}, object.GetNamespace(), object.GetName())
	}
}

func output(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "if Helm is missing, run \"make tools\"\n%s", &stderr)
	return out
}
