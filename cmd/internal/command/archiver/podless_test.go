package archiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestThePodsThatARunWouldHaveHad(t *testing.T) {
	const archive, groupBy = "podlapse.io/archive", "podlapse.io/group-by"
	for manifest, want := range map[string][]map[string]string{
		`spec: {annotations: [of, another, shape]}`:                         {{}},
		`{metadata: {annotations: {podlapse.io/archive: never}}, spec: {}}`: {{}},
		`spec: {podMetadata: {annotations: {podlapse.io/archive: never}}, workflowMetadata: {annotations: {podlapse.io/group-by: app}}}`: {
			{archive: "never", groupBy: "app"},
		},
		`status: {templates: [{annotations: {podlapse.io/archive: failed}}, {}, {annotations: {podlapse.io/archive: never}}]}`: {
			{archive: "failed"}, {archive: "never"},
		},
	} {
		run := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest), &run.Object))
		var got []map[string]string
		for _, pod := range podsOf(run) {
			got = append(got, pod.Annotations)
		}
		assert.Equal(t, want, got, manifest)
	}
}
