package report

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func quoted(text string) *archive.FailingLine {
	return &archive.FailingLine{Line: archive.Line{Number: 3, Text: text}}
}

func TestOneWorkloadHasItsFailuresAndItsDurations(t *testing.T) {
	now := time.Date(2026, 3, 5, 0, 0, 0, 0, time.UTC)
	failure := func(signature, run string, count int, line *archive.FailingLine) *report.SignatureRow {
		return &report.SignatureRow{
			Signature: signature, Seen: report.Seen{Count: count, FirstAt: now.Add(-70 * time.Hour), LastAt: now.Add(-6 * time.Hour)},
			Cause: "container main ran out of memory", FailingLine: line, Latest: report.Run{Ref: stamp.Ref{Kind: owners.Job, Name: run}},
		}
	}
	row := &report.Row{
		Workload: "CronJob/tests", Tally: report.Tally{Runs: 8, Failures: 3}, MedianSeconds: 60,
		Periods: []report.Tally{{Runs: 6, Failures: 1}, {}, {Runs: 2, Failures: 2}}, PeriodSeconds: []int64{60, 0, 600},
	}
	var out strings.Builder
	require.NoError(t, printer{w: &out, now: now}.workload(&report.Report{
		Since: now.Add(-72 * time.Hour), Until: now, Items: []*report.Row{row},
		Signatures: []*report.SignatureRow{
			failure("3fa9c1e07b", "tests-8", 2, quoted("\tFAIL\tshop \x1b]0;title\a")), failure("77d0b2a914", "tests-2", 1, nil),
		},
	}))
	assert.Equal(t, `WORKLOAD        RUNS   FAILED   PASSED ON RETRY   MEDIAN   TREND
CronJob/tests   8      3        0                 60s      ▂ █

SIGNATURE    RUNS   FIRST       LAST     LATEST        FAILURE
3fa9c1e07b   2      2d22h ago   6h ago   Job/tests-8   FAIL shop \x1b]0;title\a
77d0b2a914   1      2d22h ago   6h ago   Job/tests-2   container main ran out of memory

FROM               RUNS   FAILED   MEDIAN   DURATION
2026-03-02 00:00   6      1        60s      ███
2026-03-04 00:00   2      2        10m      ██████████████████████████████
`, out.String())
}

func TestOnlyAWideTableHasAllOfALongLineAndItsCause(t *testing.T) {
	line := quoted(strings.Repeat("é", 300))
	var p printer
	assert.Len(t, []rune(p.failure("exited with 1", line)), lineWidth)
	require.NoError(t, p.format.Set("wide"))
	assert.Equal(t, "exited with 1: "+line.Text, p.failure("exited with 1", line))
}

func TestAShareHidesNeitherAFailureNorASuccess(t *testing.T) {
	for failures, want := range map[int]string{0: "0%", 1: "<1%", 10: "1%", 999: "99%", 1000: "100%"} {
		assert.Equal(t, want, percent(failures, 1000))
	}
}

func TestTheSpellingsOfASubject(t *testing.T) {
	for argument, want := range map[string]string{
		"cj/tests": "CronJob/tests", "cronjobs.batch/tests": "CronJob/tests", "CronJob/tests": "CronJob/tests", "debug": "Pod/debug",
		"jobs/build-pr-*": "Job/build-pr-*", "Group/team=Pay_ments": "Group/team=Pay_ments", "pipeline.tekton.dev/build": "pipeline/build",
	} {
		got, err := parseSubject(argument)
		require.NoError(t, err, argument)
		assert.Equal(t, want, got.String())
	}
	for _, argument := range []string{"", "job/", "ci/job/build", "job/a b*"} {
		_, err := parseSubject(argument)
		assert.Error(t, err, argument)
	}
}
