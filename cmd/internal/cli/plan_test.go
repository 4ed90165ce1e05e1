package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type result struct {
	stdout, stderr string
	code           int
}

// podlapse runs a command that needs no cluster.
func podlapse(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var stdout, stderr strings.Builder
	code := Main(t.Context(), append([]string{"podlapse"}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return result{stdout.String(), stderr.String(), code}
}

const caseNow = "--now=2026-03-01T12:00:00Z"

// planItem spells out the JSON output, which is a promise.
type planItem struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Action     string `json:"action"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
	Outcome    string `json:"outcome"`
	FinishedAt string `json:"finishedAt"`
	DeleteAt   string `json:"deleteAt"`
}

func planItems(t *testing.T, stdin string, args ...string) map[string]planItem {
	t.Helper()
	got := podlapse(t, stdin, append([]string{"plan", caseNow, "-o", "json"}, args...)...)
	require.Zero(t, got.code, got.stderr)
	var list struct{ Items []planItem }
	require.NoError(t, yaml.UnmarshalStrict([]byte(got.stdout), &list))
	items := map[string]planItem{}
	for _, item := range list.Items {
		items[item.Name] = item
	}
	return items
}

func readCase(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "cases", name))
	require.NoError(t, err)
	return string(text)
}

func TestPodShapesThatMisledOtherCleaners(t *testing.T) {
	var expected struct {
		Cases map[string]map[string]struct {
			Delete                        bool
			Outcome, FinishedAt, DeleteAt string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(readCase(t, "expected.json")), &expected))
	paths, err := filepath.Glob("testdata/cases/*.yaml")
	require.NoError(t, err)
	require.Len(t, paths, len(expected.Cases))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			items, wants := planItems(t, "", "-A", "-f", path, "--resolve"), expected.Cases[filepath.Base(path)]
			require.Len(t, items, len(wants))
			for name, want := range wants {
				got := items[name]
				assert.Equal(t, want.Delete, got.Action == "delete", "%s: %s", name, got.Message)
				for _, field := range [][2]string{{want.Outcome, got.Outcome}, {want.FinishedAt, got.FinishedAt}, {want.DeleteAt, got.DeleteAt}} {
					if field[0] != "" {
						assert.Equal(t, field[0], field[1], name)
					}
				}
			}
		})
	}
}

func TestPlanPrintsATableAndASummary(t *testing.T) {
	got := podlapse(t, readCase(t, "delays-per-workload.yaml"), "plan", "-f", "-", "--resolve", caseNow)
	assert.Equal(t, result{stdout: `NAME        OUTCOME     ACTION   WHEN     WHY
plain       Succeeded   delete   now      succeeded 60m ago; succeeded-delay 5m, from Namespace/ci
overrides   Succeeded   wait     in 60m   succeeded 60m ago; succeeded-delay 2h, from the pod
inherits    Succeeded   wait     in 23h   succeeded 60m ago; succeeded-delay 24h, from CronJob/infra
`, stderr: "3 pods: 1 to delete now, 2 waiting, 0 kept\n"}, got)
}

func TestPlanGivesTheSameItemsAsYAMLAndAsJSON(t *testing.T) {
	for _, input := range []string{readCase(t, "delays-per-workload.yaml"), ""} {
		asJSON, err := yaml.YAMLToJSON([]byte(podlapse(t, input, "plan", "-f", "-", "--resolve", caseNow, "-o", "yaml").stdout))
		require.NoError(t, err)
		assert.JSONEq(t, podlapse(t, input, "plan", "-f", "-", "--resolve", caseNow, "-o", "json").stdout, string(asJSON))
	}
	assert.JSONEq(t, `{"items":[]}`, podlapse(t, "", "plan", "-f", "-", "-o", "json").stdout)
}

func TestPlanOnFiles(t *testing.T) {
	documents := strings.Split(readCase(t, "delays-per-workload.yaml"), "---\n")
	namespace, cronJob, job, pods := documents[0], documents[1], documents[2], strings.Join(documents[3:], "---\n")
	join := func(parts ...string) string { return strings.Join(parts, "---\n") }
	all := join(namespace, cronJob, job, pods)

	assert.Equal(t, "Unstamped", planItems(t, all, "-f", "-")["plain"].Reason, "only a stamp authorises a delete")
	assert.Equal(t, planItems(t, all, "-f", "-", "--resolve"), planItems(t, join(pods, job, cronJob, namespace, pods), "-f", "-", "--resolve"),
		"order and repeats do not matter")
	assert.Equal(t, "2026-03-01T11:15:00Z", planItems(t, pods, "-f", "-", "--resolve")["plain"].DeleteAt, "an absent namespace has no settings")

	missing := planItems(t, join(namespace, job, pods), "-f", "-", "--resolve")["inherits"]
	assert.Equal(t, []string{"keep", "OwnerUnreadable", "cannot read CronJob/infra: it is not in the files"},
		[]string{missing.Action, missing.Reason, missing.Message})

	tried := planItems(t, all, "-f", "-", "--set", "succeeded-delay=3h", "--set", "podlapse.io/max-delay=4h")
	assert.Equal(t, "2026-03-01T14:00:00Z", tried["plain"].DeleteAt)
	assert.Equal(t, "2026-03-01T15:00:00Z", tried["inherits"].DeleteAt)
	assert.Empty(t, planItems(t, all, "-f", "-", "-n", "other"))
	assert.Contains(t, podlapse(t, strings.Replace(all, "name: ci", "name: CI", 1), "plan", "-f", "-").stderr, `"CI" is not a namespace's name`)
	assert.Equal(t, "keep", planItems(t, strings.ReplaceAll(all, ": ci\n", ": kube-system\n"), "-f", "-", "--resolve")["plain"].Action)
}

func TestASelectorPicksPodsWithoutChangingTheirRanks(t *testing.T) {
	input := strings.Replace(readCase(t, "evicted-without-container-status.yaml"), "  name: older\n", "  name: older\n  labels: {pick: me}\n", 1)
	items := planItems(t, input, "-f", "-", "-l", "pick=me", "--set", "max-finished=1", "--set", "delay=1d")
	require.Len(t, items, 1)
	assert.Equal(t, "OverCap", items["older"].Reason)
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	input := strings.NewReplacer("reason: NodeAffinity", `reason: "\e[2J\x9b\u202e\nforged"`, "name: old\n", `name: "a\e]0;x\a"`+"\n").
		Replace(readCase(t, "rejected-after-node-reboot.yaml"))
	for _, format := range []string{"table", "wide", "json", "yaml"} {
		got := podlapse(t, input, "plan", "-f", "-", "--resolve", caseNow, "-o", format)
		require.Contains(t, got.stdout, "forged", got.stderr)
		assert.NotRegexp(t, `[\x00-\x09\x0b-\x1f\x{7f}-\x{9f}\x{202e}]|\nforged`, got.stdout+got.stderr, format)
	}
}

func TestPlanNamesAKindInTheWrongCase(t *testing.T) {
	for typed, want := range map[string]string{
		"v1, kind: NAMESPACE": "Namespace", "v1, kind: pod": "Pod", "batch/v1, kind: Cronjob": "CronJob", "Batch/v1, kind: Job": "Job",
	} {
		got := podlapse(t, "{apiVersion: "+typed+", metadata: {name: ci}}", "plan", "-f", "-")
		assert.Equal(t, 1, got.code, typed)
		assert.Contains(t, got.stderr, "write the kind "+want)
	}
}

func TestExitStatuses(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte("v: 1\nowners: [{kind: A, resorce: as}]\n"), 0o600))
	for _, c := range []struct {
		args   string
		code   int
		output string
	}{
		{args: "version", code: 0, output: "podlapse "},
		{args: "", code: 0, output: "Usage:"},
		{args: "plna", code: 2, output: "Did you mean this?"},
		{args: "plan --bogus", code: 2, output: "See 'podlapse plan --help'."},
		{args: "hold a -l app=ci", code: 2, output: "not both"},
		{args: "pause job/a", code: 2, output: "podlapse hold"},
		{args: "plan extra", code: 2, output: "extra"},
		{args: "plan -o xml", code: 2, output: "use table, wide, json, yaml"},
		{args: "plan -f - --now yesterday", code: 2, output: "not an RFC 3339 time"},
		{args: "plan -f - -l a=(", code: 2, output: "--selector"},
		{args: "plan -f - --set delay=5", code: 2, output: `"5" has no unit`},
		{args: "plan -f - --set delay", code: 2, output: "not KEY=VALUE"},
		{args: "webhook --default stratgy=Never", code: 2, output: "did you mean podlapse.io/strategy?"},
		{args: "reaper --max-deletes-per-second -1", code: 2, output: "0 for unlimited"},
		{args: "reaper -n ci", code: 2, output: "takes no --namespace"},
		{args: "reaper --log-level loud", code: 2, output: "not a level"},
		{args: "plan -f absent.yaml", code: 1, output: "absent.yaml"},
		{args: "plan -f - --owner-rules " + rules, code: 1, output: "line 2: field resorce is unknown"},
		{args: "plan", code: 1, output: "no cluster is configured"},
	} {
		got := podlapse(t, "", strings.Fields(c.args)...)
		assert.Equal(t, c.code, got.code, c.args)
		assert.Contains(t, got.stdout+got.stderr, c.output, c.args)
		assert.True(t, c.code == 0 || got.stdout == "", "%s: errors go to stderr", c.args)
	}
}

func TestPlanNamesWhatItSkips(t *testing.T) {
	const dump = `
{apiVersion: v1, kind: Namespace., metadata: {name: ci, annotations: {podlapse.io/delay: 30d}}}
---
{apiVersion: core/v1, kind: Namespace, metadata: {name: ci, labels: {podlapse.io/paused: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g, annotations: {podlapse.io/delay: 1h}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: part, ownerReferences: [{apiVersion: example.com/v1, kind: Gadget, name: g}]}}
`
	got := podlapse(t, dump, "plan", "-f", "-", "-n", "ci", "--resolve", "-o", "json")
	var listing struct{ Warnings []string }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &listing))
	require.Len(t, listing.Warnings, 2)
	assert.Contains(t, listing.Warnings[0], `stdin:2: skipped Namespace./ci, which has "podlapse.io/delay"`)
	assert.Contains(t, listing.Warnings[1], `its apiVersion "core/v1"`)
	assert.Contains(t, got.stderr, "warning: "+listing.Warnings[0])

	var asYAML struct{ Warnings []string }
	require.NoError(t, yaml.Unmarshal([]byte(podlapse(t, dump, "plan", "-f", "-", "-n", "ci", "-o", "yaml").stdout), &asYAML))
	assert.Equal(t, listing.Warnings, asYAML.Warnings)
}
