package migrate_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/cli/clitest"
)

// fields is an object, or a part of one, on its way to JSON.
type fields = map[string]any

var modelNow = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// eagerDefaults are cluster defaults that remove whatever a result leaves to them.
var eagerDefaults = []string{
	"delay=0s", "succeeded-delay=0s", "disrupted-delay=0s", "owners=*", "max-finished=1", "max-delay=1s", "pending-delay=0s",
	"max-lifetime=1s", "force=true", "run-delay=0s", "run-failed-delay=0s", "run-max-finished=1", "locked=selector",
}

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// maybe sets a key to one of the values, half of the time.
func (d dice) maybe(into fields, key string, values ...any) {
	if d.IntN(2) == 0 {
		into[key] = oneOf(d, values...)
	}
}

// age is spread over the scales of the delays that the models use.
func (d dice) age() time.Duration {
	return time.Minute + time.Duration(d.IntN(oneOf(d, 10, 240, 4000)))*time.Minute
}

func ago(age time.Duration) string { return modelNow.Add(-age).Format(time.RFC3339) }

// scene is a namespace's pods and runs, with what the old tool had done to each by modelNow.
type scene struct {
	runs, pods []any
	gone       map[string]bool
}

func newScene() *scene { return &scene{gone: map[string]bool{}} }

func modelObject(apiVersion, kind, name string, owner fields) fields {
	metadata := fields{"name": name, "namespace": "ci", "uid": name, "creationTimestamp": ago(100 * time.Hour)}
	if owner != nil {
		ownerName := owner["metadata"].(fields)["name"]
		reference := fields{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": ownerName, "uid": ownerName}
		metadata["ownerReferences"] = []fields{reference}
	}
	return fields{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
}

func (s *scene) addRun(run fields, gone bool) {
	s.runs = append(s.runs, run)
	s.gone[run["metadata"].(fields)["name"].(string)] = gone
}

type modelPod struct {
	name   string
	owner  fields
	labels fields
	// phase is Succeeded, Failed, or Pending for a pod whose image cannot be pulled.
	phase, reason string
	age           time.Duration
}

func (s *scene) addPod(p modelPod, gone bool) {
	pod := modelObject("v1", "Pod", p.name, p.owner)
	metadata := pod["metadata"].(fields)
	metadata["labels"] = p.labels
	metadata["managedFields"] = []fields{{"manager": "kubelet", "subresource": "status", "time": ago(p.age)}}
	status := fields{"phase": p.phase, "reason": p.reason}
	if p.phase == "Pending" {
		status["conditions"] = []fields{{"type": "PodScheduled", "status": "True", "lastTransitionTime": ago(p.age)}}
		status["containerStatuses"] = []fields{{"name": "main", "state": fields{"waiting": fields{"reason": "ErrImagePull"}}}}
	}
	pod["spec"] = fields{"restartPolicy": "Never"}
	pod["status"] = status
	s.pods = append(s.pods, pod)
	s.gone[p.name] = gone
}

func finishedJob(name string, owner fields, condition string, age time.Duration) fields {
	job := modelObject("batch/v1", "Job", name, owner)
	job["status"] = fields{"conditions": []fields{{"type": condition, "status": "True", "lastTransitionTime": ago(age)}}}
	return job
}

// addBystanders adds what neither Tekton nor Argo ever removes.
func (s *scene) addBystanders() {
	const age = 99 * time.Hour
	job := finishedJob("other-job", nil, "Complete", age)
	s.addRun(job, false)
	s.addPod(modelPod{name: "other-job-pod", owner: job, phase: "Succeeded", age: age}, false)
	s.addPod(modelPod{name: "other-evicted", phase: "Failed", reason: "Evicted", age: age}, false)
	s.addPod(modelPod{name: "other-pending", phase: "Pending", age: age}, false)
}

// trial is one random configuration of an old tool, what migrate made of it, and what the tool did.
type trial struct {
	input, result string
	scene         *scene
}

func printed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	got := clitest.Podlapse(t, stdin, append([]string{"migrate"}, args...)...)
	require.Zero(t, got.Code, got.Stderr)
	return got.Stdout
}

// checkAgainstModel requires that a result removes nothing that the old tool still had, and that it does remove something.
func checkAgainstModel(t *testing.T, trials, leastRemoved int, draw func(dice) trial) {
	t.Helper()
	removed := 0
	for seed := range uint64(trials) {
		c := draw(dice{rand.New(rand.NewPCG(seed, 1))})
		var args []string
		if seed%2 == 1 {
			for _, setting := range eagerDefaults {
				args = append(args, "--default", setting)
			}
		}
		// The runs are planned without their pods, which would hold them back and so hide a fault.
		runs := c.result + joinObjects(t, c.scene.runs...)
		for _, items := range []map[string]clitest.PlanItem{
			verdicts(t, runs+joinObjects(t, c.scene.pods...), args...),
			verdicts(t, runs, append(slices.Clip(args), "--runs")...),
		} {
			for name, item := range items {
				if item.Action != "delete" {
					continue
				}
				removed++
				require.True(t, c.scene.gone[name], "seed %d: the old tool still had %s: %s\n%s\n\n%s",
					seed, name, item.Message, c.input, c.result)
			}
		}
	}
	assert.GreaterOrEqual(t, removed, leastRemoved)
}
