package explain

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "1000") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func at(second int) time.Time { return time.Date(2026, 3, 1, 12, 0, second, 0, time.UTC) }

func said(second int, reason, message string) archive.Event {
	return archive.Event{Reason: reason, Message: message, FirstAt: at(second), LastAt: at(second)}
}

func repeated(e archive.Event, count int32, until int) archive.Event {
	e.Count = count
	e.LastAt = at(until)
	return e
}

func condition(second int, kind, status, reason, message string) archive.Condition {
	return archive.Condition{Type: kind, Status: status, Reason: reason, Message: message, At: at(second)}
}

func failed(conditions ...archive.Condition) archive.Record {
	return archive.Record{Name: "run", Outcome: archive.Failed, FinishedAt: at(50), Conditions: conditions}
}

func linesOf(r *archive.Record, events []archive.Event) (lines []string) {
	for _, h := range timelineOf(r, events) {
		lines = append(lines, fmt.Sprintf("%d %s", h.At.Second(), h.What))
	}
	return lines
}

func TestATimelineHasEachFactOnce(t *testing.T) {
	started := func(attempt int32, second int) archive.Log {
		return archive.Log{Container: "main", Attempt: attempt, StartedAt: at(second)}
	}
	for name, test := range map[string]struct {
		record archive.Record
		events []archive.Event
		want   []string
	}{
		"a Job that was doomed before it finished": {
			failed(condition(20, "FailureTarget", "True", "Deadline", "late"), condition(50, "Failed", "True", "Deadline", "late")),
			[]archive.Event{said(50, "Deadline", "late")},
			[]string{"20 Deadline: late", "50 finished: Failed"},
		},
		"a Job that was resumed": {
			failed(condition(9, "Suspended", "False", "JobResumed", "Job resumed")),
			[]archive.Event{said(1, "Suspended", "Job suspended"), said(9, "Resumed", "Job resumed")},
			[]string{"1 Suspended: Job suspended", "9 JobResumed: Job resumed", "50 finished: Failed"},
		},
		"a retry that failed as the last attempt did": {
			failed(condition(50, "Succeeded", "False", "StepFailed", "exit 3")),
			[]archive.Event{said(10, "ToBeRetried", "exit 3"), said(51, "Failed", "exit 3")},
			[]string{"10 ToBeRetried: exit 3", "50 finished: Failed; StepFailed: exit 3"},
		},
		"the groups above a step": {
			failed(condition(50, "Completed", "True", "", "")),
			[]archive.Event{
				said(49, "WorkflowNodeFailed", "Failed node run[0].test: exit 3"),
				said(49, "WorkflowNodeFailed", "Failed node run[0]: child 'run-1' failed"),
				said(50, "WorkflowNodeFailed", "Failed node run: child 'run-1' failed"),
				said(50, "WorkflowFailed", "child 'run-1' failed"),
			},
			[]string{"49 WorkflowNodeFailed: Failed node run[0].test: exit 3", "50 finished: Failed; child 'run-1' failed"},
		},
		"a condition of an unknown engine": {
			failed(condition(5, "Admitted", "True", "Quota", "there is room")), nil,
			[]string{"5 Admitted is True: Quota: there is room", "50 finished: Failed"},
		},
		"refusals that differ in the pod's name": {
			archive.Record{},
			[]archive.Event{
				said(1, "FailedCreate", `Error creating: pods "a-bcdfg" is forbidden: exceeded quota: q`),
				repeated(said(5, "FailedCreate",
					`(combined from similar events): Error creating: pods "a-hjklm" is forbidden: exceeded quota: q`), 3, 9),
			},
			[]string{"1 FailedCreate (4 times, until 12:00:09): exceeded quota: q"},
		},
		"a pull's echoes": {
			archive.Record{},
			[]archive.Event{said(1, "Failed", `Failed to pull image "a": not found`), said(1, "Failed", "Error: ErrImagePull")},
			[]string{`1 Failed: Failed to pull image "a": not found`},
		},
		"a start, in the words of a later kubelet": {
			archive.Record{Logs: []archive.Log{started(1, 3)}}, []archive.Event{said(4, "Started", "Container started")},
			[]string{"3 container main started"},
		},
		"the starts that a status has forgotten": {
			archive.Record{Logs: []archive.Log{started(5, 40)}}, []archive.Event{repeated(said(1, "Started", "Started container main"), 5, 40)},
			[]string{"1 Started (4 times): Started container main", "40 container main, attempt 5, started"},
		},
		"a start that only an Event knows": {
			archive.Record{}, []archive.Event{said(1, "Started", "Started container main")}, []string{"1 Started: Started container main"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, test.want, linesOf(&test.record, test.events)) })
	}
}

func TestATimelineLosesNoMessageAndRepeatsNone(t *testing.T) {
	reasons := []string{"BackoffLimitExceeded", "Failed", "Completed", "Suspended", "Other"}
	kinds := []string{"FailureTarget", "Failed", "Complete", "Suspended", "Other"}
	rapid.Check(t, func(t *rapid.T) {
		record := failed()
		var events []archive.Event
		var messages []string
		for range rapid.IntRange(0, 8).Draw(t, "count") {
			reason := rapid.SampledFrom(reasons).Draw(t, "reason")
			message := "<" + reason + ">"
			second := rapid.IntRange(45, 55).Draw(t, "second")
			if rapid.Bool().Draw(t, "isEvent") {
				events = append(events, said(second, reason, message))
			} else {
				record.Conditions = append(record.Conditions, condition(second, rapid.SampledFrom(kinds).Draw(t, "kind"), "True", reason, message))
			}
			messages = append(messages, message)
		}
		all := strings.Join(linesOf(&record, events), "\n")
		for _, message := range messages {
			require.Equal(t, 1, strings.Count(all, message), all)
		}
		require.True(t, slices.IsSortedFunc(timelineOf(&record, events), func(a, b Happening) int { return a.At.Compare(b.At) }))
	})
}
