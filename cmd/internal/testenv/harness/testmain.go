package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

// parallelTests is above the number of cores, since these tests mostly wait.
const parallelTests = "8"

// parallelClusters is lower, since each cluster takes some seconds of a core to start.
const parallelClusters = 3

// Install is a Cluster with a webhook and a reaper at work.
type Install struct {
	*Cluster
	Webhook, Reaper *Process
}

// NewInstall starts podlapse with no rate limit.
func NewInstall(ctx context.Context, options controlplane.Options, webhookFlags ...string) (*Install, error) {
	cluster, err := NewCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	install := &Install{Cluster: cluster}
	if install.Webhook, err = cluster.StartWebhook(ctx, webhookFlags...); err == nil {
		install.Reaper, err = cluster.StartReaper(ctx, "--max-deletes-per-second=0")
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return install, nil
}

// Main is the whole of a TestMain whose tests share one install, with
// Kubernetes' own controllers. Its webhook has NoBackfill, so that a
// test can have unstamped pods. Without a control plane they all fail.
func Main(m *testing.M, shared **Install) int {
	BecomePodlapse()
	err := flag.Set("test.parallel", parallelTests)
	if err == nil {
		*shared, err = NewInstall(context.Background(), controlplane.Options{Controllers: controlplane.DefaultControllers}, NoBackfill)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	code := m.Run()
	if err := (*shared).Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// MainWithOwnClusters ends a TestMain whose tests each have an OwnCluster.
func MainWithOwnClusters(m *testing.M) int {
	parallel := max(parallelClusters, runtime.GOMAXPROCS(0))
	err := flag.Set("test.parallel", strconv.Itoa(parallel))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// OwnCluster is for a test that breaks or reconfigures things. It stops with the test.
func OwnCluster(t testing.TB, options controlplane.Options) *Cluster {
	t.Helper()
	cluster, err := NewCluster(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Stop()) })
	return cluster
}

// Interpose puts a proxy, which stops with the test, into the way of a kubeconfig.
func Interpose(t testing.TB, kubeconfig *string) *proxy.Proxy {
	t.Helper()
	p, err := proxy.Start(*kubeconfig)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	*kubeconfig = p.Kubeconfig
	return p
}

// GraceFlag returns an --owner-rules flag that gives TaskRuns and Workflows another grace.
func GraceFlag(t testing.TB, grace time.Duration) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `v: 1
owners:
  - {group: tekton.dev, kind: TaskRun, resource: taskruns, recorded: {when: finished, grace: %[1]s}, finishedAt: status.completionTime,
     succeeded: {condition: Succeeded}, failed: {condition: Succeeded, status: "False"}}
  - {group: argoproj.io, kind: Workflow, resource: workflows, recorded: {when: finished, grace: %[1]s},
     succeeded: {field: status.phase, values: [Succeeded]}, failed: {field: status.phase, values: [Failed]}}
`, grace), 0o600))
	return "--owner-rules=" + path
}
