// Package clitest runs the commands that need no cluster, inside a test's own process.
package clitest

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/cli"
)

// Result is what a command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Podlapse runs a command line with no kubeconfig.
func Podlapse(t *testing.T, stdin string, args ...string) Result {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var stdout, stderr strings.Builder
	code := cli.Main(t.Context(), append([]string{"podlapse"}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

// NowFlag has the time as of which the tests plan.
const NowFlag = "--now=2026-03-01T12:00:00Z"

// PlanItem spells out the JSON output, which is a promise.
type PlanItem struct {
	Kind       string `json:"kind"`
	Group      string `json:"group"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Action     string `json:"action"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
	Outcome    string `json:"outcome"`
	FinishedAt string `json:"finishedAt"`
	DeleteAt   string `json:"deleteAt"`
	Cause      string `json:"cause"`
	IsStuck    bool   `json:"isStuck"`
	Blocks     string `json:"blocks"`
}

// PlanItems returns a plan by its pods' names.
func PlanItems(t *testing.T, stdin string, args ...string) map[string]PlanItem {
	t.Helper()
	got := Podlapse(t, stdin, append([]string{"plan", NowFlag, "-o", "json"}, args...)...)
	require.Zero(t, got.Code, got.Stderr)
	var list struct{ Items []PlanItem }
	require.NoError(t, yaml.UnmarshalStrict([]byte(got.Stdout), &list))
	items := map[string]PlanItem{}
	for _, item := range list.Items {
		items[item.Name] = item
	}
	return items
}
