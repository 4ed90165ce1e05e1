package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

// samplePod finished at 11:00, an hour before clitest.NowFlag.
func samplePod(name, owner, metadata, status string) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: Pod, spec: {restartPolicy: Never},
 metadata: {name: %s, namespace: ci, creationTimestamp: "2026-03-01T10:00:00Z", ownerReferences: [%s], %s
  managedFields: [{manager: kubelet, subresource: status, time: "2026-03-01T11:00:00Z"}]},
 status: {%s}}`, name, owner, metadata, status)
}

func operatorSamples() string {
	const job = "{apiVersion: batch/v1, kind: Job, name: j}"
	return `
---
{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: ci}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: c, namespace: ci}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: c1, namespace: ci, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: c}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: ci}}` +
		samplePod("ok", job, "labels: {app: a},", "phase: Succeeded") +
		samplePod("failed", job, "", "phase: Failed") +
		samplePod("evicted", job, "", "phase: Failed, reason: Evicted") +
		samplePod("rejected", job, "", "phase: Failed, reason: OutOfcpu") +
		samplePod("cron", "{apiVersion: batch/v1, kind: Job, name: c1}", "", "phase: Succeeded") +
		samplePod("bare", "", "", "phase: Succeeded") +
		samplePod("other", "{apiVersion: apps/v1, kind: StatefulSet, name: s}", "", "phase: Failed, reason: Evicted")
}

// deletionTimes gives the time of day at which each pod goes, and omits those that stay.
func deletionTimes(t *testing.T, manifests string) map[string]string {
	t.Helper()
	times := map[string]string{}
	for name, item := range clitest.PlanItems(t, manifests, "--resolve", "-f", "-") {
		if item.Action != "keep" {
			times[name] = strings.TrimSuffix(strings.TrimPrefix(item.DeleteAt, "2026-03-01T"), ":00Z")
		}
	}
	return times
}

func migrated(t *testing.T, stdin string, args ...string) clitest.Result {
	t.Helper()
	got := clitest.Podlapse(t, stdin, append([]string{"migrate"}, args...)...)
	require.Zero(t, got.Code, got.Stderr)
	checked := clitest.Podlapse(t, got.Stdout, "lint", "--strict", "-")
	require.Zero(t, checked.Code, checked.Stdout)
	return got
}

func TestWhenAMigratedOperatorDeletesEachPod(t *testing.T) {
	type times = map[string]string
	const current = "--legacy-mode=false "
	for _, c := range []struct {
		flags, ttl, note string
		want             times
	}{
		{flags: "", ttl: "never", note: "legacy mode", want: times{"ok": "11:00", "cron": "11:00"}},
		{flags: "--delete-failed-after=1m --keep-successful=-1", ttl: "never", note: "ignores --delete-failed-after", want: times{}},
		{flags: "-keep-successful 9 --keep-successful=2 -keep-failures=3", ttl: "never", note: "ends with no pod",
			want: times{"ok": "14:00", "cron": "14:00", "failed": "15:00"}},
		{flags: "--legacy-mode false --keep-failures=0", ttl: "never", note: "stops reading flags",
			want: times{"ok": "11:00", "cron": "11:00"}},
		{flags: current, ttl: "never", note: "pods with no owner stay", want: times{"ok": "11:15", "cron": "11:15"}},
		{flags: current + "--delete-failed-after=1h", ttl: "1h", note: "evicted pods stay",
			want: times{"ok": "11:15", "cron": "11:15", "failed": "12:00"}},
		{flags: current + "--label-selector app=a --delete-failed-after=1h", ttl: "never", note: "--label-selector",
			want: times{"ok": "11:15"}},
		{flags: current + "--delete-successful-after=0 --delete-pending-pods-after=5m", ttl: "never", note: "to evict both, set it to 5m",
			want: times{"bare": "12:00"}},
		{flags: current + "--delete-successful-after=2h --delete-failed-after=3h --ignore-owned-by-cronjobs",
			ttl: "never", note: "CronJobs", want: times{"ok": "13:00", "bare": "13:00", "failed": "14:00"}},
	} {
		t.Run(c.flags, func(t *testing.T) {
			got := migrated(t, "", strings.Fields("kube-cleanup-operator -n ci -- "+c.flags)...)
			assert.Equal(t, c.want, deletionTimes(t, got.Stdout+operatorSamples()))
			assert.Contains(t, got.Stdout, "podlapse.io/job-ttl: "+c.ttl)
			assert.Contains(t, got.Stderr, c.note)
			assert.Contains(t, got.Stdout, "podlapse.io/pending-delay: never")
		})
	}
}

func TestMigrateReadsTheOperatorsDeployment(t *testing.T) {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: ci}, spec: {template: {spec: {containers: [
  {name: proxy, args: [--port=1]},
  {name: main, command: [/kube-cleanup-operator, -dry-run], args: ["--namespace=$(NS)", --keep-failures, "$(HOURS)"],
   env: [{name: HOURS, value: "4"}, {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]}]}}}}`
	got := migrated(t, deployment, "kube-cleanup-operator", "-f", "-")
	for _, want := range []string{"name: ci\n", "podlapse.io/enabled: dry-run", "podlapse.io/failed-delay: 5h"} {
		assert.Contains(t, got.Stdout, want)
	}
	got = clitest.Podlapse(t, strings.Replace(deployment, "name: HOURS", "name: OTHER", 1), "migrate", "kube-cleanup-operator", "-f", "-")
	assert.Equal(t, 1, got.Code)
	assert.Contains(t, got.Stderr, "$(HOURS) is not in the file")
}

func TestAnOperatorWithNoReplicasBecomesADryRun(t *testing.T) {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: cleanup-operator},
  spec: {replicas: 0, template: {spec: {containers: [{name: main}]}}}}`
	got := migrated(t, deployment, "kube-cleanup-operator", "-n", "ci", "-f", "-")
	assert.Contains(t, got.Stdout, "podlapse.io/enabled: dry-run")
	assert.Contains(t, got.Stderr, "has no replicas")
}

func TestMigrateRefusesFlagsThatTheOperatorWould(t *testing.T) {
	for _, flags := range []string{
		"", "-- --keep-failed=1", "-- --keep-failures=1h", "-- --namespace=a,b", "-- --legacy-mode=false --label-selector=(", "--dry-run",
	} {
		got := clitest.Podlapse(t, "", strings.Fields("migrate kube-cleanup-operator "+flags)...)
		assert.Equal(t, 2, got.Code, flags)
		assert.Empty(t, got.Stdout, flags)
	}
	assert.Contains(t, migrated(t, "", "kube-cleanup-operator", "--").Stdout, "name: replace-with-your-namespace")
}
