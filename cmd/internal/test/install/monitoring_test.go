package install

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// kubeStateMetrics are the only names that no process here exports.
var kubeStateMetrics = []string{"kube_cronjob_status_last_schedule_time", "kube_cronjob_status_last_successful_time"}

var (
	// notNames are label matchers, ranges, label lists, and the names of functions.
	notNames   = regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]|(\w+ by|\bon) \([^)]*\)|\w+\(|\b(and|or|unless)\b`)
	identifier = regexp.MustCompile(`\b[a-zA-Z_]\w*`)
)

func TestEveryMetricInAnAlertOrTheDashboardExists(t *testing.T) {
	// The API server has no series for a webhook that fails open until one has.
	shared.Space(t, "true").Pod("missed")
	raw, err := shared.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	require.NoError(t, err)
	exported := regexp.MustCompile(`(?m)^apiserver_.*name="stamp.podlapse.io".*$`).FindAllString(string(raw), -1)
	processes := []*harness.Process{startWebhook(t), startReplica(t, "podlapse-reaper"), startArchiver(t), startReaperOfRuns(t), startAgent(t)}
	for _, process := range processes {
		text, err := process.Get("/metrics")
		require.NoError(t, err)
		exported = append(exported, strings.Split(text, "\n")...)
	}
	known := slices.Clone(kubeStateMetrics)
	for _, line := range exported {
		if !strings.HasPrefix(line, "#") {
			known = append(known, identifier.FindString(line))
		}
	}
	slices.Sort(known)

	for _, file := range []string{"alerts.yaml", "archive-alerts.yaml", "run-alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(chart + "/files/" + file)
		require.NoError(t, err)
		var document any
		require.NoError(t, yaml.Unmarshal(text, &document))
		require.NotEmpty(t, queries(document), file)
		for _, query := range queries(document) {
			used := identifier.FindAllString(notNames.ReplaceAllString(query, " "), -1)
			assert.NotEmpty(t, used, query)
			assert.Subset(t, known, used, "%s: %s", file, query)
		}
	}
}

func startReaperOfRuns(t *testing.T) *harness.Process {
	process, err := harness.Start(t.Context(), harness.Command(shared.Kubeconfig, "reaper", "--runs", "--dry-run"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

func startAgent(t *testing.T) *harness.Process {
	cmd := harness.Command(shared.Kubeconfig, "agent", "--node=none", "--log-dir="+t.TempDir(), "--spool-dir="+t.TempDir())
	process, err := harness.Start(t.Context(), cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

func startArchiver(t *testing.T) *harness.Process {
	alertmanager := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(alertmanager.Close)
	cmd := harness.Command(shared.Kubeconfig, "--bucket=file://"+t.TempDir(), "--listen=", "--alertmanager-url="+alertmanager.URL)
	cmd.Args[0] = "podlapse-archiver"
	process, err := harness.Start(t.Context(), cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

// queries returns the value of every "expr", at any depth.
func queries(node any) (found []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			found = append(found, queries(item)...)
		}
	case map[string]any:
		if query, ok := node["expr"].(string); ok {
			return []string{query}
		}
		for _, value := range node {
			found = append(found, queries(value)...)
		}
	}
	return found
}
