package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// podIn is a record from "NAME FROM TO STATE", with times in minutes. A name of the form "a-0-x" has an index.
func podIn(run stamp.Ref, text string) *archive.Record {
	var name, state string
	var from, to int
	if _, err := fmt.Sscan(text, &name, &from, &to, &state); err != nil {
		panic(err)
	}
	pod := map[string]archive.Record{
		"passed":    {Outcome: archive.Succeeded},
		"failed":    {Outcome: archive.Failed, EndedBy: archive.ByItself, Cause: "container main exited with 1"},
		"oom":       {Outcome: archive.Failed, EndedBy: archive.ByOOMKiller, Cause: "container main ran out of memory"},
		"dismissed": {Outcome: archive.Failed, EndedBy: archive.ByOwner, Cause: "Job/a deleted it"},
		"deleted":   {Outcome: archive.Failed, EndedBy: archive.ByDelete, Cause: "someone deleted it"},
		"late":      {Outcome: archive.Failed, EndedBy: archive.ByDeadline, Cause: "Job/a ran past its deadline"},
		"waited":    {Outcome: archive.Disrupted, EndedBy: archive.ByOwner, Stuck: archive.StuckWaiting, Cause: "no secret"},
		"crashed":   {Outcome: archive.Failed, EndedBy: archive.ByOwner, Stuck: archive.StuckCrashing, Cause: "a crash loop"},
		"waits":     {Stuck: archive.StuckWaiting, Cause: "no image"},
		"runs":      {},
	}[state]
	pod.Name = name
	pod.Owners = []stamp.Ref{run}
	pod.CreatedAt = noon.Add(time.Duration(from) * time.Minute)
	pod.FinishedAt = noon.Add(time.Duration(to) * time.Minute)
	pod.Logs = []archive.Log{{Container: "main"}}
	if parts := strings.Split(name, "-"); len(parts) == 3 {
		pod.Labels = map[string]string{batchv1.JobCompletionIndexAnnotation: parts[1]}
	}
	return &pod
}

func TestWhichPodOfARunIsToBlame(t *testing.T) {
	runOf := func(apiVersion, kind, reason, message string) string {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, uid: a}", apiVersion, kind)
		if reason == "" {
			return text + "}"
		}
		return text + fmt.Sprintf(`, status: {conditions: [{type: Failed, status: "True", reason: %s, message: %s}]}}`, reason, message)
	}
	limit := runOf("batch/v1", "Job", "BackoffLimitExceeded", "Limit")
	deadline := runOf("batch/v1", "Job", "DeadlineExceeded", "Late")
	policy := runOf("batch/v1", "Job", "PodFailurePolicy", "Container main for pod ci/y failed with exit code 42")
	going := runOf("batch/v1", "Job", "", "")
	other := runOf("kubeflow.org/v1", "PyTorchJob", "Broken", "It broke")
	const noPodName = `{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: a, uid: a},
 status: {conditions: [{type: Succeeded, status: "False", reason: TaskRunTimeout}]}}`
	const refused = "\n---\n{apiVersion: v1, kind: Event, reason: FailedCreate, message: over quota, " +
		"involvedObject: {uid: a}, lastTimestamp: '2026-03-01T12:05:00Z'}"
	for name, c := range map[string]struct{ run, pods, culprit, cause string }{
		"the last of a Job's tries": {limit, "x 0 1 oom, y 2 3 failed", "y", "container main exited with 1 (BackoffLimitExceeded)"},
		"not those that it removed": {limit, "x 0 2 dismissed, y 0 2 failed, z 0 1 waited", "y",
			"container main exited with 1 (BackoffLimitExceeded)"},
		"none, if only those are left":   {limit, "x 0 2 dismissed", "", "BackoffLimitExceeded: Limit"},
		"one beside a later that passed": {limit, "x 0 2 failed, y 2 3 passed", "x", "container main exited with 1 (BackoffLimitExceeded)"},
		"a crash loop":                   {limit, "x 0 2 crashed", "x", "a crash loop (BackoffLimitExceeded)"},
		"one that someone deleted":       {limit, "x 0 2 deleted", "x", "someone deleted it (BackoffLimitExceeded)"},
		"the one that a policy names":    {policy, "x 0 1 oom, y 0 2 failed", "y", "container main exited with 1 (PodFailurePolicy)"},
		"the same, once it has gone":     {policy, "x 0 1 oom", "y", "container main exited with 42 (PodFailurePolicy)"},
		"the first index": {
			limit, "a-0-x 0 3 failed, a-1-x 0 2 oom, a-2-x 0 4 failed, a-3-x 0 1 failed, a-3-y 1 2 passed, a-4-x 0 4 dismissed",
			"a-1-x", "index 1: container main ran out of memory; 2 other indexes failed (BackoffLimitExceeded)",
		},
		"at a deadline, what could not start": {deadline, "x 0 9 late, y 0 9 waited", "y", "no secret (DeadlineExceeded)"},
		"or else what ran": {deadline, "x 0 1 failed, y 2 9 late", "y",
			"container main had not finished in time (DeadlineExceeded)"},
		"or else what had failed":        {deadline, "x 0 1 failed", "x", "container main exited with 1 (DeadlineExceeded)"},
		"or else the quota":              {deadline + refused, "", "", "DeadlineExceeded: Late; its pod cannot be created: over quota"},
		"what is stuck now":              {going, "x 0 1 failed, y 2 0 waits", "y", "no image"},
		"a quota that is in the way now": {going + refused, "x 0 1 failed", "", "its pod cannot be created: over quota"},
		"not one that has been overcome": {going + refused, "x 6 0 runs", "", ""},
		"not a failure whose retry runs": {going, "x 0 1 failed, y 2 0 runs", "", ""},
		"a TaskRun that names no pod":    {noPodName, "x 0 9 waited", "x", "no secret (TaskRunTimeout)"},
		"of an unknown engine, the first": {other, "w-1 0 2 oom, w-2 3 4 failed, w-3 0 1 deleted", "w-1",
			"container main ran out of memory (Broken)"},
	} {
		s := parse(t, c.run)
		var pods []*archive.Record
		for text := range strings.FieldsFuncSeq(c.pods, func(r rune) bool { return r == ',' }) {
			pods = append(pods, podIn(stamp.Ref{Kind: kindOf(s[0]), Name: "a", UID: "a"}, text))
		}
		for range 2 {
			run := s.run(pods)
			assert.Equal(t, c.cause, run.Cause, name)
			assert.Equal(t, c.culprit, ptr.Deref(run.Culprit, archive.Culprit{}).Pod, name)
			slices.Reverse(pods)
		}
	}
}

func TestWhyARunWithNoPodFailed(t *testing.T) {
	const (
		workflow = "apiVersion: argoproj.io/v1alpha1, kind: Workflow, status: "
		spark    = "apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, status: "
	)
	for run, want := range map[string]string{
		workflow + `{phase: Error, message: no template}`:                    "no template",
		workflow + `{phase: Failed, message: [1], nodes: odd}`:               "it failed, and its status does not say why",
		spark + `{applicationState: {state: FAILED, errorMessage: no room}}`: "no room",
	} {
		assert.Equal(t, want, parse(t, "{"+run+"}").diagnose().Cause)
	}
}
