package migrate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func parseObjects(t *testing.T, text string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(text, "\n---\n") {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), &object.Object))
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

func joinObjects(t *testing.T, objects ...any) string {
	t.Helper()
	var text strings.Builder
	for _, object := range objects {
		document, err := json.Marshal(object)
		require.NoError(t, err)
		text.WriteString("\n---\n" + string(document))
	}
	return text.String()
}

// withAnnotationsOf merges each printed object's annotations into its original.
func withAnnotationsOf(t *testing.T, printed, originals string) string {
	t.Helper()
	annotations := map[string]map[string]string{}
	for _, object := range parseObjects(t, printed) {
		annotations[object.GetKind()+"/"+object.GetName()] = object.GetAnnotations()
	}
	var merged []any
	for _, object := range parseObjects(t, originals) {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), annotations[object.GetKind()+"/"+object.GetName()]))
		merged = append(merged, object.Object)
	}
	return joinObjects(t, merged...)
}

// verdicts plans pods or, with --runs, runs, and gives each item by its name.
func verdicts(t *testing.T, objects string, args ...string) map[string]clitest.PlanItem {
	t.Helper()
	got := clitest.Podlapse(t, objects, append([]string{"plan", "-A", "-f", "-", "--resolve", "-o", "json", clitest.NowFlag}, args...)...)
	require.Zero(t, got.Code, got.Stderr)
	var list struct{ Items []clitest.PlanItem }
	require.NoError(t, json.Unmarshal([]byte(got.Stdout), &list))
	items := map[string]clitest.PlanItem{}
	for _, item := range list.Items {
		items[item.Name] = item
	}
	return items
}

func TestConfigurationsThatMisledMigrate(t *testing.T) {
	var expected struct {
		Now   string
		Cases map[string]struct {
			Migrate, NoteNames string
			Objects            map[string]struct{ Delete bool }
		}
	}
	text, err := os.ReadFile("testdata/cases/expected.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &expected))
	paths, err := filepath.Glob("testdata/cases/*.yaml")
	require.NoError(t, err)
	require.Len(t, paths, len(expected.Cases))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := expected.Cases[filepath.Base(path)]
			args := []string{want.Migrate, "-f", path}
			if want.Migrate == "tekton" {
				args = append(args, "-n", "ci")
			}
			got := migrated(t, "", args...)
			if want.NoteNames != "" {
				assert.Contains(t, got.Stderr, want.NoteNames)
			}
			originals, err := os.ReadFile(path)
			require.NoError(t, err)
			objects := withAnnotationsOf(t, got.Stdout, string(originals))
			items := verdicts(t, objects, "--runs", "--now", expected.Now)
			for name, object := range want.Objects {
				require.Contains(t, items, name)
				assert.Equal(t, object.Delete, items[name].Action == "delete", "%s: %s", name, items[name].Message)
			}
		})
	}
}
