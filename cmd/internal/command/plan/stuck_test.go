package plan_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

var apiVersions = map[string]string{
	"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1",
	"TaskRun": "tekton.dev/v1", "PipelineRun": "tekton.dev/v1", "Workflow": "argoproj.io/v1alpha1",
}

// reference takes "Kind/name".
func reference(to string) string {
	kind, name, _ := strings.Cut(to, "/")
	return fmt.Sprintf("apiVersion: %s, kind: %s, name: %s, uid: uid-%[3]s", apiVersions[kind], kind, name)
}

func object(ref, owner, fields string) string {
	kind, name, _ := strings.Cut(ref, "/")
	if owner != "" {
		owner = "{" + reference(owner) + ", controller: true}"
	}
	const text = "---\n{apiVersion: %s, kind: %s, metadata: {name: %s, uid: uid-%[3]s, ownerReferences: [%s]}, %s}\n"
	return fmt.Sprintf(text, apiVersions[kind], kind, name, owner, fields)
}

func event(about, reason, message string, minute int) string {
	kind := map[bool]string{true: "Normal", false: "Warning"}[reason == "SuccessfulCreate"]
	const text = "---\n{apiVersion: v1, kind: Event, involvedObject: {%s}, type: %s, reason: %s, message: %q, " +
		"firstTimestamp: '2026-03-01T11:%02d:00Z'}\n"
	return fmt.Sprintf(text, reference(about), kind, reason, message, minute)
}

const (
	containers = "spec: {containers: [{name: main, image: app}]}, "
	noSecret   = containers + `status: {phase: Pending, containerStatuses: [{name: main, state: {waiting: ` +
		`{reason: CreateContainerConfigError, message: 'secret "db" not found'}}}]}`
	creating = containers + "status: {phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: ContainerCreating}}}]}"
	running  = containers + "status: {phase: Running}"
	noRoom   = containers + "status: {phase: Pending, " +
		"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: no room}]}"
	gated = "spec: {schedulingGates: [{name: queue}]}, " +
		"status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]}"
	// besideAProxy takes the pod's restart policy and the exit code.
	besideAProxy = "spec: {restartPolicy: %s, containers: [{name: main, image: app}, {name: proxy, image: proxy}]}, " +
		"status: {phase: Running, containerStatuses: [{name: main, state: {terminated: {exitCode: %d}}}, {name: proxy, state: {running: {}}}]}"
	forbids  = "spec: {concurrencyPolicy: Forbid}, status: {active: [{name: run}]}"
	noQuota  = `Error creating: pods "run-bcdfg" is forbidden: exceeded quota: q`
	noVolume = `MountVolume.SetUp failed for volume "v" : configmap "c" not found`
)

func TestWhatHoldsUpARun(t *testing.T) {
	job := object("Job/run", "", "")
	scheduled := object("Job/run", "CronJob/nightly", "")
	refusal := event("Job/run", "FailedCreate", noQuota, 5)
	refused := clitest.PlanItem{Cause: "its pod cannot be created: exceeded quota: q", IsStuck: true}
	for name, test := range map[string]struct {
		files []string
		want  clitest.PlanItem
	}{
		"a missing Secret": {
			[]string{job, object("Pod/a", "Job/run", noSecret)}, clitest.PlanItem{Cause: `secret "db" not found`, IsStuck: true},
		},
		"a volume, which only an Event shows": {
			[]string{job, object("Pod/a", "Job/run", creating), event("Pod/a", "FailedMount", noVolume, 1)},
			clitest.PlanItem{Cause: `configmap "c" not found, for volume "v"`, IsStuck: true},
		},
		"two pods with no node": {
			[]string{job, object("Pod/a", "Job/run", noRoom), object("Pod/b", "Job/run", noRoom)},
			clitest.PlanItem{Cause: "pod a: it could not be scheduled: no room; 2 are stuck in all", IsStuck: true},
		},
		"one pod of two": {
			[]string{object("CronJob/nightly", "", forbids), scheduled, object("Pod/a", "Job/run", noSecret), object("Pod/b", "Job/run", running)},
			clitest.PlanItem{Cause: `pod a is stuck: secret "db" not found`},
		},
		"a failure beside a proxy": {
			[]string{job, object("Pod/a", "Job/run", fmt.Sprintf(besideAProxy, "Never", 3)), object("Pod/b", "Job/run", running)},
			clitest.PlanItem{Cause: "pod a: container main exited with 3"},
		},
		"a success beside a proxy":  {files: []string{job, object("Pod/a", "Job/run", fmt.Sprintf(besideAProxy, "Never", 0))}},
		"a failure that is retried": {files: []string{job, object("Pod/a", "Job/run", fmt.Sprintf(besideAProxy, "OnFailure", 3))}},
		"a pod that is starting":    {files: []string{job, object("Pod/a", "Job/run", creating)}},
		"a pod that awaits a gate":  {files: []string{job, object("Pod/a", "Job/run", gated)}},
		"the Event of an earlier pod": {files: []string{
			job, object("Pod/a", "Job/run", creating), strings.Replace(event("Pod/a", "FailedMount", noVolume, 1), "uid-a", "old", 1),
		}},
		"a quota":                      {[]string{job, refusal}, refused},
		"a quota, after a first pod":   {[]string{job, refusal, event("Job/run", "SuccessfulCreate", "", 4)}, refused},
		"a quota that has made room":   {files: []string{job, refusal, event("Job/run", "SuccessfulCreate", "", 6)}},
		"a quota beside a pod":         {files: []string{job, refusal, object("Pod/a", "Job/run", running)}},
		"a quota beside a Job's count": {files: []string{object("Job/run", "", "status: {active: 1}"), refusal}},
		"a quota, and suspended":       {files: []string{object("Job/run", "", "spec: {suspend: true}"), refusal}},
		"a quota of an earlier Job":    {files: []string{job, strings.Replace(refusal, "uid-run", "old", 1)}},
		"a quota under Forbid": {
			[]string{object("CronJob/nightly", "", forbids), scheduled, refusal},
			clitest.PlanItem{Cause: refused.Cause, IsStuck: true, Blocks: "CronJob/nightly"},
		},
		"a quota under Allow":        {[]string{object("CronJob/nightly", "", "status: {active: [{name: run}]}"), scheduled, refusal}, refused},
		"a Job that was run by hand": {[]string{object("CronJob/nightly", "", "spec: {concurrencyPolicy: Forbid}"), scheduled, refusal}, refused},
		"a pipeline's task": {
			[]string{
				object("PipelineRun/run", "", ""), object("TaskRun/t", "PipelineRun/run", ""),
				event("TaskRun/t", "ExceededResourceQuota", noQuota, 1),
			},
			clitest.PlanItem{Cause: "TaskRun/t: " + refused.Cause, IsStuck: true},
		},
		"a Workflow's step": {
			[]string{object("Workflow/run", "", fmt.Sprintf("status: {phase: Running, nodes: {a: {phase: Pending, message: %q}}}", noQuota))},
			refused,
		},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for range 4 {
				random.Shuffle(len(test.files), reflect.Swapper(test.files))
				files := strings.Join(test.files, "")
				got, isListed := clitest.PlanItems(t, files, "--runs", "-f", "-")["run"]
				require.True(t, isListed)
				assert.Equal(t, test.want, clitest.PlanItem{Cause: got.Cause, IsStuck: got.IsStuck, Blocks: got.Blocks})
				assert.Contains(t, got.Message, test.want.Cause)
			}
		})
	}
}

func TestAPlanOfPodsSaysWhatIsStuck(t *testing.T) {
	blocked := object("CronJob/nightly", "", forbids) + object("Job/run", "CronJob/nightly", "")
	got := clitest.Podlapse(t, blocked+object("Pod/a", "Job/run", noSecret), "plan", "-f", "-", "--resolve")
	const blocks = "; it blocks later runs of CronJob/nightly, whose concurrencyPolicy is Forbid\n"
	assert.Contains(t, got.Stdout, `has not finished; is stuck: secret "db" not found`+blocks)

	got = clitest.Podlapse(t, blocked+event("Job/run", "FailedCreate", noQuota, 1), "plan", "-f", "-")
	assert.Contains(t, got.Stderr, "warning: in namespace default, Job/run is stuck: its pod cannot be created: exceeded quota: q"+blocks)

	var many strings.Builder
	for i := range 12 {
		job := fmt.Sprintf("Job/run-%d", i)
		many.WriteString(object(job, "", "") + event(job, "FailedCreate", noQuota, 1))
	}
	got = clitest.Podlapse(t, many.String(), "plan", "-f", "-")
	assert.Equal(t, 10, strings.Count(got.Stderr, "is stuck"))
	assert.Contains(t, got.Stderr, "2 more cannot create")
	assert.NotContains(t, clitest.Podlapse(t, many.String(), "plan", "--runs", "-f", "-").Stderr, "warning", "each has its row")
}

func TestPlanAndExplainNameAFailureThatAProxyKeepsRunning(t *testing.T) {
	job := object("Job/run", "", "")
	failing := object("Pod/a", "Job/run", fmt.Sprintf(besideAProxy, "Never", 3))
	const cause = "container main exited with 3"

	got := clitest.PlanItems(t, job+failing, "-f", "-", "--resolve")["a"]
	assert.Equal(t, cause, got.Cause)
	assert.False(t, got.IsStuck, "the other container may be at work")
	assert.Contains(t, clitest.Podlapse(t, job+failing, "explain", "a", "-f", "-").Stdout, "Pod/a is still running: "+cause+"\n")
	assert.Contains(t, clitest.Podlapse(t, job+failing, "explain", "job/run", "-f", "-").Stdout, "Job/run has not finished: "+cause+"\n")

	later := object("Pod/a", "Job/run", running)
	assert.Empty(t, clitest.PlanItems(t, job+failing+later, "--runs", "-f", "-")["run"].Cause)
}
