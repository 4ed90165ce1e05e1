package plan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

func TestWhatOtherToolsStillNeedStays(t *testing.T) {
	for file, want := range map[string]map[string]string{
		"airflow-has-not-read":             {"unread": "wait Unacknowledged", "read": "delete Delay"},
		"chains-gave-up-on-a-missing-task": {"old": "delete Delay"},
		"crossplane-job-comes-back":        {"seed": "keep Ineligible", "by-hand": "delete Delay"},
		"karmada-job-comes-back":           {"train": "keep Ineligible"},
		"kubeflow-has-not-persisted":       {"unsaved": "wait Unacknowledged", "saved": "delete Delay"},
		"pac-has-not-reported":             {"unreported": "wait Unacknowledged", "reported": "delete Delay"},
	} {
		objects, err := os.ReadFile(filepath.Join("testdata", "others", file+".yaml"))
		require.NoError(t, err)
		got := map[string]string{}
		for name, item := range clitest.PlanItems(t, string(objects), "-f", "-", "--resolve") {
			got[name] = item.Action + " " + item.Reason
		}
		for name, item := range planRuns(t, string(objects)) {
			got[name] = item.Action + " " + item.Reason
		}
		assert.Equal(t, want, got, file)
	}
}

// endedPod succeeded at 11:00, an hour before the plan.
func endedPod(metadata string) string {
	return "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ci, " + metadata + "}, status: {phase: Succeeded, " +
		"containerStatuses: [{name: main, state: {terminated: {exitCode: 0, finishedAt: '2026-03-01T11:00:00Z'}}}]}}"
}

func summary(item clitest.PlanItem) string {
	return strings.TrimSpace(item.Action + " " + item.Reason + " " + strings.TrimSuffix(strings.TrimPrefix(item.DeleteAt, "2026-"), "Z"))
}

func TestTheVerdictOnAPodWithNoOwner(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte(`v: 1
launchers:
  - {name: farm, selector: made-by=farm, await: {annotation: farm/read, values: ["yes"]}}
  - {name: Drone, selector: io.drone=true, grace: 2h}
deployers:
  - {name: Sync, marks: [{label: example.com/synced}]}
`), 0o600))
	require.Contains(t, clitest.Podlapse(t, "", "plan", "-f", "-", "--owner-rules", rules).Stderr,
		`launchers[1] ("Drone"): name must be a lower-case word`)
	text, err := os.ReadFile(rules)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(rules, []byte(strings.Replace(string(text), "Drone", "drone", 1)), 0o600))

	const (
		operator = "labels: {kubernetes_pod_operator: 'True'}"
		prow     = "labels: {created-by-prow: 'true'}"
		applied  = "managedFields: [{manager: MANAGER, operation: Apply, fieldsType: FieldsV1, fieldsV1: {'f:spec': {}}}]"
	)
	for name, c := range map[string]struct{ metadata, set, want string }{
		"no tool's":                       {"", "delay=0", "delete Delay 03-01T11:00:00"},
		"max-delay awaits the sign":       {operator, "max-delay=1m", "wait Unacknowledged"},
		"wait-for-owner skips it":         {operator, "delay=0 wait-for-owner=false", "delete Delay 03-01T11:00:00"},
		"a launcher can be excluded":      {operator, "owners=-airflow", "keep Ineligible"},
		"or be the only one":              {"", "owners=airflow", "keep Ineligible"},
		"a worker waits for a week":       {"labels: {airflow-worker: '7'}", "delay=0", "wait Unacknowledged 03-08T11:00:00"},
		"or for its sign":                 {"labels: {airflow-worker: '7', airflow_executor_done: 'True'}", "delay=0", "delete Delay 03-01T11:00:00"},
		"Prow's stays":                    {prow, "delay=0", "keep Ineligible"},
		"a star does not name Prow":       {prow, "delay=0 owners=*", "keep Ineligible"},
		"its name does":                   {prow, "delay=0 owners=known,Prow", "delete Delay 03-01T11:00:30"},
		"Woodpecker's stays":              {"labels: {woodpecker-ci.org/task-uuid: '7'}", "max-delay=1s", "keep Ineligible"},
		"a tool that watches has a grace": {"labels: {jenkins: slave}", "delay=0", "delete Delay 03-01T11:00:30"},
		"a user's launcher":               {"labels: {made-by: farm}", "delay=0", "wait Unacknowledged"},
		"a user's row replaces ours":      {"labels: {io.drone: 'true'}", "delay=0", "wait Unacknowledged 03-01T13:00:00"},
		"a user's deployer":               {"labels: {example.com/synced: x}", "delay=0", "keep Ineligible"},
		"applied by a reconciler":         {strings.Replace(applied, "MANAGER", "my-operator", 1), "delay=0", "keep Ineligible"},
		"applied by kubectl":              {strings.Replace(applied, "MANAGER", "kubectl", 1), "delay=0", "delete Delay 03-01T11:00:00"},
	} {
		args := []string{"-f", "-", "--owner-rules", rules}
		for setting := range strings.FieldsSeq(c.set) {
			args = append(args, "--set", setting)
		}
		got := clitest.PlanItems(t, endedPod(c.metadata), args...)["p"]
		assert.Equal(t, c.want, summary(got), "%s: %s", name, got.Message)
	}
	assert.Contains(t, clitest.Podlapse(t, "", "plan", "-f", "-", "--set", "owners=-airflw").Stderr, "did you mean airflow?")
}

func sampleTaskRun(metadata, succeeded string) string {
	return "\n---\n{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: task, namespace: ci, " + metadata +
		", ownerReferences: [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: j}]}, " +
		"status: {conditions: [{type: Succeeded, status: '" + succeeded + "', lastTransitionTime: '2026-03-01T11:00:00Z'}]}}"
}

const (
	readByResults   = "finalizers: [results.tekton.dev/taskrun]"
	storedByResults = readByResults + ", annotations: {results.tekton.dev/stored: 'true'}"
)

func TestAPodWaitsForResultsToReadItsLog(t *testing.T) {
	pod := endedPod("ownerReferences: [{apiVersion: tekton.dev/v1, kind: TaskRun, name: task}]") + samplePipelineRun("j", "", "")
	for metadata, want := range map[string]string{
		readByResults:                     "wait Unacknowledged 03-08T11:00:30",
		storedByResults:                   "delete Delay 03-01T11:00:30",
		"finalizers: [chains.tekton.dev]": "delete Delay 03-01T11:00:30",
	} {
		got := clitest.PlanItems(t, pod+sampleTaskRun(metadata, "True"), "-f", "-", "--set", "delay=0")["p"]
		assert.Equal(t, want, summary(got), "%s: %s", metadata, got.Message)
	}
	late := clitest.PlanItems(t, pod+sampleTaskRun(readByResults, "True"), "-f", "-", "--set", "delay=0", "--now=2026-03-09T00:00:00Z")["p"]
	assert.Equal(t, "delete", late.Action)
	assert.Contains(t, late.Message, "results.tekton.dev/stored is not true yet, but the wait of 168h is over")
}

func TestARunUnderARunKeepsIt(t *testing.T) {
	const underJ = "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j}],"
	job := sampleJob("j", "Complete", "")
	pipeline := samplePipelineRun("j", "", "")
	between := "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: between, namespace: ci, " + underJ + "}}"
	for name, c := range map[string]struct{ objects, want, why string }{
		"queued":         {job + sampleJob("child", "Suspended", underJ), "wait RunsLeft", "Job/child, under it, has not finished"},
		"finished":       {job + sampleJob("child", "Failed", underJ), "delete Delay 03-01T11:00:00", ""},
		"held":           {job + sampleJob("child", "Failed", underJ+"labels: {podlapse.io/hold: 'true'}"), "wait RunsLeft", "is held"},
		"no longer held": {job + sampleJob("child", "Failed", underJ+"annotations: {podlapse.io/hold: '2026-03-01T11:30:00Z'}"), "delete Delay 03-01T11:00:00", ""},
		"further down": {
			job + between + sampleJob("child", "Suspended", "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: between}]"), "wait RunsLeft", "",
		},
		"not stored":            {pipeline + sampleTaskRun(readByResults, "True"), "wait Unacknowledged 03-08T11:00:30", "TaskRun/task, under it"},
		"stored":                {pipeline + sampleTaskRun(storedByResults, "True"), "delete Delay 03-01T11:00:30", ""},
		"not signed":            {pipeline + sampleTaskRun("finalizers: [chains.tekton.dev]", "True"), "wait Unacknowledged 03-08T11:00:30", "signed"},
		"running has no end":    {pipeline + sampleTaskRun(readByResults, "Unknown"), "wait RunsLeft", ""},
		"one week for them all": {samplePipelineRun("j", readByResults, "") + sampleTaskRun(readByResults, "True"), "wait Unacknowledged 03-08T11:00:30", ""},
	} {
		got := planRuns(t, c.objects, "run-delay=0")["j"]
		assert.Equal(t, c.want, summary(got.PlanItem), "%s: %s", name, got.Message)
		assert.Contains(t, got.Message, c.why, name)
	}
}

func TestPlanObeysTheNamespacesLabelsWhateverTheStampSays(t *testing.T) {
	pod := endedPod(`labels: {podlapse.io/reap: when-finished}, annotations: {podlapse.io/cleanup-policy: '{"v":1,"namespace":"ci",` +
		`"strategy":"OnPodCompletion","delay":{"succeeded":"0s","failed":"0s","disrupted":"0s"},"owner":{"eligible":true}}'}`)
	for labels, want := range map[string]string{
		"podlapse.io/enabled: 'true'":  "Delay",
		"podlapse.io/enabled: dry-run": "DryRun",
		"podlapse.io/enabled: 'false'": "OptedOut",
		"":                             "OptedOut",
		"podlapse.io/enabled: 'true', podlapse.io/paused: x": "Paused",
	} {
		namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {" + labels + "}}}"
		assert.Equal(t, want, clitest.PlanItems(t, namespace+pod, "-f", "-")["p"].Reason, labels)
	}
}

func TestADriverInAFileWaitsForItsExecutor(t *testing.T) {
	for name, uid := range map[string]string{"dumped": ", uid: d-1", "typed by hand": ""} {
		driver := endedPod("labels: {spark-role: driver}" + uid)
		executor := endedPod("ownerReferences: [{apiVersion: v1, kind: Pod, name: p, controller: true" + uid + "}]")
		executor = strings.Replace(executor, "name: p,", "name: executor,", 1)
		args := []string{"-f", "-", "--set", "delay=0"}
		assert.Equal(t, "wait PodsLeft", summary(clitest.PlanItems(t, driver+executor, args...)["p"]), name)
		assert.Equal(t, "delete Delay 03-01T11:00:00", summary(clitest.PlanItems(t, driver, args...)["p"]), name)
	}
}
