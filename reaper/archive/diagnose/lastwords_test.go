package diagnose

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive"
)

func TestACauseWithoutItsQuotation(t *testing.T) {
	for cause, unquoted := range map[string]string{
		"container main exited with 1 (Failed)":                         "container main exited with 1 (Failed)",
		"container main ran out of memory; its limit is 1Gi (Failed)":   "container main ran out of memory; its limit is 1Gi (Failed)",
		"task a, step b: exited with 3: password is\nhunter2 (Failed)":  "task a, step b: exited with 3 (Failed)",
		`"step-b" exited with code 1: hunter2`:                          `"step-b" exited with code 1`,
		"child 'a' failed: main: Error (exit code 2): hunter2 (Failed)": "child 'a' failed: main: Error (exit code 2) (Failed)",
		"container a exited with 1: hunter2" + inCrashLoop:              "container a exited with 1" + inCrashLoop,
		"task a-very-long-na ... hunter2 (Failed)":                      "task a-very-long-na (Failed)",
	} {
		assert.Equal(t, unquoted, UnquotedCause(&archive.Record{Cause: cause, Reported: &archive.Reported{Reason: "Failed"}}))
	}
}

func TestWhatAnUnknownEngineSaysMayBeALog(t *testing.T) {
	const message = "entrypoint failed with exit code 1, last available logs: hunter2"
	unquoted := func(cause, reason string, culprit *archive.Culprit) string {
		reported := &archive.Reported{Reason: reason}
		return UnquotedCause(&archive.Record{Kind: "RayJob.ray.io", Outcome: archive.Failed, Cause: cause, Reported: reported, Culprit: culprit})
	}
	assert.Equal(t, "its status says why", unquoted(message, message, nil))
	assert.Equal(t, "AppFailed", unquoted("AppFailed: "+message, "AppFailed", nil))
	assert.Equal(t, "container main exited with 1", unquoted("container main exited with 1 ("+message+")", message, &archive.Culprit{}))
}
