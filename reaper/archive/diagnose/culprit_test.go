package diagnose

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

func TestWhichPodOfARunIsToBlame(t *testing.T) {
	pod := func(name string, minute int, outcome string, exitCode int32, by archive.EndedBy) *archive.Record {
		start := noon.Add(time.Duration(minute) * time.Minute)
		return &archive.Record{
			Name: name, Outcome: outcome, EndedBy: by, CreatedAt: start, FinishedAt: start.Add(time.Minute),
			Logs: []archive.Log{{Container: "main", ExitCode: &exitCode}},
		}
	}
	passed := func(name string, minute int) *archive.Record { return pod(name, minute, archive.Succeeded, 0, "") }
	failed := func(name string, minute int) *archive.Record {
		return pod(name, minute, archive.Failed, 1, archive.ByItself)
	}
	removed := pod("lint", 9, archive.Disrupted, 143, archive.ByOwner)
	daemon := pod("db", 0, archive.Failed, 143, archive.ByItself)
	for name, test := range map[string]struct {
		pods         []*archive.Record
		culprit      int
		showsFailure bool
	}{
		"none of those that passed or still run": {[]*archive.Record{passed("a", 0), pod("b", 0, "", 0, "")}, -1, false},
		"the last that failed":                   {[]*archive.Record{failed("a-1", 0), failed("a-2", 2)}, 1, true},
		"not one that passed on its retry":       {[]*archive.Record{failed("b", 0), failed("a-1", 2), passed("a-2", 4)}, 0, true},
		"not one that was then removed":          {[]*archive.Record{failed("a", 0), removed}, 0, true},
		"unless no other failed":                 {[]*archive.Record{passed("a", 0), removed}, 1, true},
		"one that is in a crash loop now":        {[]*archive.Record{failed("a", 5), pod("b", 0, "", 1, "")}, 1, true},
		"one that was stopped, for want of any":  {[]*archive.Record{passed("a", 0), daemon}, 1, false},
		"which alone is a failure":               {[]*archive.Record{daemon}, 0, true},
	} {
		var suspects []Suspect
		for _, record := range test.pods {
			suspects = append(suspects, SuspectOf(record))
		}
		blame := Culprit(suspects)
		assert.Equal(t, test.culprit, blame.Culprit, name)
		assert.Equal(t, test.showsFailure, blame.ShowsFailure, name)
	}
}

func TestARecordHasAnOutcomeOnceItsPodHasFinishedOrWasSeenToGo(t *testing.T) {
	pod := stopped(143)
	pod.Status.Phase = corev1.PodRunning
	assert.Empty(t, PodRecord(pod).Outcome)
	pod.SeenAt = noon
	record := PodRecord(pod)
	assert.Equal(t, archive.Disrupted, record.Outcome)
	assert.Equal(t, reasonDeleted, record.Reason)
	assert.False(t, record.FinishedAt.IsZero())
}
