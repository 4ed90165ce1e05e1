package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
)

func TestHeadlines(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	then := now.Add(-6 * time.Hour)
	job := func(outcome string) *archive.Record {
		return &archive.Record{Kind: owners.Job, Name: "a", Outcome: outcome, CreatedAt: then, FinishedAt: then}
	}
	cancelled := job(archive.Failed)
	cancelled.Cancelled = true
	pod := &archive.Record{Name: "a", CreatedAt: then}
	why := evaluate.Item{Cause: "why"}
	for want, report := range map[string]explain.Report{
		"Job/a succeeded 6h ago":                       {Record: job(archive.Succeeded)},
		"Job/a failed 6h ago: why":                     {Record: job(archive.Failed), Item: why},
		"Job/a was disrupted 6h ago: why":              {Record: job(archive.Disrupted), Item: why},
		"Job/a was cancelled 6h ago: why":              {Record: cancelled, Item: why},
		"Job/a ended 6h ago":                           {Record: job(archive.Ended)},
		"Job/a has not finished (created 6h ago)":      {Record: job("")},
		"Job/a has not finished (created 6h ago): why": {Record: job(""), Item: why},
		"Job/a is stuck: why":                          {Record: job(""), Item: evaluate.Item{Cause: "why", Stuck: true}},
		"Pod/a is still running (created 6h ago)":      {Record: pod, Phase: corev1.PodRunning},
		"Pod/a is pending (created 6h ago)":            {Record: pod, Phase: corev1.PodPending},
		"Pod/a failed":                                 {Record: &archive.Record{Name: "a", Outcome: archive.Failed}},
	} {
		assert.Equal(t, want, headlineOf(&report, now))
	}
}

func TestTheLastLinesFollowTheHeadlineWithTheirNumbers(t *testing.T) {
	var out strings.Builder
	last := &explain.LastLines{Pod: "a", Container: "main", From: 99, Lines: []string{"one", "two"}, Caveats: []string{"it may be cut"}}
	printer{w: &out}.printAnswer("Pod/a failed: \a", &explain.Story{LastLines: last})
	assert.Equal(t, "Pod/a failed: \\a\n\nThe last lines of pod/a/main:\n   99  one\n  100  two\n  (it may be cut)\n", out.String())
}
