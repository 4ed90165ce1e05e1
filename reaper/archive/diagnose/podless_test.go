package diagnose

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestWhichStatusShowsThatARunNeverHadAPod(t *testing.T) {
	for _, c := range []struct {
		kind   stamp.Kind
		status string
		want   bool
	}{
		{owners.Job, `{}`, true},
		{owners.Job, `{"failed": 1}`, false},
		{owners.Job, `{"succeeded": 1}`, false},
		{taskRunKind, `{"podName": ""}`, true},
		{taskRunKind, `{"podName": "build-pod"}`, false},
		{pipelineRunKind, `{}`, true},
		{pipelineRunKind, `{"childReferences": [{"kind": "TaskRun", "name": "build"}]}`, false},
		{workflowKind, `{"phase": "Error"}`, true},
		{workflowKind, `{"nodes": {"build": {"type": "Pod"}}}`, false},
		{workflowKind, `{"compressedNodes": "H4sI"}`, false},
		{workflowKind, `{"offloadNodeStatusVersion": "fnv:1"}`, false},
		{"RayJob.ray.io", `{}`, false},
	} {
		var status map[string]any
		require.NoError(t, json.Unmarshal([]byte(c.status), &status))
		run := &unstructured.Unstructured{Object: map[string]any{"status": status}}
		assert.Equal(t, c.want, NeverHadAPod(c.kind, run), "%s with %s", c.kind, c.status)
	}
}
