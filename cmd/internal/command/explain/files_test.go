package explain_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

const nightly = "testdata/nightly.yaml"

func explain(t *testing.T, stdin string, args ...string) clitest.Result {
	t.Helper()
	return clitest.Podlapse(t, stdin, append([]string{"explain", clitest.NowFlag}, args...)...)
}

func text(t *testing.T, args ...string) string {
	t.Helper()
	got := explain(t, "", args...)
	require.Zero(t, got.Code, got.Stderr)
	return got.Stdout
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestAFailedPodInFiles(t *testing.T) {
	assert.Equal(t, `Pod/nightly-2-bcdfg failed 6h ago: container main exited with 1

Note:      the log of container main could not be read: the files have no logs

Timeline:
  2026-03-01T05:59:00Z  created
  2026-03-01T05:59:10Z  container main started
  2026-03-01T05:59:58Z  container main ended with Error (exit 1)
  2026-03-01T05:59:58Z  finished: Failed

Verdict:   wait (Delay)
Why:       failed 6h ago; failed-delay 24h, from Namespace/ci; `+
		`the history limit of CronJob/nightly may take it sooner, since it keeps 1 run that failed
Deadline:  2026-03-02T05:59:58Z (in 17h)
Finished:  2026-03-01T05:59:58Z (6h ago), from the last container's end
Hold:      none
Owner:     Job/nightly-2, failed 6h ago
`, text(t, "nightly-2-bcdfg", "-f", nightly, "--resolve"))
}

func TestSettingsComeLastAndForAFailureOnlyIfAskedFor(t *testing.T) {
	wide := text(t, "nightly-2-bcdfg", "-f", nightly, "--set", "failed-delay=1h", "-o", "wide")
	assert.Regexp(t, `(?s)Timeline:.*Verdict: +delete.*Settings that a stamp would have:.*failed-delay +1h +Namespace/ci`, wide)
	assert.Regexp(t, `(?s)^Job/nightly-1 succeeded 30h ago\n.*Verdict:.*Settings`, text(t, "job/nightly-1", "-f", nightly, "--resolve"))
	assert.NotContains(t, text(t, "job/nightly-2", "-f", nightly, "--resolve"), "Settings")
}

func TestAJobsEndIsInItsTimelineOnce(t *testing.T) {
	assert.Contains(t, text(t, "job/nightly-2", "-f", nightly), `
Timeline:
  2026-03-01T05:59:00Z  created
  2026-03-01T05:59:00Z  SuccessfulCreate: Created pod: nightly-2-bcdfg
  2026-03-01T06:00:00Z  finished: Failed; BackoffLimitExceeded: Job has reached the specified backoff limit

Pods:
`)
	assert.Contains(t, text(t, "job/nightly-1", "-f", nightly), `
  2026-02-28T05:59:00Z  created
  2026-02-28T06:00:00Z  finished: Succeeded; CompletionsReached: Reached expected number of succeeded pods

`)
}

func TestACronJobInFiles(t *testing.T) {
	said := text(t, "cronjob/nightly", "-f", nightly)
	assert.Regexp(t, `^CronJob/nightly: its latest run Job/nightly-2 failed 6h ago: `, said)
	assert.Regexp(t, `(?s)Job/nightly-2 +Failed.*Job/nightly-1 +Succeeded.*Schedule:.*failed-delay +24h +Namespace/ci`, said)
}

func TestFilesChooseAmongKindsOfOneName(t *testing.T) {
	const run = `{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: pi},
 status: {applicationState: {state: FAILED, errorMessage: no room}}}`
	dump := "---\n" + run
	assert.Contains(t, explain(t, dump, "sparkapplication/pi", "-f", "-").Stdout, "SparkApplication/pi failed: no room")
	assert.Contains(t, explain(t, dump, "sparkapplication.spark.apache.org/pi", "-f", "-").Stderr, "the files have no")
}

func TestTheRunsOfEnginesInFiles(t *testing.T) {
	for _, test := range []struct{ file, run, once string }{
		{"argo-daemon.yaml", "workflow/daemon", "child 'daemon-523922582' failed"},
		{"tekton-retries-spent.yaml", "taskrun/retries-spent", "exited with code 11"},
		{"tekton-finally.yaml", "pipelinerun/finally", "Tasks Completed"},
	} {
		t.Run(test.file, func(t *testing.T) {
			var report struct {
				Outcome  string
				Timeline []json.RawMessage
			}
			require.NoError(t, json.Unmarshal([]byte(text(t, test.run, "-f", "testdata/"+test.file, "-o", "json")), &report))
			assert.Equal(t, "Failed", report.Outcome)
			timeline, err := json.Marshal(report.Timeline)
			require.NoError(t, err)
			assert.Equal(t, 1, strings.Count(string(timeline), test.once), "%s", timeline)
		})
	}
}

func TestStdinAFolderAndRepeatedFilesGiveTheSame(t *testing.T) {
	want := text(t, "job/nightly-2", "-f", nightly)
	assert.Equal(t, want, explain(t, read(t, nightly), "job/nightly-2", "-f", "-").Stdout)
	assert.Equal(t, want, text(t, "job/nightly-2", "-f", "testdata"))
	assert.Equal(t, want, text(t, "job/nightly-2", "-f", nightly, "-f", nightly))
}

func TestHandWrittenObjectsNeedNoUIDs(t *testing.T) {
	want := text(t, "job/nightly-2", "-f", nightly)
	for _, edit := range []*strings.Replacer{
		strings.NewReplacer("  uid: job-2\n", ""),
		strings.NewReplacer(", uid: job-2", ""),
		strings.NewReplacer("  uid: job-2\n", "", ", uid: job-2", "", "  uid: pod-2\n", "", "  namespace: ci\n", "", ", namespace: ci", ""),
	} {
		got := explain(t, edit.Replace(read(t, nightly)), "job/nightly-2", "-n", "ci", "-f", "-").Stdout
		story, _, _ := strings.Cut(want, "Verdict:")
		assert.Contains(t, got, story)
	}
}

func TestWhichObjectOfTheFilesIsMeant(t *testing.T) {
	pod := func(namespace, uid, hour string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: " + namespace + ", uid: " + uid +
			", creationTimestamp: '2026-03-01T" + hour + ":00:00Z'}}\n"
	}
	two := pod("ci", "new", "11") + pod("ci", "old", "10")
	other := "---\n{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: prod}}\n"
	for name, test := range map[string]struct {
		files, flags, uid, stderr string
		code                      int
	}{
		"the newest of a name":        {files: two, uid: "new"},
		"an older one":                {files: two, flags: "--uid old", uid: "old"},
		"a UID that none has":         {files: two, flags: "--uid other", code: 1, stderr: `the files have no Pod/a with the UID "other"`},
		"two namespaces":              {files: two + pod("prod", "far", "09"), code: 2, stderr: "in the namespaces ci, prod; pick one with -n"},
		"one of two namespaces":       {files: two + pod("prod", "far", "09"), flags: "-n prod", uid: "far"},
		"a namespace that lacks it":   {files: two + other, flags: "-n prod", code: 1, stderr: "the files have no Pod/a in namespace prod"},
		"a dump of another namespace": {files: two, flags: "-n prod", uid: "new", stderr: "prod; this is the Pod/a of namespace ci"},
		"a fault in the files":        {files: two + "---\n{apiVersion: v1, kind: Event, count: many}", code: 1, stderr: "stdin:6"},
	} {
		t.Run(name, func(t *testing.T) {
			got := explain(t, test.files, append(strings.Fields(test.flags), "a", "-f", "-", "-o", "jsonpath={.uid}")...)
			assert.Equal(t, test.code, got.Code)
			assert.Equal(t, test.uid, strings.TrimSpace(got.Stdout))
			assert.Contains(t, got.Stderr, test.stderr)
		})
	}
	assert.Contains(t, explain(t, "", "cronjob/nightly", "--uid", "cron", "-f", nightly).Stderr, "--uid picks a pod or a run")
}

func TestTheFirstFailureUnderAnotherEnginesRunIsFoundWithNoStamp(t *testing.T) {
	const pod = `
---
{apiVersion: batch/v1, kind: Job, metadata: {name: %[1]s, uid: job-%[1]s,
  ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: %[2]s, uid: %[2]s, controller: true}]}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: main}]},
  metadata: {name: %[1]s-pod, uid: pod-%[1]s,
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: %[1]s, uid: job-%[1]s, controller: true}]},
  status: {phase: Failed,
    containerStatuses: [{name: main, state: {terminated: {exitCode: %[3]d, finishedAt: "2026-03-01T05:00:0%[3]dZ"}}}]}}`
	dump := `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train, uid: train},
  status: {conditions: [{type: Failed, status: "True", lastTransitionTime: "2026-03-01T05:01:00Z"}]}}`
	dump += fmt.Sprintf(pod, "peer", "train", 5) + fmt.Sprintf(pod, "first", "train", 3) + fmt.Sprintf(pod, "stranger", "other", 1)
	got := explain(t, "---\n"+dump, "jobset/train", "-f", "-", "-o", "jsonpath={.culprit.pod}: {.cause}")
	assert.Equal(t, "first-pod: container main exited with 3", strings.TrimSpace(got.Stdout), got.Stderr)
}
