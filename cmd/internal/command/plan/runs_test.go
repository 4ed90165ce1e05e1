package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

type runItem struct {
	clitest.PlanItem
	Kind  string `json:"kind"`
	Group string `json:"group"`
}

func planRuns(t *testing.T, objects string, set ...string) map[string]runItem {
	t.Helper()
	args := []string{"plan", "--runs", "--resolve", "-f", "-", clitest.NowFlag, "-o", "json"}
	for _, setting := range set {
		args = append(args, "--set", setting)
	}
	got := clitest.Podlapse(t, objects, args...)
	require.Zero(t, got.Code, got.Stderr)
	var list struct{ Items []runItem }
	require.NoError(t, yaml.UnmarshalStrict([]byte(got.Stdout), &list))
	items := map[string]runItem{}
	for _, item := range list.Items {
		items[item.Name] = item
	}
	return items
}

// sampleJob ended at 11:00, an hour before the plan.
func sampleJob(name, condition, metadata string) string {
	return "\n---\n{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + ", namespace: ci, " + metadata +
		"}, status: {conditions: [{type: " + condition + `, status: "True", lastTransitionTime: "2026-03-01T11:00:00Z"}]}}`
}

func sampleCronJob(status string) string {
	return "\n---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: c, namespace: ci, uid: u}, status: {" + status + "}}"
}

func TestTheVerdictOnARun(t *testing.T) {
	const (
		scheduled = "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: c}],"
		slot      = "annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: '2026-03-01T11:00:00+01:00'},"
	)
	done := func(metadata string) string { return sampleJob("j", "Complete", metadata) }
	pod := func(owner string) string {
		return "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ci, ownerReferences: [" + owner + "]}}"
	}
	apache := "{apiVersion: spark.apache.org/v1, kind: SparkApplication, metadata: {name: j, namespace: ci}, " +
		"status: {currentState: {currentStateSummary: ResourceReleased, lastTransitionTime: '2026-03-01T11:00:00Z'}}}"
	for name, c := range map[string]struct{ objects, set, want string }{
		"no delay by default":             {done(""), "delay=0", "keep DelayNever"},
		"due":                             {done(""), "run-delay=1h", "delete Delay 12:00:00"},
		"not early":                       {done(""), "run-delay=61m", "wait Delay 12:01:00"},
		"by its outcome":                  {sampleJob("j", "Failed", ""), "run-delay=0 run-failed-delay=2h", "wait Delay 13:00:00"},
		"unfinished":                      {sampleJob("j", "SuccessCriteriaMet", ""), "run-delay=0", "wait NotFinished"},
		"an unknown outcome":              {apache, "run-succeeded-delay=3h run-failed-delay=2h", "wait Delay 14:00:00"},
		"its grace":                       {strings.Replace(apache, "11:00:00", "11:59:50", 1), "run-delay=0", "wait Unacknowledged 12:00:20"},
		"its own setting":                 {done("annotations: {podlapse.io/run-delay: 2h}"), "run-succeeded-delay=0", "wait Delay 13:00:00"},
		"a lock":                          {done("annotations: {podlapse.io/run-succeeded-delay: 2h}"), "run-delay=0 locked=run-delay", "delete Delay 11:00:00"},
		"min-delay":                       {done(""), "run-delay=0 min-delay=2h", "wait MinDelay 13:00:00"},
		"max-delay does not apply":        {done(""), "run-delay=3h max-delay=1m", "wait Delay 14:00:00"},
		"strategy Never":                  {done("annotations: {podlapse.io/strategy: never}"), "run-delay=0", "keep Strategy"},
		"a typo":                          {done("annotations: {podlapse.io/run-dealy: 2h}"), "run-delay=0", "keep InvalidSetting"},
		"a setting as a label":            {done("labels: {podlapse.io/run-delay: 2h}"), "run-delay=0", "keep InvalidSetting"},
		"a hold with an end":              {done("annotations: {podlapse.io/hold: '2026-03-01T15:00:00Z'}"), "run-delay=0", "wait Held 15:00:00"},
		"a hold as a label":               {done("labels: {podlapse.io/hold: 'yes'}"), "run-delay=0", "keep Held"},
		"a pod":                           {pod("{apiVersion: batch/v1, kind: Job, name: j}") + done("uid: x"), "run-delay=0", "wait PodsLeft"},
		"a pod's second reference":        {pod("{apiVersion: v1, kind: Node, name: node}, {apiVersion: batch/v1, kind: Job, name: j}") + done(""), "run-delay=0", "wait PodsLeft"},
		"another Job's pod":               {pod("{apiVersion: batch/v1, kind: Job, name: k}") + done(""), "run-delay=0", "delete Delay 11:00:00"},
		"a pod with an unread owner":      {apache + pod("{apiVersion: batch/v1, kind: Job, name: k}"), "run-delay=0", "wait PodsLeft"},
		"an unread scheduler":             {done(scheduled), "run-delay=0", "keep OwnerUnreadable"},
		"still active":                    {done(scheduled) + sampleCronJob("active: [{name: j}]"), "run-delay=0", "wait Scheduled"},
		"its slot was not stored":         {done(scheduled+slot) + sampleCronJob("lastScheduleTime: '2026-03-01T09:00:00Z'"), "run-delay=0", "wait Scheduled"},
		"its slot was stored":             {done(scheduled+slot) + sampleCronJob("lastScheduleTime: '2026-03-01T10:00:00Z'"), "run-delay=0", "delete Delay 11:00:00"},
		"an unsafe scheduler":             {done("ownerReferences: [{apiVersion: apps.kruise.io/v1beta1, kind: AdvancedCronJob, name: c}]"), "run-delay=0", "keep Owned"},
		"of an AnalysisRun":               {done("labels: {analysisrun.argoproj.io/uid: x}"), "run-delay=0", "keep Owned"},
		"a Helm hook":                     {done("annotations: {helm.sh/hook: pre-install}"), "run-delay=0", "keep Ineligible"},
		"over the cap of its group":       {done("labels: {app: a}") + sampleJob("k", "Failed", "labels: {app: a}"), "run-delay=9h run-max-finished=1 group-by=app", "delete OverCap 11:00:00"},
		"a kind that is left out":         {done(""), "run-delay=0 run-kinds=PipelineRun,TaskRun", "keep Ineligible"},
		"a kind that is excluded":         {done(""), "run-delay=0 run-kinds=-jobs", "keep Ineligible"},
		"a kind that is listed":           {done(""), "run-delay=0 run-kinds=Workflow,job", "delete Delay 11:00:00"},
		"another kind is excluded":        {done(""), "run-delay=0 run-kinds=-Workflow", "delete Delay 11:00:00"},
		"its scheduler is excluded":       {done(scheduled) + sampleCronJob(""), "run-delay=0 run-kinds=-CronJob", "keep Ineligible"},
		"a mistyped kind":                 {done("annotations: {podlapse.io/run-kinds: -Workflw}"), "run-delay=0", "keep InvalidSetting"},
		"no template, and the newest":     {done(""), "run-delay=0 run-keep-succeeded=1", "wait KeepCount"},
		"no template, and not the newest": {done("") + sampleJob("k", "Complete", ""), "run-delay=0 run-keep-succeeded=1", "delete Delay 11:00:00"},
		"no template, so no cap":          {done("") + sampleJob("k", "Failed", ""), "run-delay=9h run-max-finished=1", "wait Delay 20:00:00"},
		"a cap obeys a delay of never":    {done("labels: {app: a}") + sampleJob("k", "Failed", "labels: {app: a}"), "run-max-finished=1 group-by=app", "keep DelayNever"},
	} {
		got := planRuns(t, c.objects, strings.Fields(c.set)...)["j"]
		assert.Equal(t, c.want, strings.TrimSpace(got.Action+" "+got.Reason+" "+strings.TrimSuffix(strings.TrimPrefix(got.DeleteAt, "2026-03-01T"), "Z")), "%s: %s", name, got.Message)
	}
	got := planRuns(t, done(""), "run-delay=1h")["j"]
	assert.Equal(t, []string{"Job", "batch", "succeeded 60m ago; run-succeeded-delay 1h, from Namespace/ci"}, []string{got.Kind, got.Group, got.Message})
}

func TestAHoldOnARunIsValidOnlyWhereRunsAreCleanedUp(t *testing.T) {
	held := sampleJob("j", "Complete", "annotations: {podlapse.io/hold: 'true'}")
	assert.Equal(t, 1, clitest.Podlapse(t, held, "lint", "-f", "-").Code)
	assert.Zero(t, clitest.Podlapse(t, held, "lint", "--runs", "--strict", "-f", "-").Code)
	assert.Equal(t, 1, clitest.Podlapse(t, strings.Replace(held, "kind: Job", "kind: CronJob", 1), "lint", "--runs", "-f", "-").Code)
}

// samplePipelineRun failed at 11:00, an hour before the plan.
func samplePipelineRun(name, metadata, spec string) string {
	return "\n---\n{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: " + name + ", namespace: ci, " + metadata +
		"}, spec: {" + spec + `}, status: {conditions: [{type: Succeeded, status: "False", lastTransitionTime: "2026-03-01T11:00:00Z"}]}}`
}

func TestRunsWithAnInlineSpecShareOneKeepCount(t *testing.T) {
	objects := samplePipelineRun("build", "labels: {tekton.dev/pipeline: build}", "pipelineRef: {name: build}")
	for _, name := range []string{"commit-1", "commit-2", "commit-3"} {
		objects += samplePipelineRun(name, "labels: {tekton.dev/pipeline: "+name+"}", "pipelineSpec: {}")
	}
	reasons := map[string]string{}
	for name, item := range planRuns(t, objects, "run-delay=0", "run-keep-failed=2") {
		reasons[name] = item.Reason
	}
	assert.Equal(t, map[string]string{"build": "KeepCount", "commit-1": "Delay", "commit-2": "KeepCount", "commit-3": "KeepCount"}, reasons)
}
