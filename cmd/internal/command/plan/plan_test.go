package plan_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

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
			items, wants := clitest.PlanItems(t, "", "-A", "-f", path, "--resolve"), expected.Cases[filepath.Base(path)]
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
	got := clitest.Podlapse(t, readCase(t, "delays-per-workload.yaml"), "plan", "-f", "-", "--resolve", clitest.NowFlag)
	assert.Equal(t, clitest.Result{Stdout: `NAME        OUTCOME     ACTION   WHEN     WHY
plain       Succeeded   delete   now      succeeded 60m ago; succeeded-delay 5m, from Namespace/ci
overrides   Succeeded   wait     in 60m   succeeded 60m ago; succeeded-delay 2h, from the pod
inherits    Succeeded   wait     in 23h   succeeded 60m ago; succeeded-delay 24h, from CronJob/infra
`, Stderr: "3 pods: 1 to delete now, 2 waiting, 0 kept\n"}, got)
}

func TestPlanGivesTheSameItemsAsYAMLAndAsJSON(t *testing.T) {
	for _, input := range []string{readCase(t, "delays-per-workload.yaml"), ""} {
		asJSON, err := yaml.YAMLToJSON([]byte(clitest.Podlapse(t, input, "plan", "-f", "-", "--resolve", clitest.NowFlag, "-o", "yaml").Stdout))
		require.NoError(t, err)
		assert.JSONEq(t, clitest.Podlapse(t, input, "plan", "-f", "-", "--resolve", clitest.NowFlag, "-o", "json").Stdout, string(asJSON))
	}
	assert.JSONEq(t, `{"items":[]}`, clitest.Podlapse(t, "", "plan", "-f", "-", "-o", "json").Stdout)
}

func TestPlanOnFiles(t *testing.T) {
	documents := strings.Split(readCase(t, "delays-per-workload.yaml"), "---\n")
	namespace, cronJob, job, pods := documents[0], documents[1], documents[2], strings.Join(documents[3:], "---\n")
	join := func(parts ...string) string { return strings.Join(parts, "---\n") }
	all := join(namespace, cronJob, job, pods)

	assert.Equal(t, "Unstamped", clitest.PlanItems(t, all, "-f", "-")["plain"].Reason, "only a stamp authorises a delete")
	assert.Equal(t, clitest.PlanItems(t, all, "-f", "-", "--resolve"),
		clitest.PlanItems(t, join(pods, job, cronJob, namespace, pods), "-f", "-", "--resolve"),
		"order and repeats do not matter")
	assert.Equal(t, "2026-03-01T11:15:00Z", clitest.PlanItems(t, pods, "-f", "-", "--resolve")["plain"].DeleteAt,
		"an absent namespace has no settings")

	missing := clitest.PlanItems(t, join(namespace, job, pods), "-f", "-", "--resolve")["inherits"]
	assert.Equal(t, []string{"keep", "OwnerUnreadable", "cannot read CronJob/infra: it is not in the files"},
		[]string{missing.Action, missing.Reason, missing.Message})

	tried := clitest.PlanItems(t, all, "-f", "-", "--set", "succeeded-delay=3h", "--set", "podlapse.io/max-delay=4h")
	assert.Equal(t, "2026-03-01T14:00:00Z", tried["plain"].DeleteAt)
	assert.Equal(t, "2026-03-01T15:00:00Z", tried["inherits"].DeleteAt)
	assert.Empty(t, clitest.PlanItems(t, all, "-f", "-", "-n", "other"))
	assert.Contains(t, clitest.Podlapse(t, strings.Replace(all, "name: ci", "name: CI", 1), "plan", "-f", "-").Stderr,
		`"CI" is not a namespace's name`)
	assert.Equal(t, "keep", clitest.PlanItems(t, strings.ReplaceAll(all, ": ci\n", ": kube-system\n"), "-f", "-", "--resolve")["plain"].Action)
}

func TestASelectorPicksPodsWithoutChangingTheirRanks(t *testing.T) {
	input := strings.Replace(readCase(t, "evicted-without-container-status.yaml"),
		"  name: older\n", "  name: older\n  labels: {pick: me}\n", 1)
	items := clitest.PlanItems(t, input, "-f", "-", "-l", "pick=me", "--set", "max-finished=1", "--set", "delay=1d")
	require.Len(t, items, 1)
	assert.Equal(t, "OverCap", items["older"].Reason)
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	input := strings.NewReplacer("reason: NodeAffinity", `reason: "\e[2J\x9b\u202e\nforged"`, "name: old\n", `name: "a\e]0;x\a"`+"\n").
		Replace(readCase(t, "rejected-after-node-reboot.yaml"))
	for _, format := range []string{"table", "wide", "json", "yaml"} {
		got := clitest.Podlapse(t, input, "plan", "-f", "-", "--resolve", clitest.NowFlag, "-o", format)
		require.Contains(t, got.Stdout, "forged", got.Stderr)
		assert.NotRegexp(t, `[\x00-\x09\x0b-\x1f\x{7f}-\x{9f}\x{202e}]|\nforged`, got.Stdout+got.Stderr, format)
	}
}

func TestPlanNamesAKindInTheWrongCase(t *testing.T) {
	for typed, want := range map[string]string{
		"v1, kind: NAMESPACE": "Namespace", "v1, kind: pod": "Pod", "batch/v1, kind: Cronjob": "CronJob", "Batch/v1, kind: Job": "Job",
	} {
		got := clitest.Podlapse(t, "{apiVersion: "+typed+", metadata: {name: ci}}", "plan", "-f", "-")
		assert.Equal(t, 1, got.Code, typed)
		assert.Contains(t, got.Stderr, "write the kind "+want)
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
	got := clitest.Podlapse(t, dump, "plan", "-f", "-", "-n", "ci", "--resolve", "-o", "json")
	var listing struct{ Warnings []string }
	require.NoError(t, json.Unmarshal([]byte(got.Stdout), &listing))
	require.Len(t, listing.Warnings, 2)
	assert.Contains(t, listing.Warnings[0], `stdin:2: skipped Namespace./ci, which has "podlapse.io/delay"`)
	assert.Contains(t, listing.Warnings[1], `its apiVersion "core/v1"`)
	assert.Contains(t, got.Stderr, "warning: "+listing.Warnings[0])

	var asYAML struct{ Warnings []string }
	require.NoError(t, yaml.Unmarshal([]byte(clitest.Podlapse(t, dump, "plan", "-f", "-", "-n", "ci", "-o", "yaml").Stdout), &asYAML))
	assert.Equal(t, listing.Warnings, asYAML.Warnings)
}

func TestAnObjectWithTooManyValuesIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[" + strings.Repeat("1,", 4_000_000) + "1]":                                        "over the limit of 800000",
		"kind: Pod\nspec:\n args:\n" + strings.Repeat(" - 1\n", 1_000_000):                  "over the limit of 800000",
		`{"kind":"Pod","spec":{"containers":[` + strings.Repeat("{},", 2_700_000) + "{}]}}": "over the limit of 800000",
		`{"kind":"Pod","spec":{"containers":[` + strings.Repeat("{},", 300_000) + "{}]}}":   "over the limit of 250000",
		`{"kind":"Pod","spec":{"containers":[` + strings.Repeat("null,", 300_000) + "{}]}}": "over the limit of 250000",
	} {
		assert.Contains(t, clitest.Podlapse(t, text, "plan", "-f", "-").Stderr, want, text[:40])
	}
}

func TestPlanNamesTheFlagThatADumpLacked(t *testing.T) {
	got := clitest.Podlapse(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}, status: {phase: Failed, reason: Evicted}}",
		"plan", "-f", "-", "--resolve", "-o", "json")
	assert.Contains(t, got.Stdout, "--show-managed-fields")
	assert.Contains(t, got.Stderr, "no deadline for 1 pod")
}
