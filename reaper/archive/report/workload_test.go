package report

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestThePatternOfAName(t *testing.T) {
	for name, want := range map[string]string{
		"build-pr-101-3fa9c1e":                        "build-pr-*",
		"build-pr101":                                 "build-pr*",
		"backup-x7k2p":                                "backup-*",
		"backup-20260302t0400z":                       "backup-*",
		"backup-2026-03-02-full":                      "backup-*-full",
		"migrate-v1.42.0":                             "migrate-v*",
		"deploy-g3fa9c1e":                             "deploy-*",
		"export-0a1b2c3d-0000-4000-8000-00000000beef": "export-*",
		"test-x7k2p-retry1":                           "test-*",
		"12345":                                       "*",
		"sync-s3":                                     "sync-s3",
		"build-arm64":                                 "build-arm64",
		"check-https":                                 "check-https",
		"e2e-k8s":                                     "e2e-k8s",
		"facade-decade":                               "facade-decade",
	} {
		assert.Equal(t, want, patternOf(name), name)
	}
}

var (
	someWord    = rapid.SampledFrom([]string{"build", "test", "db", "arm64", "s3", "facade", "e2e"})
	someVarying = rapid.OneOf(
		rapid.StringMatching(`[0-9]{1,10}`), rapid.StringMatching(`[0-9a-f]{3}[0-9][0-9a-f]{3,36}`),
		rapid.StringMatching(`[bcdfgjkvwxz2456789]{5}`), rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
	)
)

func TestOnlyTheWordsOfANameMakeItsWorkload(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := someWord.Draw(t, "first")
		last := someWord.Draw(t, "last")
		name := first
		for _, part := range rapid.SliceOfN(someVarying, 1, 3).Draw(t, "varying") {
			name += "-" + part
		}
		assert.Equal(t, first+"-*", patternOf(name))
		assert.Equal(t, first+"-*-"+last, patternOf(name+"-"+last))
	})
}

func TestEachRecordHasTheClueToItsWorkload(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-gv0-9]{1,9}([-.][a-gv0-9]{1,9}){0,4}`).Draw(t, "name")
		chains := [][]stamp.Ref{nil, {{Kind: owners.Job, Name: name}}, {job(1), {Kind: owners.CronJob, Name: name}}}
		pod := podOf(name, 0, 0, rapid.SampledFrom(chains).Draw(t, "owners")...)
		pod.Group = rapid.SampledFrom([]string{"", "", "example.com/team=Pay_" + name}).Draw(t, "group")
		pod.Labels = rapid.SampledFrom([]map[string]string{nil, {"tekton.dev/pipeline": "of-" + name}}).Draw(t, "labels")
		text, err := json.Marshal(pod)
		require.NoError(t, err)
		assert.Contains(t, string(text), clueTo(WorkloadOf(pod, owners.Builtin())))
	})
}

func TestAGroupWinsOverAnOwner(t *testing.T) {
	var records []*archive.Record
	for n, group := range []string{"example.com/team=shop", "example.com/team=shop", ""} {
		pod := podOf("a", n, 0, job(n), nightly)
		pod.Group = group
		records = append(records, pod)
	}
	var got []string
	for _, row := range sum(false, records...) {
		got = append(got, fmt.Sprint(row.Workload, " ", row.Runs))
	}
	assert.Equal(t, []string{"CronJob/nightly 1", "Group/team=shop 2"}, got)
}
